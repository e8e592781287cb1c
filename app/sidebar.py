"""The controls around every view, and the study that they describe."""

from dataclasses import dataclass, replace

import numpy as np

from wast import analysis as an
from wast.clip import Clip
from wast.errors import InputError
from wast.forecasters import Card, Forecaster, load
from wast.forecasters.classical import CLASSICAL

from .entries import Entry
from .hosting import LIMITS
from .memo import Memo
from .reels import Reel, choose_reel
from .shelf import Checkpoint, Shelf
from .study import Study
from .viewer.charts import PALETTE
from .viewer.form import Form, Option
from .visits import Visit

_HISTORY = 12
"""Frames read before the forecast at the least; they also fill any gaps in a shorter past."""
_LATEST_START = 48
"""Own data opens near its start, which a video decodes soonest, but past any fade-in."""
_BASELINES = ("optical-flow", "persistence", "seasonal")


@dataclass
class Offer:
    """The models that a visitor may choose for one reel, best first."""

    checkpoints: dict[str, Checkpoint]
    suitability: dict[str, an.Suitability]

    def option(self, name: str) -> Option:
        verdict = self.suitability[name]
        tag = "other data" if verdict.other_data and not verdict.misfit else ""
        return Option(name, name, tag, verdict.misfit or "", disabled=bool(verdict.misfit))


