"""A convolution that takes the weight gradient of several steps of a rollout in one call.

On a CPU each such call rearranges and adds up a whole kernel, which on a small grid or batch costs
as much as the arithmetic. Nothing waits for a weight gradient, so steps can share a call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from wast.ops.conv import Conv2d, current_path

_POSITIONS = 4096
"""Batch × height × width at which the fixed cost of a call no longer shows."""
_MOST_STEPS = 32
_TINY_GRID = 16
"""Height × width up to which a matrix product beats oneDNN's weight gradient."""

_groups: ContextVar[dict[nn.Module, "_Group"] | None] = ContextVar("groups", default=None)


@contextmanager
def sharing_gradients() -> Iterator[None]:
    """Promise that inside, each `RepeatedConv` keeps its weights and the shape of its input."""
    token = _groups.set({})
    try:
        yield
    finally:
        _groups.reset(token)


def _kernel_gradient(x: Tensor, gradient: Tensor, shape: torch.Size) -> Tensor:
    side = shape[-1]
    if x[0, 0].numel() > _TINY_GRID:
        return conv2d_weight(x, shape, gradient, padding=side // 2)
    patches = F.pad(x, [side // 2] * 4).unfold(2, side, 1).unfold(3, side, 1).movedim(1, -1)
    product = gradient.movedim(1, -1).flatten(0, 2).T @ patches.flatten(3).flatten(0, 2)
    return product.view(shape[0], side, side, -1).movedim(-1, 1)


class _Collect(torch.autograd.Function):
    """Gives zeros to add to each step's output, and so is handed the gradients of them all."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, inputs: list[Tensor], shape: torch.Size, steps: int
    ) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(weight)
        ctx.inputs = inputs
        return tuple(weight.new_zeros(()).expand(shape) for _ in range(steps))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, None, None, None]:
        (weight,) = ctx.saved_tensors
        used = [pair for pair in zip(ctx.inputs, gradients, strict=False) if pair[1] is not None]
        x, gradient = (torch.cat(steps) for steps in zip(*used, strict=True))
        return _kernel_gradient(x, gradient, weight.shape), None, None, None


class _Group:
    """Up to `steps` uses of one kernel, already in the precision that autocast would give it."""

    def __init__(self, weight: Tensor, x: Tensor, steps: int) -> None:
        if torch.is_autocast_enabled("cpu"):
            weight = weight.to(torch.get_autocast_dtype("cpu"))
        self.weight = weight.detach()
        self.inputs: list[Tensor] = []
        shape = torch.Size([len(x), len(weight), *x.shape[2:]])
        self.zeros = _Collect.apply(weight, self.inputs, shape, steps)


class RepeatedConv(Conv2d):
    """A size-keeping convolution; outside `sharing_gradients` it is an ordinary one."""

    def forward(self, input: Tensor) -> Tensor:
        groups = None if torch.compiler.is_compiling() else _groups.get()
        if groups is None or current_path() == "stock" or not input.is_cpu:
            return super().forward(input)
        steps = min(_POSITIONS // input[:, 0].numel(), _MOST_STEPS)
        if steps < 2 or not (self.weight.requires_grad and torch.is_grad_enabled()):
            return super().forward(input)
        if self not in groups or len(groups[self].inputs) == steps:
            groups[self] = _Group(self.weight, input, steps)
        group = groups[self]
        x = input.to(group.weight.dtype)
        group.inputs.append(x.detach())
        output = self._conv_forward(x, group.weight, None).add_(group.zeros[len(group.inputs) - 1])
        # Asked for a bias's gradient, oneDNN would work out the kernel's as well.
        return output if self.bias is None else output.add_(self.bias[:, None, None])
