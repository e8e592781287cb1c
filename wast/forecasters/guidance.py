"""Let a network correct optical flow instead of painting the future from nothing.

The network is shown the past with its motion, and answers for each future pixel with where to fetch
it from, how much to blur it, and what to add. An answer of all zeros is plain optical flow.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from wast.forecasters.flow import backward_flows, trajectories, warp

CHANNELS = 9
"""Of both what the network is shown and what it answers, for each frame."""

# Flow is measured from the last frame to at most this many before it.
FLOWS = 3
# The network is shown differences in this unit, a share of the clip's spread.
_UNIT = 0.15


@dataclass(frozen=True)
class Guidance:
    """The motion in a standardised past. Each channel is a clip of its own along the batch axis."""

    features: Tensor
    """What the network is shown: `[clip, time, CHANNELS, height, width]`."""
    last: Tensor
    offsets: Tensor
    """Where optical flow fetches each future frame from: `[clip, steps, 2, height, width]`."""
    drift: Tensor
    """The mean velocity over the whole past, less the latest."""
    change: Tensor
    """The local root mean square difference between the last frame and the others."""
    surprise: Tensor
    """The mean squared error that steady flow makes on the past itself, one value a clip."""

    @classmethod
    def measure(cls, past: Tensor, steps: int, flows: Tensor | None = None) -> "Guidance":
        """Study a finite `[batch, time, channel, height, width]`; its channels share one motion."""
        frames, channels = past.shape[1:3]
        if flows is None:
            # A compiler cannot follow into OpenCV.
            compiling = torch.compiler.is_compiling()
            estimate = torch.compiler.disable(backward_flows) if compiling else backward_flows
            flows = estimate(past[:, -FLOWS - 1 :])
        # The last frame has no flow of its own, and frames further back than any flow share one.
        gaps = torch.arange(frames - 1, -1, -1, device=past.device)
        reach = gaps.clamp(1, FLOWS)
        velocity = flows[:, -reach] / reach.view(-1, 1, 1, 1)
        latest = velocity[:, -1:]
        offsets = trajectories(latest[:, 0], steps)

        def aligned(velocity: Tensor) -> Tensor:
            back = (velocity * gaps.view(-1, 1, 1, 1)).flatten(0, 1)[:, None]
            return warp(past.flatten(0, 1), back).view_as(past)

        last = past[:, -1:]
        leads = torch.linspace(0, steps - 1, frames).round().long()
        ahead = warp(last[:, 0], offsets[:, leads])
        views = torch.stack([past, aligned(latest), aligned(velocity), ahead], 3)
        differences = (views - last[:, :, :, None]).transpose(1, 2).flatten(0, 1)
        velocity, offsets = (t.repeat_interleave(channels, 0) for t in (velocity, offsets))
        past = past.transpose(1, 2).flatten(0, 1)[:, :, None]

        squashed = _squash(differences / _UNIT)
        motion = _squash(velocity)
        sizes = [squashed[:, :, 1:2].abs(), motion.abs().sum(2, keepdim=True)]
        return cls(
            features=torch.cat([_squash(past), squashed, motion, *sizes], 2),
            last=past[:, -1],
            offsets=offsets,
            drift=velocity[:, :1] - velocity[:, -1:],
            change=(_blur(differences[:, :, :1].square().mean(1), 4) + 1e-12).sqrt()[:, None],
            surprise=differences[:, :, 1:2].square().mean((1, 2, 3, 4), keepdim=True),
        )

    def forecast(self, answer: Tensor) -> Tensor:
        """Follow the network's `[clip, steps, CHANNELS, height, width]` to one channel a frame."""
        shift, gain, settle, blur, hold, add = answer.contiguous().split([2, 1, 1, 3, 1, 1], 2)
        lead = torch.arange(1, answer.shape[1] + 1, device=answer.device).view(-1, 1, 1, 1)
        offsets = self.offsets * (1 + gain) + lead * (shift + settle * self.drift)

        # Where the motion is in doubt, the least wrong forecast lacks the finer scales.
        scales = torch.cat([self.last, *(_blur(self.last, factor) for factor in (1, 2, 6))], 1)
        sharp = warp(self.last, offsets, "bicubic")
        smoothing = (warp(scales.diff(dim=1), offsets) * blur).sum(2, keepdim=True)
        last = self.last[:, None]
        moved = (sharp + smoothing - last) * (1 - hold) + add * self.change
        # A clip in which nothing changes stays exactly as it is.
        alive = (self.change.amax((1, 2, 3, 4), keepdim=True) * 1e3 - 0.01).clamp(0, 1)
        return last + alive * moved


def _squash(x: Tensor) -> Tensor:
    """Linear near zero and a square root beyond, so that large values cannot swamp small ones."""
    return x / (1 + x.abs()).sqrt()


def _blur(x: Tensor, factor: int) -> Tensor:
    """Smooth over about three times `factor` pixels, at a cost that does not grow with it."""
    small = avg_pool2d(x, [min(factor, side) for side in x.shape[2:]], ceil_mode=True)
    small = avg_pool2d(pad(small, (1, 1, 1, 1), "replicate"), 3, 1)
    return interpolate(small, x.shape[2:], mode="bilinear")
