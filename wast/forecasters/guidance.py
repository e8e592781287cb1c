"""Let a network correct optical flow instead of painting the future from nothing.

The network is shown the past with its motion, and how well several readings of that motion explain
it. It answers, for each future pixel, how to blend those readings and what to fetch along the
result. An answer of all zeros is plain optical flow. Both are at half the frames' resolution, which
is enough for a choice; what is fetched has every detail.

Tensors here are `[clip, time or choice, channel, height, width]`, and each channel of the frames
is a clip of its own.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from wast.forecasters.flow import backward_flows, trajectories, warp

CHANNELS = 20
"""Of both what the network is shown and what it answers, for each frame."""

# Flow is measured from the last frame to at most this many before it.
FLOWS = 3
# The network is shown differences in this unit, a share of the clip's spread.
_UNIT = 0.15
# Squares below these count as nothing: of values in spreads, and of speeds in pixels a frame.
_FAINT, _SLOW = 1e-4, 3e-3


@dataclass(frozen=True)
class Guidance:
    """The motion in a standardised past."""

    features: Tensor
    """What the network is shown, at half resolution."""
    last: Tensor
    offsets: Tensor
    """Where optical flow fetches each future frame from."""
    motions: Tensor
    """Four other readings of the velocity, less the latest, at half resolution."""
    layers: Tensor
    """What may be added along the motion: three scales of detail, and how three earlier frames
    differ from the last once they are aligned with it."""
    unmoved: Tensor
    """What may be added in place: how the first and the last but one frame differ from the last,
    and the local size of such change."""
    flowed: Tensor
    """The forecast of optical flow alone."""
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
        # Frames further back than any flow share one.
        gaps = torch.arange(frames - 1, 0, -1, device=past.device)
        reach = gaps.clamp(max=FLOWS)
        velocity = flows[:, -reach] / reach.view(-1, 1, 1, 1)
        offsets = trajectories(velocity[:, -1], steps)
        velocity, offsets = (t.repeat_interleave(channels, 0) for t in (velocity, offsets))
        past = past.transpose(1, 2).flatten(0, 1)[:, :, None]
        earlier, last, latest = past[:, :-1], past[:, -1:], velocity[:, -1:]
        recent = [-min(gap, frames - 1) for gap in (3, 2, 1)]

        def misfit(velocity: Tensor) -> Tensor:
            back = (velocity * gaps.view(-1, 1, 1, 1)).flatten(0, 1)[:, None]
            return warp(earlier.flatten(0, 1), back, "bicubic").view_as(earlier) - last

        details = torch.cat([last, *(_blur(last, factor) for factor in (1, 2, 6))], 1).diff(dim=1)
        # Flow is only known where there is texture. Its broad mean is the camera's motion, and
        # weighing it by speed lets a moving object claim the ground that it is about to cover.
        texture = (details[:, :1].square() + _FAINT / 10).sqrt()
        camera = _blur(velocity.mean(1, keepdim=True) * texture, 10) / _blur(texture, 10)
        haste = _square(latest) * _blur(texture, 2) + 1e-6
        leading = _blur(latest * haste, 4) / _blur(haste, 4)
        motions = _pool(torch.cat([velocity[:, recent[:2]], camera, leading], 1) - latest)

        own, steady, unmoved = misfit(velocity), misfit(latest), earlier - last
        misfits = torch.cat([own, unmoved, steady, misfit(camera)], 2)
        flowed = warp(last[:, 0], offsets)
        shown = [
            _squash(_pool(past)),
            *_show_misfits(misfits),
            *_show_motion(_pool(velocity), motions),
            *_show_difference(flowed - last),
            _show_size(_pool(details.square()), _FAINT),
        ]
        change = (_blur(unmoved.square().mean(1, keepdim=True), 4) + 1e-12).sqrt()
        return cls(
            features=torch.cat([_over_slots(part, frames) for part in shown], 2),
            last=last,
            offsets=offsets,
            motions=motions,
            layers=torch.cat([details, own[:, recent]], 1)[:, :, 0],
            unmoved=torch.cat([unmoved[:, :1], unmoved[:, -1:], change], 2),
            flowed=flowed,
            surprise=steady.square().sum(1, keepdim=True).mean((2, 3, 4), keepdim=True) / frames,
        )

    def forecast(self, answer: Tensor) -> Tensor:
        """Follow the network's answer for each step to a frame of one channel."""
        shift, gain, blend, gates = answer.contiguous().split([2, 1, 4, 13], 2)
        lead = torch.arange(1, answer.shape[1] + 1, device=answer.device).view(-1, 1, 1, 1)
        flow = _pool(self.offsets)
        motions = warp(self.motions.flatten(1, 2), flow / 2).unflatten(2, (-1, 2))
        correction = flow * gain + lead * (shift + (blend[:, :, :, None] * motions).sum(2))
        offsets = self.offsets + _resize(correction, self.last)
        doubt, carry, hold, add = _resize(gates, self.last).split([3, 6, 1, 3], 2)

        # Where the motion is in doubt, the least wrong forecast is a blend of several.
        frame = self.last[:, 0]
        sharp = warp(frame, offsets, "bicubic")
        others = torch.cat([warp(frame, 0.6 * offsets), warp(frame, 1.4 * offsets), self.flowed], 2)
        moved = sharp + _dot(doubt, others - sharp) + _dot(carry, warp(self.layers, offsets))
        change = (moved - self.last) * (1 - hold) + _dot(add, self.unmoved)
        # A clip in which nothing changes stays exactly as it is.
        alive = self.unmoved[:, :, -1:].amax((1, 2, 3, 4), keepdim=True) * 1e3 - 0.01
        return self.last + alive.clamp(0, 1) * change


