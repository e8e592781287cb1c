"""What every forecaster offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import filter as matching

import numpy as np
import torch
from torch import Tensor, nn

from wast import limits
from wast.clip import Clip
from wast.errors import InputError
from wast.forecasters.card import Card
from wast.forecasters.gaps import fill_gaps
from wast.probes import Edit, recording


class Trace(Mapping[str, Tensor]):
    """The tensors recorded during one forward pass, by name, and the `forecast` that it made."""

    def __init__(self, tensors: Mapping[str, Tensor], forecast: Clip) -> None:
        self._tensors = tensors
        self.forecast = forecast

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)


class Forecaster(ABC):
    """Forecasts `out_frames` frames from the last `in_frames`, and more by rolling forward."""

    name: str
    in_frames: int
    out_frames: int = 1
    network: nn.Module | None = None
    card: Card | None = None

    @abstractmethod
    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        """Forecast from exactly `in_frames` frames, NaN only at pixels missing from all of them."""

    def misfit(self, clip: Clip) -> str | None:
        """Why this forecaster cannot take `clip`, in one sentence, or None if it can."""
        return self._misfit(clip.frames.shape)

    def _misfit(self, shape: Sequence[int]) -> str | None:
        if shape[0] < self.in_frames:
            return (
                f"{self.name} needs {self.in_frames} past frames but got {shape[0]}; "
                "use a longer clip or a model that needs fewer."
            )
        return None

    def forecast(self, past: Tensor, steps: int | None = None) -> Tensor:
        """Forecast a batch `[batch, time, channel, height, width]`, in the data's own units."""
        steps = self.out_frames if steps is None else steps
        limits.check_horizon(steps)
        size = 4 * steps * past[:, :1].numel()
        limits.check_decoded("The forecast", size, "ask for fewer steps or smaller frames")
        if reason := self._misfit(past.shape[1:]):
            raise InputError(reason)
        with torch.no_grad():
            recent = self._recent(past)
            forecast = self._extrapolate(recent, steps).to(past.device)
            return forecast.where(~recent[:, -1:].isnan(), torch.nan)

    def _recent(self, past: Tensor) -> Tensor:
        """The last `in_frames` frames, their gaps filled from any frame of `past`."""
        first = past.shape[1] - self.in_frames
        recent = past[:, first:].float()
        if recent.isfinite().all():
            return recent
        # Look further back only as far as some pixel's gap reaches.
        start, open_gaps = first, ~recent[:, 0].isfinite() & past.isfinite().any(1)
        while start > 0 and open_gaps.any():
            start -= 1
            open_gaps &= ~past[:, start].isfinite()
        return fill_gaps(past[:, start:].float())[:, first - start :]

    def predict(self, past: Clip | np.ndarray, steps: int | None = None) -> Clip:
        """Forecast `steps` frames after a clip or a `tcyx` array, at its size and in its units."""
        clip = Clip.of(past)
        forecast = self.forecast(as_batch(clip), steps)[0].contiguous()
        if forecast.isnan().all():
            raise InputError("Every value in the past frames is missing; choose frames with data.")
        return clip.continued(forecast.numpy())

    def inspect(
        self,
        past: Clip | np.ndarray,
        names: str | Sequence[str] = "*",
        edits: Mapping[str, Edit] | None = None,
        steps: int | None = None,
    ) -> Trace:
        """Forecast, recording the tensors that match `names` and changing those in `edits`.

        Both take shell-style patterns. An edit is a function from a tensor to its replacement.
        """
        with recording(names, edits) as record:
            forecast = self.predict(past, steps)
        for pattern in edits or {}:
            if not matching(record.offered, pattern):
                raise InputError(
                    f"{self.name} has no tensor {pattern!r} to edit; "
                    "list(model.inspect(past)) gives the names."
                )
        return Trace(record.tensors, forecast)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self.in_frames}→{self.out_frames} frames>"


def as_batch(clip: Clip) -> Tensor:
    """A clip's frames as a batch of one; torch takes neither read-only nor reversed arrays."""
    return torch.from_numpy(np.require(clip.frames, requirements=["C", "W"]))[None]
