"""The result of an evaluation, as JSON and as text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from wast.metrics import Scores

FORMAT_VERSION = 1
_LEADS_SHOWN = 12
_COST_CONVENTIONS = {
    "parameters": "of the network",
    "multiply_adds": "in the convolutions and matrix products of one forecast (papers' FLOPs)",
    "forecasts_per_second": "wall clock in one process, at this run's batch size",
}


@dataclass(frozen=True)
class Cost:
    """What one forecast takes. Classical forecasters have only a rate."""

    parameters: int | None
    multiply_adds: int | None
    forecasts_per_second: float


@dataclass(frozen=True)
class Report:
    """Scores by forecaster: `report.scores["persistence"]["mse"]`."""

    dataset: str
    description: str
    split: str
    protocol: str
    windows: int
    available_windows: int
    out_frames: int
    channels: list[str] | None
    scores: dict[str, Scores]
    baselines: list[str]
    """The classical forecasters among those scored."""
    costs: dict[str, Cost]
    conventions: dict[str, str]
    notes: list[str]

    def scene_ratio(self, name: str, baseline: str) -> float:
        """The geometric mean over scenes of one forecaster's MSE over another's, which keeps the
        busiest scene from deciding. Scenes where the baseline is perfect or unscored are left out.
        """
        mine, theirs = self.scores[name].by_group, self.scores[baseline].by_group
        ratios = [mine[scene] / mse for scene, mse in theirs.items() if mse > 0]
        with np.errstate(divide="ignore"):
            return float(np.exp(np.log(ratios).mean())) if ratios else math.nan

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values: a figure that is undefined or infinite becomes None."""
        entries = {}
        for name, scores in self.scores.items():
            entry: dict[str, Any] = dict(scores.overall)
            entry |= asdict(self.costs[name]) if self.costs else {}
            entry["by_lead"] = scores.by_lead
            if self.channels:
                entry["by_channel"] = scores.by_channel
            if scores.by_group:
                entry["mse_by_scene"] = scores.by_group
                entry["scene_ratio"] = {b: self.scene_ratio(name, b) for b in self.baselines}
            entries[name] = entry
        head = {k: v for k, v in vars(self).items() if k not in ("scores", "costs", "conventions")}
        body = {"scores": entries, "conventions": self._conventions()}
        return _finite({"format_version": FORMAT_VERSION, **head, **body})

    def table(self, details: bool = True) -> str:
        """The scores as text. `details` adds the breakdowns and each figure's convention."""
        label = " (the published conventions)" if self.protocol == "openstl" else ""
        sample = f" of {self.available_windows:,}" if self.windows < self.available_windows else ""
        title = (
            f"{self.dataset}: {self.windows:,}{sample} {self.split} windows, "
            f"{self.out_frames} frames ahead, {self.protocol} protocol{label}"
        )
        networks = any(cost.parameters is not None for cost in self.costs.values())
        blank = () if networks else ("parameters", "multiply_adds")
        rows = {
            name: {k: v for k, v in scores.overall.items() if not k.startswith("mse_")}
            | (asdict(self.costs[name]) if self.costs else {})
            for name, scores in self.scores.items()
        }
        parts = [title, _grid("", {name: _headed(row, blank) for name, row in rows.items()})]
        if details:
            parts[0] = f"{title}\n{self.description}".strip()
            parts += self._breakdowns()
            legend = [item for item in self._conventions().items() if item[0] not in blank]
            parts.append("\n".join(f"{_heading(key)}: {text}" for key, text in legend))
        return "\n\n".join(parts + self.notes)

    def _conventions(self) -> dict[str, str]:
        return self.conventions | (_COST_CONVENTIONS if self.costs else {})

    def _breakdowns(self) -> list[str]:
        scores = self.scores.items()
        any_scores = next(iter(self.scores.values()))
        leads = np.unique(np.linspace(0, self.out_frames - 1, _LEADS_SHOWN).round().astype(int))
        grids = []
        if self.out_frames > 1:
            by_lead = {n: {f"+{i + 1}": s.by_lead["mse"][i] for i in leads} for n, s in scores}
            grids.append(_grid("MSE by lead time", by_lead))
        if bands := [key for key in any_scores.overall if key.startswith("mse_")]:
            by_band = {n: {key.removeprefix("mse_"): s[key] for key in bands} for n, s in scores}
            grids.append(_grid("MSE by subband", by_band))
        if self.channels and len(self.channels) > 1:
            by_channel = {
                channel: {n: s.by_channel["rmse"][index] for n, s in scores}
                for index, channel in enumerate(self.channels)
            }
            grids.append(_grid("RMSE per value, by channel", by_channel))
        if len(any_scores.by_group) > 1:
            by_scene = {g: {n: s.by_group[g] for n, s in scores} for g in any_scores.by_group}
            for baseline in self.baselines:
                ratios = {name: self.scene_ratio(name, baseline) for name in self.scores}
                by_scene[f"× {baseline}, geometric mean"] = ratios
            grids.append(_grid("MSE by scene", by_scene))
        return grids


def _heading(key: str) -> str:
    plain = {
        "skill": "skill",
        "latitude_rmse": "lat. RMSE",
        "parameters": "params",
        "multiply_adds": "mult-adds",
        "forecasts_per_second": "per second",
    }
    return plain.get(key) or key.replace("_", " ").upper()


def _headed(row: Mapping[str, Any], hidden: Sequence[str]) -> dict[str, Any]:
    return {_heading(key): figure for key, figure in row.items() if key not in hidden}


def _cell(figure: float | None) -> str:
    if figure is None or math.isnan(figure):
        return "–"
    if isinstance(figure, int):
        power = min(4, (len(str(figure)) - 1) // 3)
        return f"{figure / 1000**power:.4g}{' kMGT'[power]}".strip()
    return f"{figure:.0f}" if 1e3 <= abs(figure) < 1e7 else f"{figure:#.4g}"


def _grid(corner: str, rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Line up rows that have the same columns."""
    lines: list[Sequence[str]] = [[corner, *next(iter(rows.values()))]]
    lines += [[name, *map(_cell, row.values())] for name, row in rows.items()]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
