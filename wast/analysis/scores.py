"""Score the forecasts of a comparison, with the same metrics as `wast evaluate`."""

import numpy as np

from wast.analysis.comparison import Comparison
from wast.forecasters import load
from wast.metrics import Scores, score, skill, value_range

_METRICS = ("mse", "mae", "rmse", "ssim", "psnr")


def scorecard(comparison: Comparison) -> dict[str, dict[str, float]]:
    """Each model's `mse`, `mae`, `rmse`, `ssim`, `psnr` and `skill`. Empty without a truth.

    Errors are means per value in the data's units. Skill is 1 for a perfect forecast and 0 for one
    no better than persistence. SSIM is left out for frames smaller than its window.
    """
    return {label: scores.overall for label, scores in _scores(comparison).items()}


def scores_by_lead(comparison: Comparison) -> dict[str, dict[str, np.ndarray]]:
    """The scorecard for each forecast frame, NaN for those without a truth."""
    return {
        label: {name: np.array(values) for name, values in scores.by_lead.items()}
        for label, scores in _scores(comparison).items()
    }


def _scores(comparison: Comparison) -> dict[str, Scores]:
    if comparison.truth is None:
        return {}
    held = load("persistence").predict(comparison.history, comparison.steps).frames
    # No model forecasts a pixel that was missing from the whole past.
    truth = np.where(np.isnan(held), np.nan, comparison.truth.frames)
    data_range = [1.0] if comparison.truth.picture else value_range(truth)
    reference = score(held, truth, metrics=["mse"])
    scored = {}
    for label, forecast in comparison.forecasts.items():
        scores = score(forecast.frames, truth, metrics=_METRICS, data_range=data_range)
        scores.overall["skill"] = float(skill(scores["mse"], reference["mse"]))
        scores.by_lead["skill"] = skill(scores.by_lead["mse"], reference.by_lead["mse"]).tolist()
        scored[label] = scores
    return scored
