"""Where moving things will be, found by pushing each pixel forward along its motion.

Optical flow fetches a future pixel along the motion at that pixel now, so an object can never
enter ground that stands still, and its trail never clears. Pushing has neither fault. It also puts
what is known of an object where the network must decide about it: at its place in the future.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from wast.forecasters.flow import splat, warp
from wast.forecasters.maps import (
    FAINT,
    SLOW,
    UNIT,
    blur,
    dot,
    leads,
    pool,
    resize,
    show_size,
    square,
    squash,
    weighted_blur,
)

_MOTIONS, _FRAMES = 5, 3
CHANNELS = _MOTIONS + _FRAMES

# A pixel that nothing reaches is background: that is always there, with this weight.
_BACKGROUND = 1e-4


@dataclass(frozen=True)
class Arrivals:
    """What reaches each pixel of each future frame, at half resolution."""

    features: Tensor
    velocity: Tensor
    """Of what arrives, and of the background: `[clip, step, 2, 2, height, width]`."""
    motions: Tensor
    """Changes that the network may make to the velocity of optical flow."""

    @classmethod
    def measure(
        cls,
        frames: Tensor,
        velocities: Tensor,
        texture: Tensor,
        misfit: Tensor,
        offsets: Tensor,
        flowed: Tensor,
    ) -> "Arrivals":
        """From the last two `frames`, the `velocities` over three, two and one frames, and the
        `misfit` of the latest. `offsets` and `flowed` are the forecast of optical flow."""
        before, last = frames[:, 0], frames[:, 1:]
        lead = leads(offsets)
        velocities, misfit = pool(velocities), pool(misfit.square())
        latest = velocities[:, -1:]
        background = _background(latest, pool(texture))

        # Where two things meet, the one in front is that which moves, and whose motion explains
        # a change that the background's does not.
        unexplained = pool((warp(before, resize(background, last)) - last).square())
        evidence = (blur(unexplained, 1) + 3 * FAINT) * (blur(misfit, 1) + 10 * FAINT).rsqrt()
        weight = (square(latest - background) + 0.02).sqrt() * evidence + 1e-3

        slowing = (velocities[:, :2] - latest).flatten(1, 2)[:, None]
        own = torch.cat([slowing, pool(last), show_size(misfit, FAINT)], 2)
        sent = torch.cat([weight * torch.cat([latest, own], 2), weight, torch.ones_like(weight)], 2)
        sums, total, cover = splat(sent[:, 0], -lead * latest / 2).split([8, 1, 1], 2)
        total = total + _BACKGROUND
        arrived = (sums + _BACKGROUND * torch.cat([background, own], 2)) / total
        velocity, over_three, over_two, value, doubt = arrived.split([2, 2, 2, 1, 1], 2)

        flow, difference = pool(offsets) / lead, value - pool(flowed)
        motions = [velocity - flow, background - flow, velocity - background, over_three, over_two]
        shown = [
            squash(motions[0]),
            show_size(square(motions[0]), SLOW),
            (cover - 1).clamp(max=2),
            (total / weight).log() / 3,
            doubt,
            squash(difference / UNIT),
            show_size(difference.square(), FAINT),
        ]
        both = torch.stack([velocity, background.expand_as(velocity)], 2)
        return cls(torch.cat(shown, 2), both, torch.stack(motions, 2))

    def shift(self, answer: Tensor) -> Tensor:
        """The change of velocity that the network asks for."""
        return (answer[:, :, :_MOTIONS, None] * self.motions).sum(2)

    def blend(self, answer: Tensor, last: Tensor, forecast: Tensor) -> Tensor:
        """The change to `forecast` from blending in the `last` frame as moved by what arrives, by
        the background, and halfway between the two."""
        ways = resize(self.velocity.flatten(2, 3) * leads(answer), last).split(2, 2)
        frames = torch.cat([warp(last[:, 0], way) for way in (*ways, (ways[0] + ways[1]) / 2)], 2)
        return dot(resize(answer[:, :, _MOTIONS:], last), frames - forecast)


def _background(velocity: Tensor, texture: Tensor) -> Tensor:
    """A broad mean of the motion, taken again with less weight on whatever moves otherwise."""
    mean = weighted_blur(velocity, texture, 10)
    for tolerance, reach in (0.1, 10), (0.02, 6):
        weight = texture / (square(velocity - mean) + tolerance)
        mean = weighted_blur(velocity, weight, reach)
    return mean
