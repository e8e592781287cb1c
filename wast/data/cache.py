"""Frames decoded once into a temporary file, so that shuffled windows cost no seeks in a video
and no memory."""

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from wast.data.dataset import crop_region
from wast.data.windows import ClipWindows, as_values
from wast.errors import InputError

if TYPE_CHECKING:
    from wast.io import Source

_LARGEST_FILE = 16 * 2**30
# A miss decodes a whole run of frames, which spreads the cost of seeking to a key frame.
_RUN_FRAMES = 256
_RUN_VALUES = 2**28
_PRELOAD_VALUES = 2**31
_WHOLE = (slice(None), slice(None))


@dataclass
class _Piece:
    """Consecutive frames of one type, and where they lie in the file."""

    start: int
    stop: int
    dtype: np.dtype
    offset: int


class FrameCache:
    """Keeps runs of a source's frames in a file that has no name, so even a killed process leaves
    nothing behind. Once that fills half the free disk, the rest is read from the source."""

    def __init__(self, source: "Source") -> None:
        self.source, self.lengths = source, source.lengths
        self.frame_values = math.prod(source.frame_shape)
        self.run_frames = int(np.clip(_RUN_VALUES // self.frame_values, 1, _RUN_FRAMES))
        self._open()

    def _open(self) -> None:
        self._process, self._lock = os.getpid(), Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = min(shutil.disk_usage(tempfile.gettempdir()).free // 2, _LARGEST_FILE)
        self._runs: dict[tuple[int, int], list[_Piece]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameCache, (self.source,)

    def read(self, clip: int, start: int, stop: int, region: tuple[slice, ...]) -> np.ndarray:
        """The `region` (rows, columns) of some frames, as float32."""
        if self._process != os.getpid():
            self._open()  # A forked worker must not append to its parent's file.
        rows, columns = region
        numbers = range(start // self.run_frames, math.ceil(stop / self.run_frames))
        with self._lock:
            runs = [self._run(clip, number) for number in numbers]
            blocks = self._mapped(chain(*runs), start, stop) if all(runs) else None
        parts = [
            as_values(block[..., rows, columns])
            for block in blocks or self._decoded(clip, start, stop)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _mapped(self, pieces: Iterable[_Piece], start: int, stop: int) -> list[np.ndarray]:
        """Map frames for one read alone, since pages that stay mapped count as memory in use."""
        blocks = []
        for piece in pieces:
            first, last = max(start, piece.start), min(stop, piece.stop)
            if first < last:
                skipped = (first - piece.start) * self.frame_values * piece.dtype.itemsize
                shape = (last - first, *self.source.frame_shape)
                mapped = np.memmap(self._file, piece.dtype, "r", piece.offset + skipped, shape)
                blocks.append(mapped.view(np.ndarray))
        return blocks

    def _run(self, clip: int, number: int) -> list[_Piece]:
        """The pieces of a run, which are decoded now if need be; none if there is no room."""
        if (clip, number) in self._runs:
            return self._runs[clip, number]
        start = number * self.run_frames
        stop = min(start + self.run_frames, self.lengths[clip])
        pieces: list[_Piece] = []
        if self._file.seek(0, os.SEEK_END) + 4 * (stop - start) * self.frame_values <= self._room:
            for block in self._decoded(clip, start, stop):
                if not pieces or pieces[-1].dtype != block.dtype:
                    self._file.write(bytes(-self._file.tell() % block.itemsize))
                    first = pieces[-1].stop if pieces else start
                    pieces.append(_Piece(first, first, block.dtype, self._file.tell()))
                self._file.write(np.ascontiguousarray(block).data)
                pieces[-1].stop += len(block)
            self._file.flush()
        self._runs[clip, number] = pieces
        return pieces

    def _decoded(self, clip: int, start: int, stop: int) -> Iterator[np.ndarray]:
        yield from self.source.blocks(start, stop - start, clip)
        if self.source.lengths != self.lengths:
            raise InputError(
                f"{self.source.clip_name(clip)} is damaged, and fewer of its frames decode than "
                "it lists; export it again, or leave it out."
            )


@dataclass(frozen=True)
class CachedFrames:
    """One clip of a cache, as `Frames`."""

    cache: FrameCache
    clip: int

    def __len__(self) -> int:
        return self.cache.lengths[self.clip]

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
            stop = span.start + len(span)
            for frame in range(span.start - span.start % cache.run_frames, stop, cache.run_frames):
                cache.read(clip, frame, frame + 1, (slice(1), slice(1)))
                budget -= min(cache.run_frames, stop - frame) * cache.frame_values
                if budget < 0:
                    return

    def _place(self, index: int) -> tuple[CachedFrames, int]:
        span, start = self.locate(index)
        frames = self.spans[span].frames
        assert isinstance(frames, CachedFrames)
        return frames, start
