"""Find a forecaster by its name, path or Hub address."""

import inspect
from pathlib import Path
from typing import Any

from wast.errors import InputError, unknown
from wast.forecasters.base import Forecaster
from wast.forecasters.checkpoint import read_checkpoint
from wast.forecasters.classical import CLASSICAL
from wast.forecasters.neural import NeuralForecaster
from wast.resources import bundled


def list_checkpoints() -> list[str]:
    """The names of the trained models that ship with the package."""
    return sorted(path.stem for path in bundled("checkpoints").glob("*.safetensors"))


def find_checkpoint(source: str | Path) -> Path:
    """The file behind a shipped name, a path, a run's folder or `hf://user/repo/file`."""
    if source in list_checkpoints():
        return bundled("checkpoints") / f"{source}.safetensors"
    if str(source).startswith("hf://"):
        return _download(str(source))
    path = Path(source).expanduser()
    if path.is_dir():
        path /= "model.safetensors"
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no checkpoint at {path}; check the path, or train one.")
    raise unknown("trained model", str(source), [*list_checkpoints(), *CLASSICAL])


def load(source: str | Path, device: str | None = None, **options: Any) -> Forecaster:
    """Load a classical forecaster by name, with its `options`, or any checkpoint."""
    classical = CLASSICAL.get(source) if isinstance(source, str) else None
    known = list(inspect.signature(classical).parameters) if classical else []
    if stray := sorted(options.keys() - set(known)):
        takes = ", ".join(known) or "none"
        raise InputError(f"{source} has no option {stray[0]!r}; it takes {takes}.")
    if classical:
        return classical(**options)
    path = find_checkpoint(source)
    # Every run calls its checkpoint "model", so its folder is what tells it from the others.
    name = path.resolve().parent.name if path.stem == "model" else path.stem
    return NeuralForecaster(read_checkpoint(path), name, device)


def _download(address: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not address.endswith(".safetensors"):
        raise InputError(f"{address} is not of the form hf://user/repo/file.safetensors.")
    try:
        return Path(hf_hub_download(f"{parts[0]}/{parts[1]}", parts[2]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address} could not be downloaded; check its spelling, your access and the network."
        ) from error
