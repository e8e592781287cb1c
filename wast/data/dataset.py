"""What training and evaluation need from data: windows of frames, in three splits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wast.errors import InputError


def crop_region(shape: Sequence[int], rng: np.random.Generator, side: int) -> tuple[slice, ...]:
    """Slices that cut the last two axes of `shape`, at a random place, to at most `side` each."""
    corner = [rng.integers(max(size - side, 0) + 1) for size in shape[-2:]]
    return tuple(slice(start, start + side) for start in corner)


def random_crop(frames: np.ndarray, rng: np.random.Generator, side: int) -> np.ndarray:
    rows, columns = crop_region(frames.shape, rng, side)
    return frames[..., rows, columns]


class Windows(ABC):
    """One split. A window is float32 `[in_frames + out_frames, channel, height, width]`, in the
    data's own units and NaN where missing."""

    in_frames: int
    out_frames: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> np.ndarray:
        """The window as it is scored: the same every time."""

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        """The window as it is trained on; generators and augmentation draw from `rng`."""
        return self[index]

    def draw_crop(self, index: int, rng: np.random.Generator, side: int) -> np.ndarray:
        """`draw`, cut at a random place to at most `side` pixels each way."""
        return random_crop(self.draw(index, rng), rng, side)

    def preload(self) -> None:  # noqa: B027
        """Do now any slow work that would otherwise hold up the first batches."""

    def group(self, index: int) -> str | None:
        """The scene that a window is from, where scores are wanted scene by scene."""
        return None

    def with_history(self, frames: int) -> "Windows":
        """These windows with a longer past of `frames`, less those that have no such past."""
        raise InputError(f"This data has {self.in_frames} past frames a window, not {frames}.")


@dataclass(frozen=True)
class Dataset:
    """Three splits that share no frame, and what their values mean."""

    name: str
    train: Windows
    validation: Windows
    test: Windows
    frame_shape: tuple[int, int, int]
    """Channels, height and width."""
    picture: bool = False
    units: str | None = None
    period: int | None = None
    """Frames in a natural cycle, such as a day, for the seasonal baseline."""
    latitudes: np.ndarray | None = None
    description: str = ""
    channels: tuple[str, ...] | None = None
