"""More training windows from one short record, by blending times that are alike in its cycles."""

from functools import cached_property

import cv2
import numpy as np

from wast.data.windows import ClipWindows


class _Cyclic(ClipWindows):
    """Windows that are read as they are, and drawn varied."""

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.array([self.locate(index)[1] for index in range(len(self))])

    def _lags(self, index: int) -> np.ndarray:
        """How many frames after this window each one starts."""
        return self._firsts - self._firsts[index]


class BlendedWeather(_Cyclic):
    """The usual six-hourly field for the season and hour, plus a departure from it that is one
    day's in some regions and another's elsewhere. Weather is local, so this could have happened."""

    day = 4

    def preload(self) -> None:
        self._usual  # noqa: B018

    @cached_property
    def _usual(self) -> np.ndarray:
        alike = np.stack([self._alike(index) for index in range(len(self))])
        shares = np.divide(alike, alike.sum(1, keepdims=True), dtype=np.float32)
        return np.tensordot(shares, np.stack([self[index] for index in range(len(self))]), 1)

    def _alike(self, index: int) -> np.ndarray:
        """Which windows start at the same hour, within a month of the same date."""
        year = 365 * self.day
        apart = np.abs((self._lags(index) + year // 2) % year - year // 2)
        return (apart <= 30 * self.day) & (apart % self.day == 0)

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        other = rng.choice(np.flatnonzero(self._alike(index)))
        own, borrowed = (self[i] - self._usual[i] for i in (index, other))
        size = own.shape[2:]
        # A sine and a cosine keep the departure's variance, which a plain mean would halve.
        angle = (1.4 * _smooth_noise((2, 5), size, rng)).clip(-1.6, 1.6)
        departure = np.cos(angle) * own + np.abs(np.sin(angle)) * borrowed
        if rng.random() < 0.5:
            wider = np.pad(departure, [(0, 0), (0, 0), (1, 1), (3, 3)], "reflect")
            top, left = rng.integers([3, 7])
            departure = wider[..., top : top + size[0], left : left + size[1]]
        window = self._usual[index] + departure * np.exp(0.2 * _smooth_noise((2, 3), size, rng))
        past = window[: self.in_frames]
        past += 0.5 * rng.standard_normal(past.shape, np.float32)
        return window


class BlendedCounts(_Cyclic):
    """Half-hourly counts moved towards or away from those of the same time in another week, with
    fresh counting noise in the past, and now and then a gap in which nothing was counted."""

    week = 7 * 48

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        window = self[index]
        other = self[rng.choice(np.flatnonzero(self._lags(index) % self.week == 0))]

        def spread(scale: float) -> np.ndarray:
            return scale * (rng.normal() + rng.normal(size=window.shape[2:]))

        # A holiday or a blizzard is no blend of ordinary days.
        if 0.8 * other.sum() < window.sum() < 1.25 * other.sum():
            window = (window + spread(0.4) * (other - window)).clip(0)
        window = (window * np.exp(spread(0.055))).astype(np.float32)
        past = window[: self.in_frames]
        past += 0.9 * np.sqrt(past) * rng.standard_normal(past.shape, np.float32)
        if rng.random() < 0.03:
            last = rng.integers(self.in_frames + 1)
            past[max(0, last - rng.integers(2)) : last + 1] = 0
        return window


def _smooth_noise(
    knots: tuple[int, int], size: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    coarse = rng.standard_normal(knots, np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)
