"""Colour scales. Each is made from all the arrays that are to be compared under it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from plotly import colors

_SAMPLED_VALUES = 50_000
_OUTLIERS = 0.2
"""The percentage of values at each end that may saturate, so that a few cannot dim the rest."""
_DECADES = 5

Stops = list[list[int]]


def _stops(scheme: list[str]) -> Stops:
    shades, _ = colors.convert_colors_to_same_type(list(scheme), "tuple")
    return [[round(255 * part) for part in shade] for shade in shades]


GREY = [[0, 0, 0], [255, 255, 255]]
VIRIDIS = _stops(colors.sequential.Viridis)
MAGMA = _stops(colors.sequential.Magma)
BLUE_RED = _stops(colors.diverging.RdBu_r)
BLUE_RED_ON_DARK = [
    [190, 228, 255],
    [84, 160, 230],
    [38, 88, 150],
    [30, 32, 40],
    [150, 52, 48],
    [235, 112, 84],
    [255, 214, 184],
]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    colours: Stops
    units: str = ""
    label: str = ""
    log: bool = False
    dark_colours: Stops | None = None
    """For the dark page, where a map that is mostly white would glare."""


PICTURE = Scale(0, 1, GREY)


def sequential(
    arrays: Iterable[np.ndarray], units: str = "", label: str = "", colours: Stops = VIRIDIS
) -> Scale:
    return Scale(*_limits(arrays), colours, units, label)


def magnitude(arrays: Iterable[np.ndarray], units: str = "", label: str = "") -> Scale:
    """From zero up."""
    return Scale(0, _reach(arrays), MAGMA, units, label)


def diverging(arrays: Iterable[np.ndarray], units: str = "", label: str = "") -> Scale:
    """Blue below zero and red above."""
    reach = _reach(arrays)
    return Scale(-reach, reach, BLUE_RED, units, label, dark_colours=BLUE_RED_ON_DARK)


def logarithmic(arrays: Iterable[np.ndarray], label: str = "log scale") -> Scale:
    high = 10.0 ** np.ceil(np.log10(_reach(arrays)))
    return Scale(high / 10**_DECADES, high, MAGMA, label=label, log=True)


def _reach(arrays: Iterable[np.ndarray]) -> float:
    return max(map(abs, _limits(arrays)))


def _limits(arrays: Iterable[np.ndarray]) -> tuple[float, float]:
    values = np.concatenate([_sampled(array) for array in arrays])
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [_OUTLIERS, 100 - _OUTLIERS])
    if low == high:
        low, high = values.min(), values.max()
    return float(low), float(high if high > low else low + max(abs(low), 1))


def _sampled(array: np.ndarray) -> np.ndarray:
    """At random rather than at a stride, which could fall in step with a pattern."""
    if array.size <= _SAMPLED_VALUES:
        return array.ravel()
    return array.flat[np.random.default_rng(0).integers(array.size, size=_SAMPLED_VALUES)]
