"""Record or edit named tensors of a real forward pass.

A model passes what it wants to show through `probe`. The active recording lives in a context
variable rather than in hooks on the model, so threads that share a model never see each other's
tensors or edits.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import torch
from torch import Tensor

Edit = Callable[[Tensor], Tensor]


@dataclass
class Recording:
    """What to keep and change, as shell-style patterns, and what a pass has offered so far."""

    patterns: Sequence[str]
    edits: Mapping[str, Edit]
    tensors: dict[str, Tensor] = field(default_factory=dict)
    offered: dict[str, None] = field(default_factory=dict)

    def visit(self, name: str, tensor: Tensor) -> Tensor:
        self.offered[name] = None
        for pattern, edit in self.edits.items():
            if fnmatchcase(name, pattern):
                tensor = edit(tensor.clone()).to(tensor).expand_as(tensor)
        # A forecast that is rolled forward passes each probe again; the first pass is the one kept.
        if name not in self.tensors and any(fnmatchcase(name, p) for p in self.patterns):
            self.tensors[name] = tensor.detach().to("cpu", torch.float32, copy=True)
        return tensor


_active: ContextVar[Recording | None] = ContextVar("recording", default=None)


def probing() -> bool:
    """Whether a recording is under way, for code that must do extra work to offer a tensor."""
    return not torch.compiler.is_compiling() and _active.get() is not None


def probe(name: str, tensor: Tensor) -> Tensor:
    """Offer `tensor` under `name`, and return it or its edited form."""
    active = _active.get() if probing() else None
    return tensor if active is None else active.visit(name, tensor)


@contextmanager
def recording(
    names: str | Sequence[str] = "*", edits: Mapping[str, Edit] | None = None
) -> Iterator[Recording]:
    """Keep the probes that match `names` and apply `edits` during the forward passes inside."""
    active = Recording([names] if isinstance(names, str) else names, edits or {})
    token = _active.set(active)
    try:
        yield active
    finally:
        _active.reset(token)
