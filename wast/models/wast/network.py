"""WaST (Nie et al., AAAI 2024): translator blocks at each level of a 3D wavelet pyramid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from wast.losses import HFFL, mse
from wast.models.layers import GELU
from wast.models.objective import Progress
from wast.models.registry import Shape
from wast.models.wast.block import Block, BlockDesign
from wast.models.wast.levels import (
    Crossing,
    Embedding,
    Reconstruction,
    Transform,
    as_planes,
    as_video,
    conv_norm_gelu,
)
from wast.ops.conv import Conv2d, VideoConv, current_path, laid_out
from wast.probes import probing

# Clips go through in groups of about this many feature values, which then stay in the CPU's cache.
_GROUP_VALUES = 700_000


@dataclass(frozen=True)
class Level:
    """The blocks at one wavelet level: some before the way down, and some after the way back."""

    number: int
    width: int
    """Channels a time slot."""
    kernel: int
    before: int
    after: int = 0


class WaST(nn.Module):
    """From `[batch, time, channel, height, width]` to the same with `out_frames`, at any size.

    `levels` are consecutive. The input reaches the first of them through plain wavelet transforms,
    which lose nothing and cost almost nothing. `bottleneck`, where given, is one level below the
    last, and its blocks see only the LLL band.
    """

    options: dict[str, Any]
    """What `wast` chose for the options left out. Cards keep these, so defaults can change."""

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        *,
        levels: Sequence[Level],
        bottleneck: Level | None,
        design: BlockDesign,
        wavelet: str,
        side: int,
        drop_path: float,
        hffl: HFFL | None,
        positions: bool = False,
        all_bands: bool = False,
    ) -> None:
        super().__init__()
        self.in_frames, channels = in_shape[:2]
        self.out_frames, self.hffl = out_frames, hffl
        self.slots = slots = _even(self.in_frames)
        self.transform = transform = Transform(wavelet, design.released)
        self.first_level, self.first_width = levels[0].number, levels[0].width

        stacks = [(level, 0, level.before, slots) for level in levels]
        stacks += [(bottleneck, 0, bottleneck.before, slots // 2)] if bottleneck else []
        stacks += [(level, level.before, level.after, slots) for level in reversed(levels)]
        total = sum(count for _, _, count, _ in stacks)
        rates = (drop_path * index / max(1, total - 1) for index in range(total))
        self.stacks = nn.ModuleList(
            Stack(
                Block(
                    f"level{at.number}.block{index}",
                    length,
                    at.width,
                    at.kernel,
                    next(rates),
                    design,
                )
                for index in range(first, first + count)
            )
            for at, first, count, length in stacks
        )
        self.bottleneck = bottleneck and f"level{bottleneck.number}.subbands"

        packed = channels * 4**self.first_level
        self.stem = conv_norm_gelu(packed, self.first_width, side if self.first_level else 3)
        grid = [-(-size // 2**self.first_level) for size in in_shape[2:]]
        self.positions = Positions(slots, self.first_width, grid) if positions else nn.Identity()
        self.embeddings, self.reconstructions, self.merges = (nn.ModuleList() for _ in range(3))
        self.crossings = nn.ModuleList()
        for upper, lower in pairwise(levels):
            widths = upper.width, lower.width
            if all_bands:
                self.crossings.append(Crossing(slots, *widths, transform))
            self.embeddings.append(Embedding(lower.number, channels, *widths, side, transform))
            self.reconstructions.append(Reconstruction(*widths, side, transform))
            planes = slots * upper.width
            self.merges.append(Conv2d(2 * planes, planes, side, padding=side // 2))

        self.head_norm = nn.Sequential(nn.BatchNorm3d(self.first_width), GELU())
        self.head: VideoConv | Conv2d
        if design.released:
            self.head, self.out_slots = VideoConv(self.first_width, packed), slots
        else:
            # Dense over time, so that any number of frames comes out in one pass.
            self.out_slots = _even(out_frames)
            self.head = Conv2d(
                slots * self.first_width, self.out_slots * packed, side, padding=side // 2
            )
            with torch.no_grad():
                for parameter in self.head.parameters():
                    parameter.mul_(0.1)
        self.feeds_back = self.out_slots < out_frames

    def forward(self, past: Tensor) -> Tensor:
        if self._runs_in_groups(past):
            values = self.slots * self.first_width * past[0, 0, 0].numel() / 4**self.first_level
            groups = past.split(max(1, int(_GROUP_VALUES / values)))
            return torch.cat([self._roll_forward(group) for group in groups])
        return self._roll_forward(past)

    def training_loss(self, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
        """MSE plus HFFL (Eq. 11)."""
        forecast = self(past)
        return mse(forecast, future) + (self.hffl(forecast, future) if self.hffl else 0)

    def blocks(self) -> dict[str, Block]:
        """The blocks by the names that their probes start with, in running order."""
        return {block.name: block for block in self.modules() if isinstance(block, Block)}

    def _runs_in_groups(self, past: Tensor) -> bool:
        whole = self.training or probing() or torch.compiler.is_compiling()
        return not whole and past.device.type == "cpu" and current_path() != "stock"

    def _roll_forward(self, past: Tensor) -> Tensor:
        frames = self._translate(past)
        while frames.shape[1] < self.out_frames:
            latest = torch.cat([past, frames], 1)[:, -self.in_frames :]
            frames = torch.cat([frames, self._translate(latest)], 1)
        return frames[:, : self.out_frames].contiguous()

    def _translate(self, past: Tensor) -> Tensor:
        if self.slots > self.in_frames:
            past = torch.cat([past[:, :1], past], 1)
        video = packet = past.permute(0, 3, 4, 1, 2).contiguous().movedim(-1, 1)
        transform, sizes = self.transform, []
        for level in range(1, self.first_level + 1):
            sizes.append((*packet.shape[2:4], self.out_slots))
            packet = transform.stack(transform.split(packet, f"level{level}.subbands"))
            video = packet[:, : past.shape[2]]

        stacks = iter(self.stacks)
        x = next(stacks)(self.positions(self.stem(packet)))
        skips = []
        crossings = cast(Sequence[Crossing], self.crossings)
        for embed, crossing in zip_longest(self.embeddings, crossings):
            deeper, video, bands = embed(x, video)
            skips.append((x, bands, crossing))
            x = next(stacks)(deeper + crossing.down(bands) if crossing else deeper)
        if self.bottleneck:
            bands = transform.split(x, self.bottleneck)
            x = transform.merge(bands | {"LLL": next(stacks)(bands["LLL"])}, x.shape[2:])
        x = next(stacks)(x)
        for reconstruct, merge in zip(self.reconstructions[::-1], self.merges[::-1], strict=True):
            skip, bands, crossing = skips.pop()
            x = reconstruct(x, bands, skip.shape[2:], crossing.up(x) if crossing else {})
            both = torch.cat([as_planes(x), as_planes(skip)], 1)
            x = next(stacks)(as_video(merge(both), self.slots))

        x = self.head_norm(x)
        if isinstance(self.head, VideoConv):
            x = self.head(x)
        else:
            x = as_video(self.head(as_planes(x)), self.out_slots)
        for size in reversed(sizes):
            x = transform.merge(transform.unstack(x.to(past.dtype)), size)
        return x.permute(0, 4, 1, 2, 3)


class Positions(nn.Module):
    """Add learned features for each place of a fixed grid, such as its coasts and mountains."""

    def __init__(self, slots: int, width: int, grid: Sequence[int]) -> None:
        super().__init__()
        self.features = nn.Parameter(torch.zeros(1, slots * width, *grid))

    def forward(self, video: Tensor) -> Tensor:
        features = interpolate(self.features, video.shape[2:4], mode="bilinear")
        return video + as_video(laid_out(features), video.shape[4]).to(video.dtype)


class Stack(nn.ModuleList):
    """Blocks in a row, applied to a video."""

    def forward(self, video: Tensor) -> Tensor:
        x = as_planes(video)
        for block in self:
            x = block(x)
        return as_video(x, video.shape[4])


def _even(frames: int) -> int:
    return frames + frames % 2
