"""The time-frequency aware translator block (Eq. 2 to 8).

Blocks work on `[batch, time × channel, height, width]`. Their probes show gates with the channel
and time axes apart: `[batch, channel, time, ...]`.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish, pad
from torch.utils.checkpoint import checkpoint

from wast.models.layers import DropPath
from wast.ops.conv import Conv2d, current_path, laid_out
from wast.ops.inference import norm_as_affine, scale_input
from wast.probes import probe, probing


@dataclass(frozen=True)
class BlockDesign:
    """What all the blocks of a network share."""

    small_kernel: int
    temporal_kernel: int
    expansion: float
    layer_scale: float
    released: bool
    """Whether to follow the authors' code where it departs from the paper: one layer scale for both
    mixers, batch norms inside the temporal mixer, and its gate on the expanded channels."""


class Block(nn.Module):
    """A frequency mixer and then a temporal mixer, each added to its input."""

    def __init__(
        self, name: str, slots: int, width: int, kernel: int, drop_path: float, design: BlockDesign
    ) -> None:
        super().__init__()
        self.name = name
        channels = slots * width
        self.frequency_mixer = FrequencyMixer(name, slots, channels, kernel, design.small_kernel)
        self.temporal_mixer = TemporalMixer(name, slots, channels, design)
        scales = torch.full((channels,), design.layer_scale)
        self.frequency_scale = nn.Parameter(scales)
        self.temporal_scale = None if design.released else nn.Parameter(scales.clone())
        self.drop_path = DropPath(drop_path)

    def forward(self, x: Tensor) -> Tensor:
        x = self._add(x, "frequency_mixer", self.frequency_mixer(x), self.frequency_scale)
        scale = self.frequency_scale if self.temporal_scale is None else self.temporal_scale
        return self._add(x, "temporal_mixer", self.temporal_mixer(x), scale)

    def _add(self, x: Tensor, mixer: str, update: Tensor, scale: Tensor) -> Tensor:
        # Dropping the scale drops the branch, without another pass over the frames.
        scale = self.drop_path(scale[:, None, None].expand(x.shape[0], -1, 1, 1)).to(x.dtype)
        if probing():
            return x + probe(f"{self.name}.{mixer}", update * scale)
        return _scaled(update, scale).add_(x)

    def kernels(self) -> dict[str, Tensor]:
        """Each channel's effective `low` and `high` frequency filter, `[channel, side, side]`."""
        mixer = self.frequency_mixer
        tall, wide = _effective_kernel(mixer.tall), _effective_kernel(mixer.wide)
        margin = (tall.shape[1] - tall.shape[2]) // 2
        low = pad(tall, (margin, margin)) + pad(wide, (0, 0, margin, margin))
        return {"low": low, "high": _effective_kernel(mixer.small)}


