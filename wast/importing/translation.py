"""What each family of models supplies to the importer, and the tools to write it with."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from torch import Tensor

from wast.errors import InputError

Weights = dict[str, Tensor]


class Settings(dict[str, Any]):
    """A run's settings under OpenSTL's names, always with `in_shape` and `aft_seq_length`."""

    def __missing__(self, key: str) -> NoReturn:
        raise InputError(f"The config does not set {key}; give the run's model_param.json instead.")


@dataclass(frozen=True)
class Translation:
    """The arguments of `create_model`, and the whole state of the network that they build.

    A tensor may differ from its destination by axes of length one, as a linear layer's weight does
    from a 1×1 convolution's.
    """

    model: str
    options: dict[str, Any]
    weights: Weights


Translator = Callable[[Settings, Weights], Translation]


def rename(weights: Weights, rules: Sequence[tuple[str, str | None]]) -> Weights:
    """Pass each name through every `re.sub` rule in turn; a replacement of None drops it."""
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in rules:
            if replacement is not None:
                name = re.sub(pattern, replacement, name)
            elif re.search(pattern, name):
                break
        else:
            renamed[name] = tensor
    return renamed
