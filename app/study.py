"""The forecasts under study, with the channel and pixel that the visitor is looking at."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from wast import analysis as an
from wast.timeline import format_time

from .memo import Memo
from .reels import Reel
from .viewer.charts import PALETTE
from .viewer.scene import Timeline
from .visits import Visit

Value = TypeVar("Value")
_GREEN = 1


@dataclass(frozen=True)
class Study:
    """What every view starts from."""

    visit: Visit
    reel: Reel
    now: int
    """The first forecast frame, counted along the whole sequence."""
    comparison: an.Comparison
    suitability: dict[str, an.Suitability]
    channel: int | None
    """None shows a colour picture in colour."""
    pixel: tuple[int, int]
    results: Memo
    """Analyses of `comparison`, which live as long as it does."""

    @property
    def title(self) -> str:
        return self.reel.entry.title

    @property
    def label(self) -> str:
        """The model under study; the others are compared with it."""
        return next(iter(self.comparison.forecasts))

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.comparison.forecasts, PALETTE, strict=False))

    @property
    def units(self) -> str:
        return self.comparison.history.units or ""

    @property
    def one_channel(self) -> int:
        """For analyses that need a single channel; green is the nearest to brightness."""
        return _GREEN if self.channel is None else self.channel

    @property
    def colour_note(self) -> str:
        return " Shown as the mean of the three colours." if self.channel is None else ""

    @property
    def channel_note(self) -> str:
        card = self.comparison.model().card
        alone = self.channel is None and card and card.channels is None
        return " This model takes one colour at a time; this is green." if alone else ""

    def once(self, key: Hashable, analyse: Callable[[], Value]) -> Value:
        return self.results.get(key, analyse)

    def internals(self) -> an.Internals:
        model, history = self.comparison.model(), self.comparison.history
        key = ("internals", self.one_channel)
        return self.once(key, lambda: an.look_inside(model, history, self.one_channel))

    def shown(self, frames: np.ndarray) -> np.ndarray:
        """The chosen channel of `tcyx` frames, or all three colours."""
        return frames if self.channel is None else frames[:, self.channel : self.channel + 1]

    def plane(self, frames: np.ndarray) -> np.ndarray:
        """As `shown`, but always one channel, for a colour map."""
        return self.shown(frames).mean(1, keepdims=True)

    def backdrop(self) -> np.ndarray:
        """The last past frame in 0..1, to lie under a map."""
        frame = self.plane(self.comparison.past.frames[-1:])
        low, high = (end.reduce(frame, axis=None) for end in (np.fmin, np.fmax))
        return (frame - low) / (high - low or 1)

    def timeline(self, first: int | None = None, last: int | None = None) -> Timeline:
        return self.timeline_of(self.comparison, self.now, first, last)

    def timeline_of(
        self, comparison: an.Comparison, now: int, first: int | None = None, last: int | None = None
    ) -> Timeline:
        """The times from `first` to `last`, by default all of the past and the forecast."""
        past, forecast = comparison.past, comparison.forecast()
        first = 1 - len(past) if first is None else first
        last = comparison.steps if last is None else last

        def stamp(time: int) -> str:
            clip, index = (past, time - 1) if time <= 0 else (forecast, time - 1)
            if clip.times is None or clip.picture:
                return f"frame {now + time - 1}"
            return format_time(clip.times[index], clip.time_units)

        stamps = [stamp(time) for time in range(first, last + 1)]
        return Timeline(first, last, stamps, next(iter(comparison.fed_back.values())))

    def geometry(self) -> dict[str, Any]:
        """What the browser needs to place a pixel of the working frame."""
        clip = self.comparison.history
        axes = {
            name: axis and {"name": axis.name, "values": axis.values}
            for name, axis in (("y", clip.y), ("x", clip.x))
            if axis is None or axis.values.dtype.kind in "iuf"
        }
        height, width = clip.frames.shape[2:]
        return axes | {"height": height, "width": width, "flip": clip.south_up, "pixel": self.pixel}
