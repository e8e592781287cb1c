"""SimVP's frame: encode each frame, translate all of them at once, and decode each again.

Gao et al., "SimVP: Simpler yet Better Video Prediction", CVPR 2022.
"""

from abc import ABC, abstractmethod

import torch
from einops import rearrange
from torch import Tensor, nn

from wast.errors import InputError
from wast.models.registry import Shape
from wast.models.simvp.layers import chain, cropped, initialised
from wast.ops.conv import Conv2d

# On a CPU, clips are encoded and decoded in groups of about this many feature values, which then
# stay in the cache. No frame depends on another there, so the result is the same.
_GROUP_VALUES = 1_500_000


class Spread(nn.Module):
    """Double the resolution: each quarter of the channels fills one corner of a 2×2 cell."""

    def forward(self, features: Tensor) -> Tensor:
        # Unlike a pixel shuffle's order, this one moves whole runs of channels-last memory.
        return _regroup(features, "b h w (y x c) -> b (h y) (w x) c", y=2, x=2)


def _stage(inputs: int, width: int, kernel: int, down: int = 1, up: int = 1) -> nn.Sequential:
    conv = Conv2d(inputs, width * up**2, kernel, stride=down, padding=kernel // 2)
    return chain(
        conv=initialised(conv),
        spread=Spread() if up > 1 else nn.Identity(),
        norm=nn.GroupNorm(2, width),
        activation=nn.SiLU(),
    )


class Shell(nn.Module, ABC):
    """An encoder and a decoder for single frames, around a subclass's translator.

    A frame becomes `width` channels and is halved `levels` times. The translator sees all frames
    stacked as channels, and has `blocks` blocks of `hidden` channels. One pass gives as many frames
    as it was given, so a longer forecast is fed back, in training too.
    """

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        width: int = 64,
        hidden: int = 512,
        levels: int = 2,
        blocks: int = 8,
        encoder_kernel: int = 3,
        decoder_kernel: int = 3,
    ) -> None:
        super().__init__()
        if width < 2 or width % 2 or hidden < 2 or levels < 1 or blocks < 2:
            raise InputError(
                "This model needs an even width, hidden and blocks of 2 or more, and at least one"
                f" level, but has {width=}, {hidden=}, {blocks=} and {levels=}."
            )
        if not all(kernel > 0 and kernel % 2 for kernel in (encoder_kernel, decoder_kernel)):
            raise InputError(f"Kernels must be odd, not {encoder_kernel} and {decoder_kernel}.")
        self.in_frames, channels, *size = in_shape
        self.out_frames, self.feeds_back = out_frames, out_frames > self.in_frames
        rows, columns = (-(-side // 2**levels) for side in size)

        self.stem = _stage(channels, width, encoder_kernel)
        between = range(2 * levels - 1)  # Every other stage changes the resolution.
        self.encoder = nn.Sequential(
            *(_stage(width, width, encoder_kernel, down=2 - i % 2) for i in between)
        )
        self.translator = self.build_translator(
            self.in_frames * width, hidden, blocks, (rows, columns)
        )
        self.decoder = nn.Sequential(
            *(_stage(width, width, decoder_kernel, up=2 - i % 2) for i in between)
        )
        self.head = _stage(width, width, decoder_kernel)
        self.readout = Conv2d(width, channels, 1)

    @abstractmethod
    def build_translator(
        self, channels: int, hidden: int, blocks: int, grid: tuple[int, int]
    ) -> nn.Module:
        """A module that keeps the shape of `[batch, channels, *grid]`."""

    def forward(self, past: Tensor) -> Tensor:
        passes = [past]
        for done in range(0, self.out_frames, self.in_frames):
            passes.append(self._advance(passes[-1], min(self.in_frames, self.out_frames - done)))
        return torch.cat(passes[1:], dim=1)

    def _advance(self, past: Tensor, count: int) -> Tensor:
        """The first `count` frames of one pass; the others are not decoded."""
        groups = self._groups(past)
        details = [self.stem(_regroup(group, "b t h w c -> (b t) h w c")) for group in groups]
        codes = torch.cat([self.encoder(detail) for detail in details])
        codes = self.translator(_regroup(codes, "(b t) h w c -> b h w (t c)", t=self.in_frames))
        parts = codes.split([group.shape[0] for group in groups])
        return torch.cat([self._decode(*pair, count) for pair in zip(parts, details, strict=True)])

    def _groups(self, past: Tensor) -> tuple[Tensor, ...]:
        if past.device.type != "cpu" or torch.compiler.is_compiling():
            return (past,)
        values = past[0, :, 0].numel() * self.readout.in_channels
        return past.split(max(1, _GROUP_VALUES // values))

    def _decode(self, codes: Tensor, detail: Tensor, count: int) -> Tensor:
        if count < self.in_frames:
            codes = codes[:, : count * detail.shape[1]]
            detail = detail.unflatten(0, (-1, self.in_frames))[:, :count].flatten(0, 1)
        decoded = self.decoder(_regroup(codes, "b h w (t c) -> (b t) h w c", t=count))
        # Halving rounds an odd side up, so doubling can overshoot.
        decoded = cropped(decoded.movedim(1, -1), *detail.shape[2:]).movedim(-1, 1)
        return self.readout(self.head(decoded + detail)).unflatten(0, (-1, count))


def _regroup(frames: Tensor, pattern: str, **lengths: int) -> Tensor:
    """Rearrange `[..., channel, height, width]` as `pattern` does its channels-last memory."""
    rows = rearrange(frames.movedim(-3, -1), pattern, **lengths).contiguous()
    # One channel is contiguous in either layout; the view gives it the strides of channels-last.
    return rows.flatten().view(rows.shape).permute(0, 3, 1, 2)
