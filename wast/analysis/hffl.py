"""What the high-frequency focal loss sees in a forecast's error, computed by the loss itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wast.analysis.comparison import Comparison
from wast.analysis.subbands import max_levels
from wast.errors import InputError
from wast.forecasters.base import as_batch
from wast.forecasters.gaps import fill_gaps, standardise
from wast.losses import HFFL, mse


@dataclass(frozen=True, eq=False)
class HFFLBreakdown:
    """One forecast under the loss. Spectra are `tcyx` with zero frequency at the centre, by band
    names such as `"level1.HH"`. All values are on the first model's normalised scale."""

    power: dict[str, np.ndarray]
    """The squared magnitude of the error's spectrum, which plain MSE weighs evenly."""
    weight: dict[str, np.ndarray]
    weighted: dict[str, np.ndarray]
    loss_by_band: dict[str, float]
    mse_by_band: dict[str, float]
    loss: float
    """The sum of `loss_by_band`: HFFL before the factor λ that training gives it."""
    mse: float


def hffl_settings(comparison: Comparison) -> dict[str, Any]:
    """The settings that the first model with an HFFL was trained with, else the loss's defaults."""
    networks = [model.network for model in comparison.models.values() if model.network is not None]
    losses = (part for network in networks for part in network.modules() if isinstance(part, HFFL))
    loss = next(losses, HFFL())
    settings = {name: getattr(loss, name) for name in ("alpha", "tau", "wavelet", "variant")}
    return settings | {"levels": min(loss.levels, max_levels(comparison.history))}


def hffl_breakdown(
    comparison: Comparison,
    alpha: float | None = None,
    tau: float | None = None,
    levels: int | None = None,
    wavelet: str | None = None,
    variant: str | None = None,
) -> dict[str, HFFLBreakdown]:
    """Each model's error through the loss, with `hffl_settings` for whatever is not given.
    Empty without a truth."""
    given = {"alpha": alpha, "tau": tau, "levels": levels, "wavelet": wavelet, "variant": variant}
    settings = hffl_settings(comparison)
    settings.update({name: value for name, value in given.items() if value is not None})
    loss = HFFL(**settings)
    deepest = max_levels(comparison.history)
    if not (1 <= loss.levels <= deepest and loss.alpha >= 0 and loss.tau >= 0):
        raise InputError(f"HFFL needs alpha and tau of 0 or more, and here 1 to {deepest} levels.")
    if comparison.truth is None:
        return {}
    spread = _training_spread(comparison)
    return {
        label: _breakdown(loss, torch.from_numpy(np.subtract(*comparison.scored(label))) / spread)
        for label in comparison.forecasts
    }


def _training_spread(comparison: Comparison) -> Tensor:
    """What training divides each channel by. The weights are not linear, so the scale matters."""
    card = comparison.model().card
    if card is None or card.preprocessing.normalisation == "clip":
        return standardise(fill_gaps(as_batch(comparison.past)))[2][0]
    fixed = card.preprocessing.normalisation == "dataset"
    return torch.tensor(card.preprocessing.std if fixed else [1.0]).view(-1, 1, 1)


def _breakdown(loss: HFFL, error: Tensor) -> HFFLBreakdown:
    # The loss depends on the difference alone, and takes a NaN in the truth for a missing value.
    truth = torch.zeros_like(error).where(error.isfinite(), torch.nan)
    terms = loss.terms(error, truth)
    power = {name: _centred(term.power) for name, term in terms.items()}
    weight = {name: _centred(term.weight) for name, term in terms.items()}
    weighted = {name: power[name] * weight[name] for name in terms}
    loss_by_band = {name: float(values.mean()) for name, values in weighted.items()}
    present = max(1, int(truth.isfinite().sum()))
    return HFFLBreakdown(
        power,
        weight,
        weighted,
        loss_by_band,
        mse_by_band={name: float(values.sum()) / present for name, values in power.items()},
        loss=sum(loss_by_band.values()),
        mse=float(mse(error, truth)),
    )


def _centred(spectrum: Tensor) -> np.ndarray:
    return torch.fft.fftshift(spectrum, dim=(-2, -1)).numpy()
