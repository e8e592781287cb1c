"""Where the files that ship with the package lie."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """Find `checkpoints` or `recipes`: inside the package once installed, else beside it."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