def _show_misfits(misfits: Tensor) -> list[Tensor]:
    """Whether a misfit recurs from frame to frame tells lasting change from noise."""
    pair = misfits[:, :, :2]
    energy, product = (_blur(_pool(x), 1) for x in (pair.square(), pair * pair[:, -1:]))
    correlation = product * (energy * energy[:, -1:] + _FAINT**2 / 100).rsqrt()
    camera = _show_size(_pool(misfits[:, :, 3:].square()), _FAINT)
    return [*_show_difference(misfits[:, :, :3]), camera, correlation]


def _show_motion(velocity: Tensor, motions: Tensor) -> list[Tensor]:
    """Sizes and angles are given outright, since a small network is slow to learn products."""
    latest = velocity[:, -1:]
    along = 2 * _dot(motions, latest) / (_square(motions) + _square(latest) + _SLOW)
    sizes = (_show_size(_square(vectors), _SLOW) for vectors in (velocity, motions))
    return [_squash(velocity), _squash(motions), *sizes, along]


def _show_difference(x: Tensor) -> list[Tensor]:
    return [_squash(_pool(x) / _UNIT), _show_size(_pool(x.square()), _FAINT)]


def _show_size(square: Tensor, floor: float) -> Tensor:
    return (square / floor + 1).log() / 4


def _over_slots(x: Tensor, slots: int) -> Tensor:
    """Spread a series of any length evenly over the network's time slots."""
    length = x.shape[1]
    return x[:, [round(slot * (length - 1) / (slots - 1)) for slot in range(slots)]]


def _squash(x: Tensor) -> Tensor:
    """Linear near zero and a square root beyond, so that large values cannot swamp small ones."""
    return x / (1 + x.abs()).sqrt()


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2, keepdim=True)


def _square(vectors: Tensor) -> Tensor:
    return _dot(vectors, vectors)


def _pool(x: Tensor, factor: int = 2) -> Tensor:
    sides = [min(factor, side) for side in x.shape[3:]]
    return avg_pool2d(x.flatten(1, 2), sides, ceil_mode=True).unflatten(1, x.shape[1:3])


def _resize(x: Tensor, like: Tensor) -> Tensor:
    return interpolate(x.flatten(1, 2), like.shape[3:], mode="bilinear").unflatten(1, x.shape[1:3])


def _blur(x: Tensor, factor: int) -> Tensor:
    """Smooth over about three times `factor` pixels, at a cost that does not grow with it."""
    small = (x if factor == 1 else _pool(x, factor)).flatten(1, 2)
    small = avg_pool2d(pad(small, (1, 1, 1, 1), "replicate"), 3, 1).unflatten(1, x.shape[1:3])
    return small if factor == 1 else _resize(small, x)
