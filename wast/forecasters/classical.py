"""Forecasters that need no training: the bar that a network has to clear."""

from collections.abc import Callable

import torch
from torch import Tensor

from wast.errors import InputError
from wast.forecasters.base import Forecaster
from wast.forecasters.flow import backward_flows, trajectories, warp
from wast.forecasters.gaps import standardise


class Persistence(Forecaster):
    """The last frame, held."""

    name, in_frames = "persistence", 1

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        return past.expand(-1, steps, -1, -1, -1)


class Linear(Forecaster):
    """Each pixel keeps changing as it did between the last two frames."""

    name, in_frames = "linear", 2

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        lead = torch.arange(1, steps + 1, device=past.device).view(-1, 1, 1, 1)
        return past[:, 1:] + lead * past.diff(dim=1)


class OpticalFlow(Forecaster):
    """The last frame, carried along the motion between the last two."""

    name, in_frames = "optical-flow", 2

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        scaled, mean, spread = standardise(past)
        offsets = trajectories(backward_flows(scaled)[:, 0], steps)
        present = ~past[:, -1].isnan()
        if present.all():
            return mean + spread * warp(scaled[:, -1], offsets)
        # Only real values travel. A pixel whose source is missing keeps its own.
        moved, share = warp(torch.cat([scaled[:, -1], present], 1), offsets).chunk(2, dim=2)
        return (mean + spread * moved / share).where(share > 0.5, past[:, -1:])


class Seasonal(Forecaster):
    """The frame one `period` earlier, such as the same hour yesterday."""

    name = "seasonal"

    def __init__(self, period: int | None = None) -> None:
        if period is None or period < 1:
            raise InputError("The seasonal forecaster needs a period in frames, such as period=24.")
        self.in_frames = period

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        return past[:, torch.arange(steps) % self.in_frames]


class Mean(Forecaster):
    """The mean of the last `in_frames` frames, held."""

    name = "mean"

    def __init__(self, in_frames: int = 4) -> None:
        if in_frames < 1:
            raise InputError(f"The mean needs at least 1 past frame, not {in_frames}.")
        self.in_frames = in_frames

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        return past.mean(1, keepdim=True).expand(-1, steps, -1, -1, -1)


CLASSICAL: dict[str, Callable[..., Forecaster]] = {
    kind.name: kind for kind in (Persistence, Linear, OpticalFlow, Seasonal, Mean)
}
