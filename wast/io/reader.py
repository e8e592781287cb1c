"""What every format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wast import limits
from wast.clip import Clip
from wast.io.files import quote

Size = tuple[int, int]


@dataclass(frozen=True)
class Request:
    """How a file is to be understood."""

    variable: str | None = None
    axes: str | None = None
    among_others: bool = False
    """The file is one of several, and so may well be a single frame."""


class Reader(ABC):
    """The frames of a file or folder. It holds no open file, so it can be pickled and shared."""

    meaning: Clip
    """A clip of no frames, with the shape and the description of all of them."""
    lengths: tuple[int, ...]
    variables: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    still: bool = False
    """There is one frame and no time axis."""

    @abstractmethod
    def blocks(self, clip: int, start: int, stop: int, size: Size) -> Iterator[np.ndarray]:
        """Yield the frames a few at a time, each block `[time, channel, height, width]`.

        uint8 blocks are pictures in 0..255, and others hold final values. Frames will be scaled
        to `size`; a decoder that can do so more cheaply may do it itself.
        """

    def times(self, clip: int) -> np.ndarray | None:
        """The time of every frame of a clip, where the file says."""
        return None

    def clip_name(self, clip: int) -> str:
        name = self.meaning.name
        return name if len(self.lengths) == 1 else f"{name}, clip {clip}"

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        _, channels, height, width = self.meaning.frames.shape
        return channels, height, width

    def note(self, sentence: str) -> None:
        if sentence not in self.meaning.notes:
            self.meaning = replace(self.meaning, notes=(*self.meaning.notes, sentence))


def meaning_of(name: str, frame_shape: tuple[int, int, int], picture: bool, **fields: Any) -> Clip:
    """Describe frames of this shape, once the shape is known to be within the limits."""
    limits.check_frame(quote(name), *frame_shape)
    frames = np.empty((0, *frame_shape), np.float32)
    return Clip(frames, picture=picture, name=name, scale=255 if picture else 1, **fields)
