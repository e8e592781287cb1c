"""Frames decoded once into a temporary file, so that shuffled windows cost no seeks in a video
and no memory."""

import math
import os
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from wast.data.dataset import crop_region
from wast.data.windows import ClipWindows, as_values

if TYPE_CHECKING:
    from wast.io import Source

_LARGEST_FILE = 16 * 2**30
_PIECE_VALUES = 2**20
# A miss decodes this many frames in a row, which spreads the cost of seeking to a key frame.
_RUN_FRAMES = 64
_PRELOAD_VALUES = 2**31
_WHOLE = (slice(None), slice(None))


class FrameCache:
    """Keeps pieces of a source's clips in a file that has no name, so even a killed process leaves
    nothing behind. Once that fills half the free disk, the rest is read from the source."""

    def __init__(self, source: "Source") -> None:
        self.source = source
        self.piece_frames = int(np.clip(_PIECE_VALUES // math.prod(source.frame_shape), 1, 256))
        self._open()

    def _open(self) -> None:
        self._process, self._lock = os.getpid(), Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = min(shutil.disk_usage(tempfile.gettempdir()).free // 2, _LARGEST_FILE)
        self._pieces: dict[tuple[int, int], tuple[int, np.dtype, tuple[int, ...]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameCache, (self.source,)

    def read(self, clip: int, start: int, stop: int, region: tuple[slice, ...]) -> np.ndarray:
        """The `region` (rows, columns) of some frames, as float32."""
        if self._process != os.getpid():
            self._open()  # A forked worker must not append to its parent's file.
        rows, columns = region
        size, parts = self.piece_frames, []
        numbers = range(start // size, math.ceil(stop / size))
        with self._lock:
            if not all(self._holds(clip, number) for number in numbers):
                return self.source.read(start, stop - start, clip=clip).frames[..., rows, columns]
            for number in numbers:
                offset, dtype, shape = self._pieces[clip, number]
                # Mapped for this read alone, since pages that stay mapped count as memory in use.
                piece = np.memmap(self._file, dtype, "r", offset, shape).view(np.ndarray)
                frames = slice(max(start - number * size, 0), stop - number * size)
                parts.append(as_values(piece[frames, :, rows, columns]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _holds(self, clip: int, number: int) -> bool:
        """Whether a piece is in the file, after an attempt to put it and its neighbours there."""
        if (clip, number) not in self._pieces:
            run = max(_RUN_FRAMES // self.piece_frames, 1)
            first = number - number % run
            pieces = math.ceil(self.source.lengths[clip] / self.piece_frames)
            for each in range(first, min(first + run, pieces)):
                if self._room > 0 and (clip, each) not in self._pieces:
                    self._store(clip, each)
        return (clip, number) in self._pieces

    def _store(self, clip: int, number: int) -> None:
        start = number * self.piece_frames
        count = min(self.piece_frames, self.source.lengths[clip] - start)
        frames = np.ascontiguousarray(self.source.read(start, count, clip=clip).frames)
        if self.source.picture:
            with np.errstate(invalid="ignore"):
                levels = np.rint(frames * 255).astype(np.uint8)
            if np.array_equal(as_values(levels), frames):
                frames = levels
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(frames.data)
        self._file.write(bytes(-frames.nbytes % 4))  # Keeps the next float32 piece aligned.
        self._file.flush()
        self._room -= frames.nbytes
        self._pieces[clip, number] = offset, frames.dtype, frames.shape


@dataclass(frozen=True)
class CachedFrames:
    """One clip of a cache, as `Frames`."""

    cache: FrameCache
    clip: int

    def __len__(self) -> int:
        return self.cache.source.lengths[self.clip]

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        return self.cache.read(self.clip, start, stop, _WHOLE)


class CachedWindows(ClipWindows):
    """Windows over spans of `CachedFrames`, which read no more of a frame than its crop."""

    def __getitem__(self, index: int) -> np.ndarray:
        frames, start = self._place(index)
        return frames[start : start + self.in_frames + self.out_frames]

    def draw_crop(self, index: int, rng: np.random.Generator, side: int) -> np.ndarray:
        frames, start = self._place(index)
        region = crop_region(frames.cache.source.frame_shape, rng, side)
        stop = start + self.in_frames + self.out_frames
        return frames.cache.read(frames.clip, start, stop, region)

    def preload(self) -> None:
        budget = _PRELOAD_VALUES
        for span in self.spans:
            assert isinstance(span.frames, CachedFrames)
            cache, clip = span.frames.cache, span.frames.clip
            for frame in range(span.start, span.start + len(span), cache.piece_frames):
                cache.read(clip, frame, frame + 1, (slice(1), slice(1)))
                budget -= min(cache.piece_frames, len(span)) * math.prod(cache.source.frame_shape)
                if budget < 0:
                    return

    def _place(self, index: int) -> tuple[CachedFrames, int]:
        span, start = self.locate(index)
        frames = self.spans[span].frames
        assert isinstance(frames, CachedFrames)
        return frames, start