class FrequencyMixer(nn.Module):
    """A crossed pair of long kernels for low frequencies and a small one for high frequencies."""

    def __init__(self, name: str, slots: int, channels: int, large: int, small: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.tall, self.wide, self.small = (
            nn.Sequential(_depthwise(channels, *kernel, bias=True), nn.BatchNorm2d(channels))
            for kernel in ((large, small), (small, large), (small, small))
        )
        self.low = FrequencyAttention(f"{name}.frequency_attention.low", slots, channels)
        self.high = FrequencyAttention(f"{name}.frequency_attention.high", slots, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        return self.low(self.tall(x) + self.wide(x)).add_(self.high(self.small(x)))


class FrequencyAttention(nn.Module):
    """Gate each row by its horizontal average and each column by its vertical one (Eq. 4 to 6)."""

    def __init__(self, name: str, slots: int, channels: int) -> None:
        super().__init__()
        self.name, self.slots = name, slots
        hidden = max(8, channels // 4)
        self.shared, self.norm = nn.Linear(channels, hidden), nn.BatchNorm1d(hidden)
        self.horizontal, self.vertical = nn.Linear(hidden, channels), nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        # With channels last, these sums and their gradients run along memory.
        pixels = x.movedim(1, -1)
        hidden = self.shared(torch.cat([pixels.sum(2) / width, pixels.sum(1) / height], 1))
        hidden = hardswish(self.norm(hidden.flatten(0, 1))).view_as(hidden)
        rows = self.horizontal(hidden[:, :height, None].contiguous()).sigmoid()
        columns = self.vertical(hidden[:, None, height:].contiguous()).sigmoid()
        for name, gate in ("horizontal", rows), ("vertical", columns):
            gate = _probe_gate(f"{self.name}.{name}", laid_out(gate.movedim(-1, 1)), self.slots)
            x = _scaled(x, gate)
        return x


class TemporalMixer(nn.Module):
    """A feed-forward network across channels and time, with temporal attention (Eq. 7 and 8)."""

    def __init__(self, name: str, slots: int, channels: int, design: BlockDesign) -> None:
        super().__init__()
        self.released = released = design.released
        hidden = _multiple_of_eight(channels * design.expansion)
        side = design.temporal_kernel

        def norm(size: int) -> nn.Module:
            return nn.BatchNorm2d(size) if released else nn.Identity()

        self.norm: nn.Module = nn.BatchNorm2d(channels)
        self.expand = nn.Sequential(
            Conv2d(channels, hidden, 1, bias=not released), norm(hidden), nn.ReLU(inplace=True)
        )
        self.local = nn.Sequential(
            _depthwise(hidden, side, side, bias=not released), norm(hidden), nn.ReLU(inplace=True)
        )
        # Expanded channels have mixed all frames, so the released gate has one time slot.
        gated, gated_slots = (hidden, 1) if released else (channels, slots)
        self.attention = TemporalAttention(f"{name}.temporal_attention", gated_slots, gated)
        self.project = nn.Sequential(Conv2d(hidden, channels, 1, bias=not released), norm(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        if not self.released:
            return self.project(self.local(self.expand(_scaled(x, self.attention(x)))))
        x = self.local(self.expand(x))
        conv, norm = self.project
        if not self.training or current_path() == "stock":
            return norm(conv(_scaled(x, self.attention(x))))
        # The gated channels are an eighth of what a step would keep, and one product to make again.
        remade = partial(checkpoint, use_reentrant=False, preserve_rng_state=False)
        return norm(remade(lambda x, gate: conv(x * gate), x, self.attention(x)))

    def fold(self) -> None:
        """With no gate between them, the first norm is part of the expansion."""
        if self.released and isinstance(self.norm, nn.BatchNorm2d):
            scale_input(self.expand[0], *norm_as_affine(self.norm))
            self.norm = nn.Identity()


class TemporalAttention(nn.Module):
    """Squeeze and excitation: a gate for each channel of each slot, from the averages of all."""

    def __init__(self, name: str, slots: int, channels: int) -> None:
        super().__init__()
        self.name, self.slots = name, slots
        hidden = max(1, round(channels / 4))
        self.squeeze, self.excite = nn.Linear(channels, hidden), nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        averages = x.movedim(1, -1).sum((1, 2)) / (x.shape[2] * x.shape[3])
        gate = self.excite(self.squeeze(averages).relu()).sigmoid()
        return _probe_gate(self.name, gate, self.slots)[..., None, None]


def _scaled(x: Tensor, factor: Tensor) -> Tensor:
    """`x * factor` for an `x` that nothing else uses: in place, unless a gradient needs it."""
    return x * factor if torch.is_grad_enabled() else x.mul_(factor)


def _depthwise(channels: int, rows: int, columns: int, bias: bool) -> Conv2d:
    return Conv2d(channels, channels, (rows, columns), padding="same", groups=channels, bias=bias)


def _multiple_of_eight(size: float) -> int:
    """The nearest one that loses at most a tenth, which is how the release sizes this layer."""
    nearest = max(8, int(size + 4) // 8 * 8)
    return nearest + 8 * (nearest < 0.9 * size)


def _probe_gate(name: str, gate: Tensor, slots: int) -> Tensor:
    if not probing():
        return gate
    shown = probe(name, gate.unflatten(1, (slots, -1)).transpose(1, 2))
    return torch.empty_like(gate).copy_(shown.transpose(1, 2).flatten(1, 2))


def _effective_kernel(branch: nn.Sequential) -> Tensor:
    conv, norm = branch
    assert isinstance(conv, nn.Conv2d)
    scale = 1 if isinstance(norm, nn.Identity) else norm_as_affine(norm)[0][:, None, None]
    return (conv.weight[:, 0] * scale).detach()
