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

from wast.forecasters import arrivals
from wast.forecasters.arrivals import Arrivals
from wast.forecasters.flow import backward_flows, trajectories, warp
from wast.forecasters.maps import (
    FAINT,
    SLOW,
    blur,
    dot,
    leads,
    pool,
    resize,
    show_difference,
    show_size,
    square,
    squash,
    weighted_blur,
)

_CHANNELS = 20
# Flow is measured from the last frame to at most this many before it.
FLOWS = 3


def channels(splatting: bool) -> int:
    """Of both what the network is shown and what it answers, for each frame."""
    return _CHANNELS + splatting * arrivals.CHANNELS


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
    arrivals: Arrivals | None

    @classmethod
    def measure(
        cls, past: Tensor, steps: int, flows: Tensor | None = None, splatting: bool = True
    ) -> "Guidance":
        """Study a finite `[batch, time, channel, height, width]`; its channels share one motion."""
        frames, copies = past.shape[1:3]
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
        velocity, offsets = (t.repeat_interleave(copies, 0) for t in (velocity, offsets))
        past = past.transpose(1, 2).flatten(0, 1)[:, :, None]
        earlier, last, latest = past[:, :-1], past[:, -1:], velocity[:, -1:]
        recent = [-min(gap, frames - 1) for gap in (3, 2, 1)]

        def misfit(velocity: Tensor) -> Tensor:
            back = (velocity * gaps.view(-1, 1, 1, 1)).flatten(0, 1)[:, None]
            return warp(earlier.flatten(0, 1), back, "bicubic").view_as(earlier) - last

        details = torch.cat([last, *(blur(last, factor) for factor in (1, 2, 6))], 1).diff(dim=1)
        # Flow is only known where there is texture. Its broad mean is the camera's motion, and
        # weighing it by speed lets a moving object claim the ground that it is about to cover.
        texture = (details[:, :1].square() + FAINT / 10).sqrt()
        camera = weighted_blur(velocity.mean(1, keepdim=True), texture, 10)
        haste = square(latest) * blur(texture, 2) + 1e-6
        leading = weighted_blur(latest, haste, 4)
        motions = pool(torch.cat([velocity[:, recent[:2]], camera, leading], 1) - latest)

        own, steady, unmoved = misfit(velocity), misfit(latest), earlier - last
        misfits = torch.cat([own, unmoved, steady, misfit(camera)], 2)
        flowed = warp(last[:, 0], offsets)
        shown = [
            squash(pool(past)),
            *_show_misfits(misfits),
            *_show_motion(pool(velocity), motions),
            *show_difference(flowed - last),
            show_size(pool(details.square()), FAINT),
        ]
        pushed = None
        if splatting:
            pushed = Arrivals.measure(
                past[:, -2:], velocity[:, recent], texture, own[:, -1:], offsets, flowed
            )
            shown.append(pushed.features)
        change = (blur(unmoved.square().mean(1, keepdim=True), 4) + 1e-12).sqrt()
        return cls(
            features=torch.cat([_over_slots(part, frames) for part in shown], 2),
            last=last,
            offsets=offsets,
            motions=motions,
            layers=torch.cat([details, own[:, recent]], 1)[:, :, 0],
            unmoved=torch.cat([unmoved[:, :1], unmoved[:, -1:], change], 2),
            flowed=flowed,
            surprise=steady.square().sum(1, keepdim=True).mean((2, 3, 4), keepdim=True) / frames,
            arrivals=pushed,
        )

    def forecast(self, answer: Tensor) -> Tensor:
        """Follow the network's answer for each step to a frame of one channel."""
        answer, on_arrivals = answer[:, :, :_CHANNELS], answer[:, :, _CHANNELS:]
        shift, gain, blend, gates = answer.contiguous().split([2, 1, 4, 13], 2)
        flow = pool(self.offsets)
        motions = warp(self.motions.flatten(1, 2), flow / 2).unflatten(2, (-1, 2))
        if self.arrivals:
            shift = shift + self.arrivals.shift(on_arrivals)
        correction = flow * gain + leads(answer) * (shift + (blend[:, :, :, None] * motions).sum(2))
        offsets = self.offsets + resize(correction, self.last)
        doubt, carry, hold, add = resize(gates, self.last).split([3, 6, 1, 3], 2)

        # Where the motion is in doubt, the least wrong forecast is a blend of several.
        frame = self.last[:, 0]
        sharp = warp(frame, offsets, "bicubic")
        others = torch.cat([warp(frame, 0.6 * offsets), warp(frame, 1.4 * offsets), self.flowed], 2)
        moved = sharp + dot(doubt, others - sharp) + dot(carry, warp(self.layers, offsets))
        if self.arrivals:
            moved = moved + self.arrivals.blend(on_arrivals, self.last, sharp)
        change = (moved - self.last) * (1 - hold) + dot(add, self.unmoved)
        # A clip in which nothing changes stays exactly as it is.
        alive = self.unmoved[:, :, -1:].amax((1, 2, 3, 4), keepdim=True) * 1e3 - 0.01
        return self.last + alive.clamp(0, 1) * change


def _show_misfits(misfits: Tensor) -> list[Tensor]:
    """Whether a misfit recurs from frame to frame tells lasting change from noise."""
    pair = misfits[:, :, :2]
    energy, product = (blur(pool(x), 1) for x in (pair.square(), pair * pair[:, -1:]))
    correlation = product * (energy * energy[:, -1:] + FAINT**2 / 100).rsqrt()
    camera = show_size(pool(misfits[:, :, 3:].square()), FAINT)
    return [*show_difference(misfits[:, :, :3]), camera, correlation]


def _show_motion(velocity: Tensor, motions: Tensor) -> list[Tensor]:
    """Sizes and angles are given outright, since a small network is slow to learn products."""
    latest = velocity[:, -1:]
    along = 2 * dot(motions, latest) / (square(motions) + square(latest) + SLOW)
    sizes = (show_size(square(vectors), SLOW) for vectors in (velocity, motions))
    return [squash(velocity), squash(motions), *sizes, along]


def _over_slots(x: Tensor, slots: int) -> Tensor:
    """Spread a series of any length evenly over the network's time slots."""
    length = x.shape[1]
    return x[:, [round(slot * (length - 1) / (slots - 1)) for slot in range(slots)]]
