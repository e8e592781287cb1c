"""Data sets by name, and anything else by path."""

import inspect
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from wast.data.dataset import Dataset
from wast.errors import InputError, unknown

Loader = TypeVar("Loader", bound=Callable[..., Dataset])

_FAMILIES = ("wast.data.benchmarks", "wast.data.scenarios")
_loaders: dict[str, Callable[..., Dataset]] = {}


def register_dataset(name: str) -> Callable[[Loader], Loader]:
    """Register a function of `(root, in_frames, out_frames, **options)` that builds a `Dataset`.

    A frame count of `None` asks for the data set's usual one.
    """

    def register(loader: Loader) -> Loader:
        _loaders[name] = loader
        return loader

    return register


def list_datasets() -> list[str]:
    """The names that `load_dataset` takes."""
    from wast.models.plugins import import_plugins

    for family in _FAMILIES:
        import_module(family)
    import_plugins()
    return sorted(_loaders)


def data_root(root: str | Path | None = None) -> Path:
    """The folder of the named data sets: `root`, else `$WAST_DATA`, else `./data`."""
    return Path(root or os.environ.get("WAST_DATA") or "data").expanduser()


def load_dataset(
    name_or_path: str | Path,
    in_frames: int | None = None,
    out_frames: int | None = None,
    *,
    root: str | Path | None = None,
    **options: Any,
) -> Dataset:
    """Open a named data set, or split a file or folder of your own (see `own.open_dataset`).

    A name wins over a path that is spelt the same; write `./name` for the path. Options that are
    `None` count as not given.
    """
    options = {key: value for key, value in options.items() if value is not None}
    for key, count in {"in_frames": in_frames, "out_frames": out_frames}.items():
        if count is not None and count < 1:
            raise InputError(f"{key} must be at least 1, not {count}.")
    name = str(name_or_path)
    if isinstance(name_or_path, str) and name in list_datasets():
        loader, place = _loaders[name], data_root(root)
    else:
        from wast.data.own import open_dataset

        loader, place = open_dataset, Path(name).expanduser()
        if not place.exists() and place.name == name and not place.suffix:
            raise unknown("file, folder or data set", name, list_datasets())
    parameters = list(inspect.signature(loader).parameters.values())[3:]
    if all(p.kind is not p.VAR_KEYWORD for p in parameters):
        known = [p.name for p in parameters]
        for option in sorted(options.keys() - set(known)):
            if not known:
                raise InputError(f"The data set {name} takes no options; leave out {option}.")
            raise unknown(f"{name} option", option, known)
    return loader(place, in_frames, out_frames, **options)