class Sidebar:
    """Turns settings into studies, and keeps the recent ones for the other tabs."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._opened, self._offers, self._forecasts = Memo(40), Memo(64), Memo(16)

    def forget(self, key: str) -> None:
        """Let go of everything that was made from one entry."""
        for memo in (self._opened, self._offers, self._forecasts):
            memo.forget(key)

    def study(self, entry: Entry, form: Form, visit: Visit) -> Study:
        visit.report("Reading")
        reel = choose_reel(entry, form, self._opened)
        channel = _channel(reel, form)
        shared = self.shelf.checkpoints()
        checkpoints = shared | visit.fitted()
        offer = self._offers.get(
            (*reel.key, *checkpoints.items()), lambda: self._offer(reel, checkpoints)
        )
        if (job := visit.good_fit) and job.reel.entry is entry:
            own = replace(offer.suitability[job.name], other_data=False)
            offer = replace(offer, suitability=offer.suitability | {job.name: own})
        fitting = [offer.option(name) for name, v in offer.suitability.items() if not v.misfit]
        best = next((option.value for option in fitting if option.value in shared), None)
        if best is None and checkpoints:
            raise InputError(self._why_none(reel, offer))
        label = form.menu("model", "Model", [o for o in fitting if o.value != "seasonal"], best)
        model = self._load(label, offer)
        now, steps = _window(reel, model, form)
        models = {label: model} | self._rivals(label, offer, reel, now, form)

        def forecast() -> tuple[an.Comparison, Memo]:
            history = min(now, max(_HISTORY, *(m.in_frames for m in models.values())))
            clip = reel.read(now - history, now + steps)
            visit.report("Forecasting")
            return an.compare(clip, models, min(history, len(clip)), steps), Memo(8)

        identities = [(name, checkpoints.get(name), m.in_frames) for name, m in models.items()]
        comparison, results = self._forecasts.get((*reel.key, now, steps, *identities), forecast)
        pixel = _pixel(comparison, form)
        return Study(visit, reel, now, comparison, offer.suitability, channel, pixel, results)

    def _offer(self, reel: Reel, checkpoints: dict[str, Checkpoint]) -> Offer:
        models: dict[str, Forecaster | Card] = {}
        unreadable = {}
        for name, checkpoint in checkpoints.items():
            try:
                models[name] = self.shelf.card(checkpoint)
            except InputError as error:
                unreadable[name] = an.Suitability(name, str(error), False, "")
        models |= {name: _classical(name) for name in dict.fromkeys([*_BASELINES, *CLASSICAL])}
        longest = max(_HISTORY, *(model.in_frames for model in models.values()))
        stop = max(_default_now(reel, _HISTORY), longest)
        # Reading the truth too spares a second pass through a video.
        clip = reel.read(stop - longest, stop + 4)[:longest]
        sample = reel.entry.sample
        ranking = an.assess(clip, models, sample.checkpoint if sample else None)
        return Offer(checkpoints, {verdict.name: verdict for verdict in ranking} | unreadable)

    def _why_none(self, reel: Reel, offer: Offer) -> str:
        readable = [name for name in offer.checkpoints if offer.suitability[name].trained_on]
        cards = [self.shelf.card(offer.checkpoints[name]) for name in readable]
        channels = reel.source.frame_shape[0]
        needs = [card.in_frames for card in cards if card.channels in (None, channels)]
        if not needs:
            return f"No trained model here takes {channels}-channel frames; train one that does."
        return (
            f"{reel.entry.title} has only {len(reel)} frame{'s' * (len(reel) != 1)}, too short to "
            f"forecast from; use a sequence of at least {min(needs)}."
        )

    def _load(self, name: str, offer: Offer, period: int = 1) -> Forecaster:
        if name in offer.checkpoints:
            return self.shelf.load(offer.checkpoints[name])
        return _classical(name, period)

    def _rivals(
        self, label: str, offer: Offer, reel: Reel, now: int, form: Form
    ) -> dict[str, Forecaster]:
        longest = max(min(now, LIMITS.read_values // reel.frame_values), 1)
        period = reel.period()
        usual = _BASELINES if period and period <= longest else _BASELINES[:2]
        options = [offer.option(name) for name in offer.suitability if name != label]
        names = form.checklist("compare", "Compare with", options, usual)[: len(PALETTE) - 1]
        if "seasonal" in names:
            help = "The seasonal baseline repeats the frames from this long ago"
            period = form.integer("period", "Season", (1, longest), period or 2, "frames", help)
        return {name: self._load(name, offer, period or 1) for name in names}


def _classical(name: str, period: int = 1) -> Forecaster:
    return load(name, period=period) if name == "seasonal" else load(name)


def _channel(reel: Reel, form: Form) -> int | None:
    count, meaning = reel.source.frame_shape[0], reel.source.meaning
    colour = meaning.picture and count == 3
    names = ("Red", "Green", "Blue") if colour else meaning.channels
    choices = {str(i): names[i] if names else f"Channel {i}" for i in range(count)}
    chosen = form.menu("channel", "Channel", ({"": "Colour"} if colour else {}) | choices)
    return int(chosen) if chosen else None


def _default_now(reel: Reel, in_frames: int) -> int:
    if reel.entry.sample:
        return reel.entry.sample.now
    period = reel.period() or 0
    season = period if 2 * period <= len(reel) else 0
    return min(max(min(len(reel) // 2, _LATEST_START), in_frames, season), len(reel))


def _window(reel: Reel, model: Forecaster, form: Form) -> tuple[int, int]:
    span = (min(model.in_frames, len(reel)), len(reel))
    help = "Frames count from 0; at the right end the forecast runs past the sequence"
    default = _default_now(reel, model.in_frames)
    now = form.integer("now", "Forecast from frame", span, default, help=help)
    longest = min(LIMITS.horizon, max(LIMITS.window_values // reel.frame_values, 4))
    usual = reel.entry.sample.steps if reel.entry.sample else max(model.out_frames, 4)
    return now, form.integer("steps", "Horizon", (1, longest), usual, "frames")


def _pixel(comparison: an.Comparison, form: Form) -> tuple[int, int]:
    """The pixel that was picked, else a lively one."""
    height, width = comparison.history.frames.shape[2:]
    row, _, column = form.settings.get("pixel", "").partition(",")
    if row.isdecimal() and column.isdecimal() and int(row) < height and int(column) < width:
        return int(row), int(column)
    return _liveliest(comparison.past)


def _liveliest(past: Clip) -> tuple[int, int]:
    """Where the past changes most, away from the edges."""
    change = np.nan_to_num(np.abs(np.diff(past.frames[:, 0], axis=0)).sum(0))
    top, left = (side // 6 for side in change.shape)
    inner = change[top : len(change) - top, left : change.shape[1] - left]
    row, column = np.unravel_index(inner.argmax(), inner.shape)
    return int(row) + top, int(column) + left
