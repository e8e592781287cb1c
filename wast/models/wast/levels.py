"""The ways down to a deeper wavelet level and back up.

Videos here are `[batch, channel, height, width, time]`. A 3D transform halves the time axis, so
pairs of bands are stacked along it to keep its length: below the frames themselves, a time slot
holds a wavelet coefficient, the first half low-pass and the second half high-pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wast.models.layers import GELU
from wast.ops.conv import Conv2d, VideoConv, laid_out
from wast.ops.wavelet import dwt, idwt
from wast.probes import probe, probing

Bands = dict[str, Tensor]

# Time, height and width once channels are moved last, where the transform's sums run fastest.
_DIMS = (3, 1, 2)


@dataclass(frozen=True)
class Transform:
    """A 3D wavelet transform, and which of its bands pair up along time."""

    wavelet: str
    released: bool = False
    """The release pairs low and high along width, so that flicker leaves as spatial detail."""

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Four pairs of band names, the one that goes on to the next level first."""
        rests = ("LL", "LH", "HL", "HH")
        return [(f"{r}L", f"{r}H") if self.released else (f"L{r}", f"H{r}") for r in rests]

    @property
    def details(self) -> list[str]:
        """The six bands outside the first pair."""
        return sorted(name for pair in self.pairs[1:] for name in pair)

    def split(self, video: Tensor, name: str) -> Bands:
        """The eight subbands, each offered to probes as `[batch, channel, time, height, width]`."""
        bands = {
            k: v.movedim(-1, 1) for k, v in dwt(video.movedim(1, -1), self.wavelet, _DIMS).items()
        }
        if probing():
            return {
                k: probe(f"{name}.{k}", v.movedim(4, 2)).movedim(2, 4) for k, v in bands.items()
            }
        return bands

    def merge(self, bands: Bands, size: Sequence[int]) -> Tensor:
        """Undo `split`, for a video whose height, width and time were `size`."""
        height, width, frames = size
        bands = {name: band.movedim(1, -1) for name, band in bands.items()}
        return idwt(bands, self.wavelet, _DIMS, (frames, height, width)).movedim(-1, 1)

    def stack(self, bands: Bands, count: int = 4) -> Tensor:
        """The first `count` pairs as one video: each pair along time, the pairs along channels."""
        halves = zip(*self.pairs[:count], strict=True)
        return _cat([_cat([bands[name] for name in half], 1) for half in halves], 4)

    def unstack(self, video: Tensor, count: int = 4) -> Bands:
        """Undo `stack`."""
        halves = zip(zip(*self.pairs[:count], strict=True), video.chunk(2, 4), strict=True)
        return {
            name: band
            for names, half in halves
            for name, band in zip(names, half.chunk(count, 1), strict=True)
        }


class Embedding(nn.Module):
    """3D-wavelet embedding: go down a level, adding the input's own subbands to the features'."""

    def __init__(
        self, level: int, inputs: int, width: int, deeper: int, side: int, transform: Transform
    ) -> None:
        super().__init__()
        self.name, self.transform = f"level{level}", transform
        self.before = conv_norm_gelu(width, width, side)
        self.after = conv_norm_gelu(width, deeper)
        self.prior = VideoConv(4 * inputs, deeper, side)

    def forward(self, features: Tensor, video: Tensor) -> tuple[Tensor, Tensor, Bands]:
        """Return the deeper features, the input's approximation there, and the features' bands."""
        transform = self.transform
        prior = transform.split(video, f"{self.name}.input_subbands")
        bands = transform.split(self.before(features), f"{self.name}.subbands")
        deeper = self.after(transform.stack(bands, 1)) + self.prior(transform.stack(prior))
        return deeper, transform.stack(prior, 1), bands


class Reconstruction(nn.Module):
    """3D-wavelet reconstruction: go up a level, with the details that the embedding set aside."""

    def __init__(self, width: int, deeper: int, side: int, transform: Transform) -> None:
        super().__init__()
        self.transform = transform
        self.approximation = conv_norm_gelu(deeper, width)
        self.details = nn.ModuleDict(
            {name: conv_norm_gelu(width, width, side) for name in transform.details}
        )

    def forward(
        self, features: Tensor, bands: Bands, size: Sequence[int], changes: Bands
    ) -> Tensor:
        details = {name: refine(bands[name]) for name, refine in self.details.items()}
        approximation = self.transform.unstack(self.approximation(features), 1)
        bands = approximation | details
        changed = {name: bands[name] + change for name, change in changes.items()}
        return self.transform.merge(bands | changed, size)


class Crossing(nn.Module):
    """Let the deeper level read and change all eight bands, where the paper gives it two.

    Both ways start at zero, so the network starts as the paper's.
    """

    def __init__(self, slots: int, width: int, deeper: int, transform: Transform) -> None:
        super().__init__()
        self.slots, self.transform = slots, transform
        self.gather = Conv2d(4 * slots * width, slots * deeper, 1, bias=False)
        self.spread = Conv2d(slots * deeper, 4 * slots * width, 1, bias=False)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def down(self, bands: Bands) -> Tensor:
        return as_video(self.gather(as_planes(self.transform.stack(bands))), self.slots)

    def up(self, features: Tensor) -> Bands:
        return self.transform.unstack(as_video(self.spread(as_planes(features)), self.slots))


def as_planes(video: Tensor) -> Tensor:
    """From `[batch, channel, height, width, time]` to `[batch, time × channel, height, width]`."""
    return laid_out(video.movedim(4, 1).flatten(1, 2))


def as_video(planes: Tensor, slots: int) -> Tensor:
    """Undo `as_planes`."""
    return planes.unflatten(1, (slots, -1)).movedim(1, 4)


def conv_norm_gelu(in_channels: int, out_channels: int, side: int = 3) -> nn.Sequential:
    """The unit of every 3D layer, three frames long and `side` pixels across."""
    conv = VideoConv(in_channels, out_channels, side)
    return nn.Sequential(conv, nn.BatchNorm3d(out_channels), GELU())


def _cat(videos: list[Tensor], dim: int) -> Tensor:
    """`torch.cat` with a channels-last result, whatever the layouts of the parts."""
    if len(videos) == 1:
        return videos[0]
    return torch.cat([v.movedim(1, -1) for v in videos], 4 if dim == 1 else dim - 1).movedim(-1, 1)
