"""Models by name, the project's own and a user's."""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from torch import nn

from wast.errors import InputError, unknown
from wast.models.plugins import import_plugins

Shape = tuple[int, int, int, int]
"""Frames, channels, height and width of a model's input."""

Builder = TypeVar("Builder", bound=Callable[..., nn.Module])

_FAMILIES = ("wast", "recurrent", "simvp")
_builders: dict[str, Callable[..., nn.Module]] = {}


def register_model(name: str) -> Callable[[Builder], Builder]:
    """Register a class or function that takes `(in_shape, out_frames, **options)`.

    It builds a module from `[batch, time, channel, height, width]` to the same with `out_frames`
    frames. Options must be JSON values, since checkpoints store them. To train in its own way, the
    module defines `training_loss` (see `wast.models.objective`).
    """

    def register(builder: Builder) -> Builder:
        if not _is_ours(builder) and _is_ours(_registered().get(name)):
            raise InputError(f"wast has a model {name!r} of its own; give yours another name.")
        _builders[name] = builder
        return builder

    return register


def _is_ours(builder: object) -> bool:
    return getattr(getattr(builder, "func", builder), "__module__", "").startswith("wast.models.")


def _registered() -> dict[str, Callable[..., nn.Module]]:
    for family in _FAMILIES:
        import_module(f"wast.models.{family}")
    return _builders


def list_models() -> list[str]:
    """The names that `create_model` takes."""
    import_plugins()
    return sorted(_registered())


def _option_names(builder: Callable[..., nn.Module]) -> list[str] | None:
    """The options that `builder` takes, following `**options` up its bases; None if open-ended."""
    makers = [builder]
    if isinstance(builder, type):
        bases = (base for base in builder.__mro__ if base not in nn.Module.__mro__)
        makers = [base for base in bases if "__init__" in vars(base)]
    names = []
    for maker in makers:
        parameters = list(inspect.signature(maker).parameters.values())
        names += [p.name for p in parameters[2:] if p.kind is not p.VAR_KEYWORD]
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            return names
    return None


def create_model(
    name: str,
    in_shape: Sequence[int] = (10, 1, 64, 64),
    out_frames: int | None = None,
    **options: Any,
) -> nn.Module:
    """Build an untrained model; `in_shape` is `(time, channel, height, width)`."""
    builders = _registered()
    if name not in builders and name not in (names := list_models()):
        choices = str(unknown("model", name, names)).removesuffix(".")
        raise InputError(f"{choices}, or name the file that defines it with --plugin.")
    if len(in_shape) != 4 or min(in_shape) < 1:
        raise InputError(f"in_shape must be (time, channel, height, width), not {tuple(in_shape)}.")
    if out_frames is not None and out_frames < 1:
        raise InputError(f"out_frames must be at least 1, not {out_frames}.")
    if (known := _option_names(builders[name])) is not None:
        for option in sorted(options.keys() - set(known)):
            raise unknown(f"{name} option", option, known)
    return builders[name](tuple(in_shape), out_frames or in_shape[0], **options)
