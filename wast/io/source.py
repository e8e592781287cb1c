"""Opening a sequence, and reading windows of it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from wast import limits, timeline
from wast.clip import Clip
from wast.errors import InputError
from wast.io.files import LengthChangedError, quote, reading
from wast.io.folders import open_paths
from wast.io.reader import Reader, Request
from wast.io.scaling import fitted, resize, resize_meaning

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Source:
    """The clips of a file or folder, read a window at a time.

    It holds no open file: it can be pickled, and read from several threads or processes.
    """

    def __init__(self, reader: Reader, max_side: int | None = None) -> None:
        if max_side is not None and max_side < 1:
            raise InputError(f"max_side must be at least 1, not {max_side}.")
        self._reader = reader
        self._size = fitted(*reader.frame_shape[1:], max_side)
        self._scaled = resize_meaning(reader.meaning, self._size)

    @property
    def name(self) -> str:
        return self._scaled.name

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that frames are read from."""
        return self._reader.files

    @property
    def lengths(self) -> tuple[int, ...]:
        """The number of frames in each clip."""
        return self._reader.lengths

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """Channels, height and width as read, after `max_side`."""
        return self._reader.frame_shape[0], *self._size

    @property
    def stored_shape(self) -> tuple[int, int, int]:
        """Channels, height and width in the file."""
        return self._reader.frame_shape

    @property
    def variables(self) -> tuple[str, ...]:
        """Everything in the file that `variable` could name."""
        return self._reader.variables

    @property
    def picture(self) -> bool:
        return self._scaled.picture

    @property
    def meaning(self) -> Clip:
        """A clip of no frames that carries the variable, units, coordinates, axes and notes."""
        # Readers add notes as they decode.
        notes = dict.fromkeys((*self._reader.meaning.notes, *self._scaled.notes))
        return replace(self._scaled, notes=tuple(notes))

    def times(self, clip: int = 0) -> np.ndarray | None:
        """The time of every frame of a clip, where the file says."""
        return self._reader.times(self._clip_index(clip))

    def clip_name(self, clip: int = 0) -> str:
        """What to call a clip: in a folder of sequences, its file or subfolder."""
        return self._reader.clip_name(self._clip_index(clip))

    def scaled(self, max_side: int | None) -> "Source":
        """The same source with another `max_side`, without opening it again."""
        return Source(self._reader, max_side)

    def read(self, start: int = 0, count: int | None = None, clip: int = 0) -> Clip:
        """Decode up to `count` frames from `start`, which counts from the end if negative."""
        clip = self._clip_index(clip)
        with reading(self.name):
            while True:
                first, stop = self._window(start, count, self.lengths[clip])
                try:
                    frames = self._decode(clip, first, stop)
                    break
                except LengthChangedError:  # At most once for each video.
                    continue
        window = replace(self.meaning, frames=frames, name=self.clip_name(clip))
        if (times := self.times(clip)) is None:
            return window
        earlier = times[max(0, first - timeline.RECENT) : first]
        return replace(window, times=times[first:stop].copy(), earlier_times=earlier)

    def blocks(
        self, start: int = 0, count: int | None = None, clip: int = 0
    ) -> Iterator[np.ndarray]:
        """Decode a window of any length in one pass and in little memory.

        Yields `[time, channel, height, width]` a few frames at a time: uint8 in 0..255 for 8-bit
        pictures, and float32 otherwise. A damaged video yields fewer frames than `lengths` said.
        """
        clip = self._clip_index(clip)
        first, stop = self._window(start, count, self.lengths[clip])
        with reading(self.name):
            while first < min(stop, self.lengths[clip]):
                with suppress(LengthChangedError):
                    for block in self._blocks(clip, first, min(stop, self.lengths[clip])):
                        first += len(block)
                        yield block

    def describe(self) -> str:
        """Say in plain text what is known without decoding; `Clip.describe` adds the values."""
        shortest, longest = min(self.lengths), max(self.lengths)
        extent = f"{shortest} frames" if shortest == longest else f"{shortest} to {longest} frames"
        times, meaning = self.times(), self.meaning
        if len(self.lengths) > 1:
            extent, times = f"{len(self.lengths)} clips, each {extent}", None
        uneven = None if times is None else timeline.unevenness(times, meaning.time_units)
        return " ".join(filter(None, [meaning.outline(extent, times), *meaning.notes, uneven]))

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    def _clip_index(self, clip: int) -> int:
        if not -(clips := len(self.lengths)) <= clip < clips:
            raise InputError(f"{quote(self.name)} has clips 0 to {clips - 1}, and no clip {clip}.")
        return int(clip) % clips

    def _window(self, start: int, count: int | None, length: int) -> tuple[int, int]:
        if count is not None and count < 1:
            raise InputError(f"The count of frames must be at least 1, not {count}.")
        if start >= length:
            raise InputError(
                f"{quote(self.name)} has frames 0 to {length - 1}, so none starts at {start}."
            )
        first = int(start) if start >= 0 else max(0, length + int(start))
        return first, length if count is None else min(length, first + int(count))

    def _decode(self, clip: int, start: int, stop: int) -> np.ndarray:
        channels, height, width = self.frame_shape
        limits.check_decoded(
            f"{stop - start:,} frames of {quote(self.name)} at {height} × {width}",
            4 * (stop - start) * channels * height * width,
            "read fewer with count, or scale them down with max_side",
        )
        frames = np.empty((stop - start, channels, height, width), np.float32)
        done = 0
        for block in self._blocks(clip, start, stop):
            target = frames[done : done + len(block)]
            target[...] = block
            if block.dtype == np.uint8:
                target /= 255
            done += len(block)
        return frames

    def _blocks(self, clip: int, start: int, stop: int) -> Iterator[np.ndarray]:
        for stored in self._reader.blocks(clip, start, stop, self._size):
            start += len(stored)
            with np.errstate(over="ignore"):
                block = (
                    stored if stored.dtype == np.uint8 else stored.astype(np.float32, copy=False)
                )
            if stored.dtype.kind == "f" and (infinite := np.isinf(block)).any():
                block = np.where(infinite, np.float32(np.nan), block)
            yield resize(block, self._size)
        if start != stop:
            raise EOFError


def open_source(
    path: Paths, variable: str | None = None, axes: str | None = None, max_side: int | None = None
) -> Source:
    """Open a file, a folder, a ZIP or a list of files, decoding as little as the format allows.

    `variable` picks among a file's arrays: `"u"`, `"u,v"` as channels, or `"u[level=850]"`.
    `axes` orders an array's axes over n, t, c, y and x. `max_side` scales frames down.
    """
    names = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not names or not all(names):
        raise InputError("No file was given; name a file or a folder of frames.")
    if any("://" in str(name) for name in names):
        raise InputError("Addresses are not opened; download the file and name the copy.")
    request = Request(variable or None, (axes or "").strip().lower() or None)
    reader = open_paths([Path(name).expanduser() for name in names], request)
    if reader.still:
        raise InputError(
            f"{quote(reader.meaning.name)} holds one still picture or field, not a sequence; "
            "use a file with several frames, or a folder or ZIP with one file a frame."
        )
    return Source(reader, max_side)


def read_clip(
    path: Paths,
    variable: str | None = None,
    axes: str | None = None,
    start: int = 0,
    count: int | None = None,
    max_side: int | None = None,
    clip: int = 0,
) -> Clip:
    """Read up to `count` frames from `start`; see `open_source` and `Source.read`."""
    return open_source(path, variable, axes, max_side).read(start, count, clip)
