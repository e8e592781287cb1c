"""Sliding windows over clips that lie in memory or on disk."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from wast.data.dataset import Windows, random_crop

if TYPE_CHECKING:
    from wast.io import Source


class Frames(Protocol):
    """Anything whose slices are `[time, channel, height, width]` arrays; uint8 is a picture."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class SourceFrames:
    """One clip of a `Source`, read from disk slice by slice."""

    source: "Source"
    clip: int = 0

    def __len__(self) -> int:
        return self.source.lengths[self.clip]

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        return self.source.read(start, stop - start, clip=self.clip).frames


@dataclass(frozen=True, eq=False)
class Span:
    """The part of a clip that belongs to a split."""

    frames: Frames
    start: int = 0
    stop: int | None = None
    group: str | None = None
    """The scene that it belongs to; see `Windows.group`."""
    earliest: int = 0
    """The first frame that a longer history may reach back to."""

    def __len__(self) -> int:
        return len(range(len(self.frames))[self.start : self.stop])


class ClipWindows(Windows):
    """Every `stride`-th run of consecutive frames that lies inside one of `spans`.

    A span is a `Span`, a whole clip (see `Frames`), or a `Source`, which stands for all its clips.
    `history` puts that many more frames before each window. They may precede the span, since a
    forecaster may know the whole past; windows too near the start of their clip are left out.
    """

    def __init__(
        self,
        spans: "Iterable[Span | Frames | Source]",
        in_frames: int,
        out_frames: int,
        stride: int = 1,
        history: int = 0,
    ) -> None:
        self.spans = [span for item in spans for span in _as_spans(item)]
        self.in_frames, self.out_frames = in_frames + history, out_frames
        self.stride, self.history = stride, history
        self._starts = []
        for span in self.spans:
            last = span.start + len(span) - in_frames - out_frames
            starts = range(span.start - history, last - history + 1, stride)
            self._starts.append(starts[len(range(starts.start, span.earliest, stride)) :])
        self._offsets = np.cumsum([0, *map(len, self._starts)])

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def locate(self, index: int) -> tuple[int, int]:
        """Which span holds a window, and the frame of its clip at which the window starts."""
        index = range(len(self))[index]
        span = int(self._offsets.searchsorted(index, side="right")) - 1
        return span, self._starts[span][index - self._offsets[span]]

    def __getitem__(self, index: int) -> np.ndarray:
        return as_values(self._stored(index))

    def draw_crop(self, index: int, rng: np.random.Generator, side: int) -> np.ndarray:
        if type(self).draw is not Windows.draw or type(self).__getitem__ is not _PLAIN_WINDOW:
            return super().draw_crop(index, rng, side)
        # Cropping first spares converting, or paging in, the rest of a large frame.
        return as_values(random_crop(self._stored(index), rng, side))

    def group(self, index: int) -> str | None:
        return self.spans[self.locate(index)[0]].group

    def with_history(self, frames: int) -> "ClipWindows":
        own = self.in_frames - self.history
        longer = copy.copy(self)  # A subclass keeps its ways.
        ClipWindows.__init__(longer, self.spans, own, self.out_frames, self.stride, frames - own)
        return longer

    def _stored(self, index: int) -> np.ndarray:
        span, start = self.locate(index)
        return self.spans[span].frames[start : start + self.in_frames + self.out_frames]


_PLAIN_WINDOW = ClipWindows.__getitem__


def as_values(frames: np.ndarray) -> np.ndarray:
    """A float32 copy of stored frames, with uint8 scaled to 0..1."""
    if frames.dtype == np.uint8:
        return np.divide(frames, 255, dtype=np.float32)
    return np.array(frames, dtype=np.float32)


def _as_spans(item: "Span | Frames | Source") -> list[Span]:
    if isinstance(item, Span):
        return [item]
    if hasattr(item, "lengths"):
        return [Span(SourceFrames(item, clip)) for clip in range(len(item.lengths))]  # type: ignore[arg-type]
    return [Span(item)]
