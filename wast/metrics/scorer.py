"""Streaming scores: add up totals batch by batch, and divide last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wast.errors import InputError
from wast.metrics.perceptual import lpips
from wast.metrics.protocol import SUBBANDS, Scoring, csi_key
from wast.metrics.ssim import WINDOW, ssim_totals
from wast.ops.wavelet import dwt

_PLANE = (-2, -1)
_CHUNK_VALUES = 1 << 17  # Scored at a time on a CPU, so that the many temporaries stay in cache.


@dataclass
class Scores:
    """Figures by key, such as "mse" or "csi_0.5"; NaN where one is undefined."""

    overall: dict[str, float]
    by_lead: dict[str, list[float]]
    by_channel: dict[str, list[float]]
    """MSE, MAE and RMSE of each channel, per value."""
    by_group: dict[str, float] = field(default_factory=dict)
    """The MSE of each scene."""

    def __getitem__(self, key: str) -> float:
        return self.overall[key]


class Scorer:
    """Scores one forecaster in constant memory. Missing truth counts for nothing; a forecast that
    is not finite where there is truth makes the scores NaN, and never better."""

    def __init__(self, scoring: Scoring | None = None) -> None:
        self.scoring = scoring or Scoring()
        self._totals: dict[str, np.ndarray] = {}  # Each float64 [lead, channel].
        self._groups: dict[str, np.ndarray] = {}  # Each the squared error and its divisor.

    @torch.no_grad()
    def update(self, forecast: Tensor, truth: Tensor, groups: Sequence[str] | None = None) -> None:
        """Add a `[batch, time, channel, height, width]` pair; `groups` names each one's scene."""
        if truth.ndim != 5 or forecast.shape != truth.shape:
            raise InputError(
                "Forecast and truth must both be [batch, time, channel, height, width], but are "
                f"{tuple(forecast.shape)} and {tuple(truth.shape)}."
            )
        if forecast.device.type == "mps":  # It has no float64.
            forecast = forecast.cpu()
        forecast, truth = forecast.float(), truth.to(forecast.device, torch.float32)
        size = max(1, _CHUNK_VALUES // truth[0].numel()) if truth.is_cpu else len(truth)
        for start in range(0, len(truth), size):
            span = slice(start, start + size)
            planes = {
                key: total.double().cpu().numpy()
                for key, total in self._measure(forecast[span], truth[span])
            }
            for key, total in planes.items():
                _add(self._totals, key, total.sum(0))
            for row, group in enumerate(groups[span] if groups else ()):
                pair = [planes["squared"][row].sum(), planes["divisor"][row].sum()]
                _add(self._groups, group, np.array(pair))

    def merge(self, other: "Scorer") -> None:
        """Take in what another process has seen."""
        for mine, theirs in ((self._totals, other._totals), (self._groups, other._groups)):
            for key, total in theirs.items():
                _add(mine, key, total)

    def result(self) -> Scores:
        if not self._totals:
            raise InputError("There is nothing to score; give at least one forecast.")
        totals = self._totals
        with np.errstate(divide="ignore", invalid="ignore"):
            overall = self._figures({key: total.sum(0) for key, total in totals.items()})
            by_lead = self._figures(totals)
            count = totals["count"].sum(0)
            mse, mae = totals["squared"].sum(0) / count, totals["absolute"].sum(0) / count
            return Scores(
                {key: float(figure) for key, figure in overall.items()},
                {key: figure.tolist() for key, figure in by_lead.items()},
                {"mse": mse.tolist(), "mae": mae.tolist(), "rmse": np.sqrt(mse).tolist()},
                {
                    group: float(squared / divisor)
                    for group, (squared, divisor) in sorted(self._groups.items())
                },
            )

    def _measure(self, forecast: Tensor, truth: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Totals over each plane as `[batch, time, channel]`, or each frame with 1 channel."""
        scoring, wanted = self.scoring, self.scoring.metrics
        missing = truth.isnan()
        # A clamp would pass off an infinite forecast as a white one.
        forecast = forecast.nan_to_num(torch.nan, torch.nan, torch.nan)
        shown = forecast.clamp(0, 1) if scoring.openstl else forecast
        error = (forecast.double() - truth).masked_fill_(missing, 0)
        squared = error.square()
        count = truth.shape[-2:].numel() - missing.sum(_PLANE)
        yield "count", count
        by_frame = scoring.openstl and not scoring.variables
        yield "divisor", count.double() / (truth.shape[2:].numel() if by_frame else 1)
        yield "squared", squared.sum(_PLANE)
        yield "absolute", error.abs().sum(_PLANE)

        if "ssim" in wanted and min(truth.shape[-2:]) >= WINDOW:
            span = truth.new_tensor([2.0] if scoring.openstl else scoring.data_range).view(-1, 1, 1)
            yield from zip(
                ("ssim", "ssim_count"), ssim_totals(shown / span, truth / span), strict=True
            )
        if "psnr" in wanted and scoring.openstl:
            clipped = (shown.double() - truth).masked_fill_(missing, 0).square().sum((2, 3, 4))
            present = count.sum(2)
            yield "psnr", (-10 * (clipped / present).log10()).where(present > 0, 0)[..., None]
            yield "psnr_count", (present > 0)[..., None]
        if "subbands" in wanted:
            # Zeros make odd sides even and add no energy, so the bands add up to the MSE.
            even = F.pad(error, (0, error.shape[-1] % 2, 0, error.shape[-2] % 2))
            for band, coefficients in dwt(even, "haar", _PLANE).items():
                yield f"mse_{band}", coefficients.square().sum(_PLANE)
        if "latitude_rmse" in wanted and scoring.latitudes is not None:
            weight = error.new_tensor(scoring.latitudes).deg2rad().cos()
            yield "latitude_squared", (squared.sum(-1) * weight).sum(-1)
            yield "latitude_count", ((~missing).sum(-1) * weight).sum(-1)
        for level in scoring.thresholds:
            seen, warned = truth >= level, (forecast >= level) & ~missing
            spoilt = 0 * squared.sum(_PLANE)
            yield csi_key(level), (seen & warned).sum(_PLANE) + spoilt
            yield f"{csi_key(level)}_count", (seen | warned).sum(_PLANE)
        if "lpips" in wanted:
            whole = ~missing.flatten(2).any(2, keepdim=True)
            distance = lpips(forecast.clamp(0, 1).flatten(0, 1), truth.nan_to_num().flatten(0, 1))
            yield "lpips", distance.view_as(whole).where(whole, 0)
            yield "lpips_count", whole

    def _figures(self, totals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Divide `[..., channel]` totals into figures, pooling the channels."""
        scoring = self.scoring

        def ratio(key: str, count: str = "divisor", channels: Any = slice(None)) -> np.ndarray:
            return totals[key][..., channels].sum(-1) / totals[count][..., channels].sum(-1)

        figures = {"mse": ratio("squared"), "mae": ratio("absolute")}
        figures["rmse"] = np.sqrt(figures["mse"])
        if scoring.openstl and scoring.variables:
            names = np.array(list(scoring.variables))
            roots = [np.sqrt(ratio("squared", channels=names == name)) for name in np.unique(names)]
            figures["rmse"] = np.mean(roots, axis=0)
        if "ssim" in totals:
            figures["ssim"] = ratio("ssim", "ssim_count")
        if "psnr" in totals:
            figures["psnr"] = ratio("psnr", "psnr_count")
        else:
            relative = (totals["squared"] / np.square(scoring.data_range)).sum(-1)
            figures["psnr"] = -10 * np.log10(relative / totals["count"].sum(-1))
        if "latitude_squared" in totals:
            figures["latitude_rmse"] = np.sqrt(ratio("latitude_squared", "latitude_count"))
        # The MSE is always kept: skill and the ranking of forecasters rest on it.
        figures = {k: v for k, v in figures.items() if k == "mse" or k in scoring.metrics}
        for key in ("lpips", *map(csi_key, scoring.thresholds)):
            if key in totals:
                figures[key] = ratio(key, f"{key}_count")
        if "subbands" in scoring.metrics:
            figures |= {f"mse_{band}": ratio(f"mse_{band}") for band in SUBBANDS}
        return figures


def _add(totals: dict[str, np.ndarray], key: str, amount: np.ndarray) -> None:
    totals[key] = totals.get(key, 0) + amount


def score(forecast: Tensor | np.ndarray, truth: Tensor | np.ndarray, **scoring: Any) -> Scores:
    """Score one `[time, channel, height, width]` forecast, or a batch; options are `Scoring`'s."""
    pair = [torch.as_tensor(frames) for frames in (forecast, truth)]
    scorer = Scorer(Scoring(**scoring))
    first, second = (frames[None] if frames.ndim == 4 else frames for frames in pair)
    scorer.update(first, second)
    return scorer.result()
