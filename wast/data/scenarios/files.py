"""Find a scenario's files under the data root."""

from pathlib import Path

from wast.errors import InputError


def locate(root: Path, relative: str) -> Path:
    """The file or folder at `relative`, or an error that says where to learn more."""
    if not (root / relative).exists():
        raise InputError(
            f"There is no {relative} in {root}; point --data-root or WAST_DATA at a folder laid "
            "out as docs/checkpoints.md describes."
        )
    return root / relative
