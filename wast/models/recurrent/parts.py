"""Layers that the recurrent cells share. All work fastest on channels-last tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.errors import InputError
from wast.models.recurrent.repeated import RepeatedConv
from wast.ops.conv import Conv2d

Grid = tuple[int, int]
"""The height and width on which a cell works."""


def check_sizes(**sizes: Any) -> None:
    """Refuse options that are not positive whole numbers, and even kernels."""
    for name, size in sizes.items():
        if not isinstance(size, int) or size < 1:
            raise InputError(f"The option {name} takes a whole number from 1 up, not {size!r}.")
        if name == "kernel" and size % 2 == 0:
            raise InputError(f"The option kernel must be odd, such as 3 or 5, not {size}.")


def check_lists(**lists: Any) -> None:
    """Refuse options that are not lists of positive whole numbers."""
    for name, sizes in lists.items():
        filled = isinstance(sizes, list | tuple) and len(sizes) > 0
        if not (filled and all(isinstance(size, int) and size > 0 for size in sizes)):
            raise InputError(f"The option {name} takes a list of sizes from 1 up, not {sizes!r}.")


def grid_of(in_shape: Sequence[int], shrink: int) -> Grid:
    """The size of a frame once padded to a multiple of `shrink` and divided by it."""
    return -(-in_shape[2] // shrink), -(-in_shape[3] // shrink)


def conv(channels: int, width: int, kernel: int, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    """A convolution that keeps the size, or divides it by `stride`."""
    # Sharing a gradient between steps pays once a kernel outweighs the maps that it makes.
    kind = RepeatedConv if stride == 1 and channels * kernel**2 >= 512 else Conv2d
    layer = kind(channels, width, kernel, stride, kernel // 2, bias=bias)
    # Weights in any other layout would be copied into this one at every step of a rollout.
    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return layer


def doubling(channels: int, width: int, kernel: int = 3) -> nn.ConvTranspose2d:
    """A transposed convolution that doubles the size, with a kernel of 3 or 4."""
    layer = nn.ConvTranspose2d(channels, width, kernel, 2, padding=1, output_padding=kernel % 2)
    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return layer


def fold(x: Tensor, patch: int) -> Tensor:
    """Move each patch of `[batch, channel, ..., height, width]` into (row, column, channel)."""
    x = x.movedim(1, -1).unflatten(-2, (-1, patch)).unflatten(-4, (-1, patch))
    return x.transpose(-4, -3).flatten(-3).movedim(-1, 1)


def unfold(x: Tensor, patch: int) -> Tensor:
    """Undo `fold`."""
    x = x.movedim(1, -1).unflatten(-1, (patch, patch, -1)).transpose(-4, -3)
    return x.flatten(-3, -2).flatten(-4, -3).movedim(-1, 1)


def stretch(weight: Tensor, like: Tensor) -> Tensor:
    """Resample `[height, width, channel]` weights, learnt per position, to the grid of `like`."""
    if not torch.compiler.is_exporting() and weight.shape[:2] == like.shape[-2:]:
        return weight
    resampled = F.interpolate(weight.movedim(-1, 0)[None], like.shape[-2:], mode="bilinear")
    return resampled[0].movedim(0, -1)


def remember(memory: Tensor, forget: Tensor, admit: Tensor, candidate: Tensor) -> Tensor:
    """The LSTM's update of a memory, from its three gates before their activations."""
    return torch.addcmul(forget.sigmoid() * memory, admit.sigmoid(), candidate.tanh())


def mean_present(values: Tensor, truth: Tensor) -> Tensor:
    """The mean of `values`, which are zero where `truth` is missing, over the other places."""
    return values.sum() / (~truth.isnan()).sum().clamp(min=1)


class FrameNorm(nn.Module):
    """Layer norm over a whole feature map, with a scale and shift for each of its values."""

    def __init__(self, channels: int, grid: Grid) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(*grid, channels))
        self.bias = nn.Parameter(torch.zeros(*grid, channels))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = stretch(self.weight, x), stretch(self.bias, x)
        return F.layer_norm(x.movedim(1, -1), weight.shape, weight, bias).movedim(-1, 1)


class Gates(nn.Module):
    """The sum of one convolution of each source, as `count` gates of `width` channels.

    That is one convolution of the sources side by side, unless `norm` gives a grid on which to
    normalise each term first.
    """

    def __init__(
        self,
        sources: Sequence[int],
        count: int,
        width: int,
        kernel: int,
        norm: Grid | None = None,
        bias: bool = False,
    ) -> None:
        super().__init__()
        self.sources, self.count, self.width = list(sources), count, width
        self.conv = conv(sum(sources), count * width, kernel, bias=bias)
        self.norms = nn.ModuleList(FrameNorm(count * width, norm) for _ in sources if norm)
        for part in self.conv.weight.detach().split(self.sources, dim=1):
            # Each source starts as if alone, or a wide hidden state would drown a narrow input.
            part.mul_((sum(sources) / part.shape[1]) ** 0.5)

    def forward(self, *sources: Tensor) -> tuple[Tensor, ...]:
        if len(self.norms) > 1:
            parts = zip(sources, self.conv.weight.split(self.sources, 1), self.norms, strict=True)
            terms = [norm(F.conv2d(x, part, padding="same")) for x, part, norm in parts]
            gates = sum(terms[1:], terms[0])
        else:
            gates = self.conv(torch.cat(sources, dim=1) if len(sources) > 1 else sources[0])
            gates = self.norms[0](gates) if self.norms else gates
        return gates.chunk(self.count, dim=1)
