"""An array in a file, known by its header and loaded a part at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any, BinaryIO

import numpy as np

from wast import limits
from wast.io.files import File, quote

Index = tuple[slice, ...]
"""One slice an axis, each with a start and a stop and no step."""

BLOCK_BYTES = 32 * 2**20
KEPT_BYTES = 256 * 2**20
"""A compressed array up to this size is unpacked once and kept, since it cannot be sought in."""
_WORTH_A_SEEK = 8192


@dataclass(frozen=True, eq=False)
class Stored:
    """An array of any container. `load` is picklable, and returns the values as stored."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[Index], np.ndarray]
    dimensions: tuple[str, ...] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    refusal: str | None = None
    """Why it may not be loaded, to follow the file's name in a sentence."""

    @classmethod
    def of(cls, name: str, values: np.ndarray, **fields: Any) -> "Stored":
        """An array that is already in memory."""
        return cls(name, values.shape, values.dtype, values.__getitem__, **fields)

    @classmethod
    def refused(cls, name: str, refusal: str) -> "Stored":
        return cls.of(name, np.empty(0), refusal=refusal)

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biuf" and not self.refusal

    def whole(self) -> np.ndarray:
        size = prod(self.shape) * max(8, self.dtype.itemsize)
        limits.check_decoded(quote(self.name), size, "save the file without it")
        return np.asarray(self.load(tuple(slice(0, size) for size in self.shape)))

    def transposed(self) -> "Stored":
        return replace(self, shape=self.shape[::-1], load=partial(_load_transposed, self.load))

    def at(self, axis: int, position: int) -> "Stored":
        """One entry of an axis, which stays as an axis of length one."""
        shape = (*self.shape[:axis], 1, *self.shape[axis + 1 :])
        return replace(self, shape=shape, load=partial(_load_at, self.load, axis, position))


def stacked(name: str, frames: list[Stored]) -> Stored:
    """Arrays of one shape, as one with a new first axis."""
    first = frames[0]
    dtype = np.result_type(*{frame.dtype for frame in frames})
    load = partial(_load_stacked, [frame.load for frame in frames], dtype)
    return Stored(name, (len(frames), *first.shape), dtype, load, attributes=first.attributes)


def _load_stacked(loads: list[Callable], dtype: np.dtype, index: Index) -> np.ndarray:
    return np.stack([load(index[1:]) for load in loads[index[0]]], dtype=dtype)


def _load_transposed(load: Callable, index: Index) -> np.ndarray:
    return load(index[::-1]).T


def _load_at(load: Callable, axis: int, position: int, index: Index) -> np.ndarray:
    return load((*index[:axis], slice(position, position + 1), *index[axis + 1 :]))


def plain(value: Any) -> Any:
    """An attribute as text, a number or an array, whichever way its library spells it."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    return value.decode(errors="replace").strip("\0") if isinstance(value, bytes) else value


@dataclass
class RawBytes:
    """Loads parts of an array that lies in a file in C order.

    Plain reads, not a memory map: with time as the last axis, a map would bring the whole file
    into the process.
    """

    file: File
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    keep: bool = False
    _kept: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": None}

    def __call__(self, index: Index) -> np.ndarray:
        if not self.keep or prod(self.shape) * self.dtype.itemsize > KEPT_BYTES:
            return self._read(index)
        if self._kept is None:
            self._kept = self._read(tuple(slice(0, size) for size in self.shape))
        return self._kept[index]

    def _read(self, index: Index) -> np.ndarray:
        values = np.empty([span.stop - span.start for span in index] or [1], self.dtype)
        with self.file.open() as stream:
            if values.size:
                _fill(values, stream, self.offset, self.shape or (1,), index or (slice(0, 1),))
        return values if index else values.reshape(())


def _fill(
    target: np.ndarray, stream: BinaryIO, offset: int, shape: tuple[int, ...], index: Index
) -> None:
    """Read rows in runs where little of each is unwanted, and seek within them otherwise."""
    row_bytes = prod(shape[1:]) * target.itemsize
    offset += index[0].start * row_bytes
    if row_bytes - target[:1].nbytes > _WORTH_A_SEEK:
        if target.shape[2:] != shape[2:]:
            for row, part in enumerate(target):
                _fill(part, stream, offset + row * row_bytes, shape[1:], index[1:])
            return
        # One stretch of each row. With time last there is a row for every pixel, so keep it lean.
        offset += index[1].start * (row_bytes // shape[1])
        for row, part in enumerate(target.reshape(len(target), -1).view(np.uint8)):
            stream.seek(offset + row * row_bytes)
            if stream.readinto(part) != len(part):  # type: ignore[attr-defined]
                raise EOFError
        return
    stream.seek(offset)
    run = max(1, BLOCK_BYTES // 4 // row_bytes)
    for row in range(0, len(target), run):
        part = target[row : row + run]
        rows = np.frombuffer(stream.read(len(part) * row_bytes), target.dtype)
        part[...] = rows.reshape(len(part), *shape[1:])[(slice(None), *index[1:])]
