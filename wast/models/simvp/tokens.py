"""Mixers that treat positions as tokens; each keeps the shape of its features."""

import math

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from wast.models.simvp.layers import chain, cropped, dense, initialised


class SelfAttention(nn.Module):
    """Every position attends to every other, with eight heads where the channels allow."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = math.gcd(channels, 8)
        self.enter = dense(channels, 3 * channels)
        self.leave = dense(channels, channels)

    def attend(self, packed: Tensor) -> Tensor:
        """Mix `[batch, y, x, channel]` whose channels are queries, keys and values."""
        triple = rearrange(packed, "b y x (three n d) -> three b n (y x) d", three=3, n=self.heads)
        query, key, value = triple.unbind()
        mixed = F.scaled_dot_product_attention(query, key, value)
        return rearrange(mixed, "b n (y x) d -> b y x (n d)", y=packed.shape[1])

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.attend(self.enter(features).permute(0, 2, 3, 1))
        return self.leave(mixed.permute(0, 3, 1, 2))


class WindowAttention(SelfAttention):
    """Swin's mixer: attention within square windows, offset by `shift`, with a bias by distance.

    The windows that the shift pushes over an edge hold positions from opposite sides of the frame.
    These do not attend to each other unless `wrap` is set.
    """

    pairs: Tensor

    def __init__(self, channels: int, window: int, shift: int, wrap: bool) -> None:
        super().__init__(channels)
        self.window, self.shift, self.wrap = window, shift, wrap
        span = 2 * window - 1
        self.bias = nn.Parameter(0.02 * torch.randn(span**2, self.heads))
        places = (span * torch.arange(window)[:, None] + torch.arange(window)).flatten()
        self.register_buffer("pairs", places[:, None] - places + span**2 // 2, persistent=False)

    def _windows(self, grid: Tensor) -> Tensor:
        """From `[batch, y, x, channel]` to `[batch, rows, columns, window², channel]`."""
        size = self.window
        below, right = ((side + size - 1) // size * size - side for side in grid.shape[1:3])
        grid = self._rolled(F.pad(grid, (0, 0, 0, right, 0, below)), -self.shift)
        return rearrange(grid, "b (r y) (k x) c -> b r k (y x) c", y=size, x=size)

    @staticmethod
    def _rolled(grid: Tensor, shift: int) -> Tensor:
        return grid.roll((shift, shift), dims=(1, 2)) if shift else grid

    def _biases(self, packed: Tensor) -> Tensor:
        """`[1, windows × heads, window², window²]`, minus infinity between different regions."""
        seam = 0 if self.wrap else self.shift
        y, x = (torch.arange(side, device=packed.device) < seam for side in packed.shape[1:3])
        regions = self._windows((1 + y[:, None] + 2 * x)[None, ..., None])  # Padding is region 0.
        apart = (regions != regions.mT).flatten(0, 2)[:, None]
        biases = self.bias[self.pairs].permute(2, 0, 1).to(packed.dtype)
        return torch.where(apart, -torch.inf, biases).flatten(0, 1)[None]

    def attend(self, packed: Tensor) -> Tensor:
        windows = self._windows(packed)
        triple = rearrange(
            windows, "b r k t (three n d) -> three b (r k n) t d", three=3, n=self.heads
        )
        query, key, value = triple.unbind()
        mixed = F.scaled_dot_product_attention(query, key, value, self._biases(packed))
        lengths = {"r": windows.shape[1], "n": self.heads, "y": self.window}
        mixed = rearrange(mixed, "b (r k n) (y x) d -> b (r y) (k x) (n d)", **lengths)
        return cropped(self._rolled(mixed, self.shift), *packed.shape[1:3])


class TokenMLP(nn.Module):
    """MLP-Mixer's mixer: an MLP across the positions of each channel.

    Its weights belong to one `grid`, so features of another size are resampled to it and back.
    """

    def __init__(self, grid: tuple[int, int], hidden: int) -> None:
        super().__init__()
        self.grid = grid
        self.across = chain(
            expand=initialised(nn.Linear(math.prod(grid), hidden)),
            activation=nn.GELU(),
            project=initialised(nn.Linear(hidden, math.prod(grid))),
        )

    def forward(self, features: Tensor) -> Tensor:
        tokens = F.interpolate(features, self.grid, mode="bilinear").flatten(2).contiguous()
        mixed = self.across(tokens).unflatten(2, self.grid)
        mixed = mixed.contiguous(memory_format=torch.channels_last)
        return F.interpolate(mixed, features.shape[2:], mode="bilinear")
