"""Read the tensors and settings in a `.pth` or Lightning `.ckpt` file without running any of it."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wast.errors import InputError
from wast.importing.translation import Weights


class _Ignored:
    """Stands in for an object of the training state, which is of no use here."""


def _nothing(*arguments: Any) -> dict[Any, Any]:
    return {}


def _allowed() -> list[Any]:
    """What a file may name besides tensors and plain values."""
    rebuilders: list[Any] = [np.empty(0).__reduce__()[0], np.float32().__reduce__()[0]]
    return [
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
        *(
            (rebuild, f"numpy.{core}.multiarray.{rebuild.__name__}")
            for core in ("core", "_core")  # As NumPy 1 and 2 spell it.
            for rebuild in rebuilders
        ),
        # Older versions of torch save the one-cycle schedule with one of its methods, and through
        # that with its optimiser. These names lead to stand-ins, not to the real things.
        (_nothing, "builtins.getattr"),
        (_nothing, "collections.defaultdict"),
        *(
            (_Ignored, name)
            for name in (
                "builtins.dict",
                "torch.optim.lr_scheduler.OneCycleLR",
                "torch.optim.adam.Adam",
                "torch.optim.adamw.AdamW",
            )
        ),
    ]


def read_saved(path: Path) -> tuple[Weights, dict[str, Any]]:
    """The network's state under its own names, and any settings that Lightning saved."""
    if not path.is_file():
        raise InputError(f"There is no file {path}; give a .pth or .ckpt file saved by OpenSTL.")
    try:
        with path.open("rb") as file, torch.serialization.safe_globals(_allowed()):
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(
            f"{path.name} is damaged or holds more than tensors and arrays, and its code is never"
            " run; give a whole .pth or .ckpt file, or save the model's state_dict() alone."
        ) from error
    state = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    if not (state and isinstance(state, dict) and all(map(torch.is_tensor, state.values()))):
        raise InputError(f"{path.name} holds no weights; give a .pth or .ckpt file from OpenSTL.")
    settings = dict(saved.get("hyper_parameters", {}))
    # Lightning keeps the network under "model", beside any state of its losses.
    if any(name.startswith("model.") for name in state):
        settings["openstl"] = "1.0"
        state = {name: tensor for name, tensor in state.items() if name.startswith("model.")}
    weights = {re.sub(r"^((model|module)\.)+", "", name): tensor for name, tensor in state.items()}
    return weights, settings
