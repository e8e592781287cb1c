"""Small sums around the scores: skill against a reference, and the span of the values."""

from collections.abc import Iterable

import numpy as np


def skill(mse: float | list[float], reference: float | list[float]) -> np.ndarray:
    """1 for a perfect forecast, 0 for one as good as the reference; NaN if that is perfect."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(reference, 0), np.nan, 1 - np.divide(mse, reference))


def value_range(clips: np.ndarray | Iterable[np.ndarray]) -> list[float]:
    """Each channel's span over one `tcyx` clip or several; 1 for a flat or missing channel."""
    low = high = np.float64("nan")
    for clip in [clips] if isinstance(clips, np.ndarray) else clips:
        clip = np.where(np.isfinite(clip), clip, np.nan)
        low = np.fmin(low, np.fmin.reduce(clip, axis=(0, 2, 3)))
        high = np.fmax(high, np.fmax.reduce(clip, axis=(0, 2, 3)))
    return np.where(high > low, high - low, 1).tolist()
