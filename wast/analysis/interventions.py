"""What if: change the input or the inside of a network, and forecast again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from wast.analysis.comparison import Comparison, check_index
from wast.analysis.subbands import BANDS, level_of
from wast.clip import Clip
from wast.errors import InputError, unknown
from wast.probes import Edit


class Change:
    """One intervention. A subclass changes the input, the network's named tensors, or both."""

    def input(self, history: Clip, shown: int) -> Clip:
        """The changed history, of which the last `shown` frames are the comparison's past."""
        return history

    def edits(self) -> dict[str, Edit]:
        """Edits as `Forecaster.inspect` takes them."""
        return {}


@dataclass(frozen=True)
class ScaleBand(Change):
    """Multiply one subband of the network's own transform; a `factor` of 0 mutes it."""

    level: int
    band: str
    factor: float = 0.0

    def edits(self) -> dict[str, Edit]:
        # An embedding takes the band twice: from the features and from the input itself.
        return {f"level{self.level}.*subbands.{self.band}": lambda band: self.factor * band}


@dataclass(frozen=True)
class FlattenAttention(Change):
    """Replace an attention by its mean over places (`frequency`) or over frames (`temporal`).
    The gain stays and only the choice goes, so the change measures what the choice is worth."""

    block: str = "*"
    kind: str = "frequency"

    def edits(self) -> dict[str, Edit]:
        if self.kind == "frequency":
            return {f"{self.block}.frequency_attention.*": lambda a: a.mean((-2, -1), keepdim=True)}
        if self.kind == "temporal":
            return {f"{self.block}.temporal_attention": lambda a: a.mean(-1, keepdim=True)}
        raise unknown("attention", self.kind, ("frequency", "temporal"))


@dataclass(frozen=True)
class SkipBlock(Change):
    """Let a block, such as `"level1.block0"`, pass its input on unchanged."""

    block: str

    def edits(self) -> dict[str, Edit]:
        return {
            f"{self.block}.{kind}_mixer": torch.zeros_like for kind in ("frequency", "temporal")
        }


@dataclass(frozen=True)
class AddNoise(Change):
    """Add white noise to the input: `amount` times each channel's standard deviation."""

    amount: float
    seed: int = 0

    def input(self, history: Clip, shown: int) -> Clip:
        recent = np.ma.masked_invalid(history.frames[-shown:].astype(np.float64))
        spread = recent.std((0, 2, 3), keepdims=True).filled(0).astype(np.float32)
        # Drawn from the last frame backwards, so a longer history leaves the past's noise alone.
        noise = np.random.default_rng(self.seed).standard_normal(history.frames.shape, np.float32)
        frames = history.frames + self.amount * spread * noise[::-1]
        return replace(history, frames=frames.clip(0, 1) if history.picture else frames)


@dataclass(frozen=True)
class DropFrame(Change):
    """Lose frame `index` of the past. The forecaster fills it from its neighbours, like any gap."""

    index: int

    def input(self, history: Clip, shown: int) -> Clip:
        check_index([self.index], [shown], "frame to drop")
        frames = history.frames.copy()
        frames[self.index - shown] = np.nan
        return replace(history, frames=frames)


def what_if(
    comparison: Comparison, changes: Iterable[Change], label: str | None = None
) -> Comparison:
    """Compare a model's `original` forecast with the `changed` one. By default the first model."""
    model, history = comparison.model(label), comparison.history
    edits: dict[str, list[Edit]] = {}
    for change in changes:
        history = change.input(history, len(comparison.past))
        for pattern, edit in change.edits().items():
            edits.setdefault(pattern, []).append(edit)
    chained = {pattern: partial(_in_turn, steps) for pattern, steps in edits.items()}
    changed = model.inspect(history, names=(), edits=chained, steps=comparison.steps).forecast
    forecasts = {"original": comparison.forecast(label), "changed": changed}
    return Comparison(history, comparison.truth, forecasts, dict.fromkeys(forecasts, model))


def rank_bands(
    comparison: Comparison,
    label: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> dict[str, dict[str, float]]:
    """Mute each of the network's subbands in turn, and list them by how far the forecast moves.

    For each, `change` is the root mean square of that move and `mse` the error of the changed
    forecast, NaN without a truth. `progress` is told how many are done, and of how many.
    """
    model = comparison.model(label)
    approximations = list(model.inspect(comparison.history, "level*.subbands.LLL", steps=1))
    if not approximations:
        raise InputError(f"{model.name} has no subbands to mute; choose a WaST model.")
    levels = sorted(level_of(name) for name in approximations)
    mutes = [ScaleBand(level, band) for level in levels for band in BANDS]
    effects = {}
    for done, mute in enumerate(mutes, 1):
        muted = what_if(comparison, [mute], label)
        moved = muted.forecast("changed").frames - muted.forecast("original").frames
        effects[f"level{mute.level}.{mute.band}"] = {
            "change": _mean_square(moved) ** 0.5,
            "mse": _mean_square(muted.error("changed")),
        }
        if progress:
            progress(done, len(mutes))
    return dict(sorted(effects.items(), key=lambda item: -item[1]["change"]))


def _in_turn(edits: Sequence[Edit], tensor: Tensor) -> Tensor:
    return reduce(lambda value, edit: edit(value), edits, tensor)


def _mean_square(values: np.ndarray) -> float:
    return float(torch.from_numpy(values).double().square().nanmean())
