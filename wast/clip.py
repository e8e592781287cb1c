"""Frames and what they mean."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wast.errors import InputError


@dataclass(frozen=True, eq=False)
class Coordinate:
    """The positions along one axis of a frame, such as latitudes."""

    name: str
    values: np.ndarray
    units: str | None = None


@dataclass(frozen=True, eq=False)
class Clip:
    """A sequence of frames.

    `frames` is float32 `[time, channel, height, width]`: pictures as RGB or grey in 0..1, fields
    in their own units, NaN where missing.
    """

    frames: np.ndarray
    picture: bool = False
    name: str = ""
    variable: str | None = None
    units: str | None = None
    channels: tuple[str, ...] | None = None
    times: np.ndarray | None = None
    y: Coordinate | None = None
    x: Coordinate | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", np.asarray(self.frames, dtype=np.float32))
        if self.frames.ndim != 4:
            raise InputError(
                f"Frames must be [time, channel, height, width], but have shape {self.frames.shape}."
            )

    @classmethod
    def of(cls, past: "Clip | np.ndarray") -> "Clip":
        """Take a clip as it is, or wrap a `tcyx` array; uint8 is a picture, scaled to 0..1."""
        if isinstance(past, Clip):
            return past
        array = np.asarray(past)
        return cls(array / 255, picture=True) if array.dtype == np.uint8 else cls(array)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice) -> Self:
        times = None if self.times is None else self.times[span]
        return replace(self, frames=self.frames[span], times=times)

    def continued(self, frames: np.ndarray) -> Self:
        """Wrap the `frames` that follow this clip: the same meaning, with the time axis carried on."""
        times = None
        if self.times is not None and len(self.times) > 1:
            step = self.times[-1] - self.times[-2]
            times = self.times[-1] + step * np.arange(1, len(frames) + 1)
        return replace(self, frames=frames, times=times)
