"""Several forecasts of the same frames, beside what really happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wast.clip import Clip
from wast.errors import InputError, unknown
from wast.forecasters import Forecaster, load

# Classical rules look back a frame or two, too little to see any motion in.
_FEWEST_PAST_FRAMES = 4


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns and other analyses take. The first model is the one under study."""

    history: Clip
    """Every frame before the forecast. Each model takes from it as many as it needs."""
    truth: Clip | None
    """As long as the forecasts, NaN past the end of the clip; None if all of it lies there."""
    forecasts: dict[str, Clip]
    models: dict[str, Forecaster]
    skipped: dict[str, str] = field(default_factory=dict)
    """The models that could not take the clip, and why."""

    @property
    def past(self) -> Clip:
        """The frames that the first model saw."""
        model = self.model()
        return self.history[-max(model.in_frames, 0 if model.card else _FEWEST_PAST_FRAMES) :]

    @property
    def steps(self) -> int:
        return len(self.forecast())

    @property
    def fed_back(self) -> dict[str, int | None]:
        """For each model, the first forecast frame that it made from its own output, if any."""
        return {
            label: model.out_frames if model.card and self.steps > model.out_frames else None
            for label, model in self.models.items()
        }

    def model(self, label: str | None = None) -> Forecaster:
        """The model called `label`, by default the first."""
        return self.models[self._label(label)]

    def forecast(self, label: str | None = None) -> Clip:
        """The forecast called `label`, by default the first."""
        return self.forecasts[self._label(label)]

    def error(self, label: str | None = None) -> np.ndarray:
        """Forecast minus truth as `tcyx`, NaN where either is missing."""
        forecast = self.forecast(label).frames
        return forecast - (np.float32("nan") if self.truth is None else self.truth.frames)

    def series(self, channel: int, y: int, x: int) -> dict[str, np.ndarray]:
        """One pixel through time: in the `past`, in the `truth` and in each forecast."""
        check_index((channel, y, x), self.history.frames.shape[1:], "channel, row and column")
        return {name: clip.frames[:, channel, y, x] for name, clip in self.clips().items()}

    def clips(self) -> dict[str, Clip]:
        """The `past`, the `truth` where there is one, and each forecast."""
        truth = {} if self.truth is None else {"truth": self.truth}
        forecasts = {
            f"{label} (model)" if label in ("past", "truth") else label: forecast
            for label, forecast in self.forecasts.items()
        }
        return {"past": self.past, **truth, **forecasts}

    def scored(self, label: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """A forecast and the truth, cut off after the last frame that has any truth."""
        if self.truth is None:
            raise InputError("No true frames follow this past; start the forecast earlier.")
        end = np.flatnonzero(~np.isnan(self.truth.frames).all((1, 2, 3)))[-1] + 1
        return self.forecast(label).frames[:end], self.truth.frames[:end]

    def _label(self, label: str | None) -> str:
        if label is not None and label not in self.forecasts:
            raise unknown("forecast", label, self.forecasts)
        return next(iter(self.forecasts)) if label is None else label


def compare(
    clip: Clip | np.ndarray,
    models: Sequence[Forecaster | str] | Mapping[str, Forecaster],
    now: int | None = None,
    steps: int | None = None,
) -> Comparison:
    """Forecast `steps` frames from frame `now` on with each model, showing it only `clip[:now]`.

    By default `steps` is the first model's own horizon, and the forecast ends where the clip does,
    or starts as soon as that model has its past.
    """
    clip, labelled = Clip.of(clip), _labelled(models)
    first = next(iter(labelled.values()))
    steps = first.out_frames if steps is None else steps
    if now is None:
        now = min(len(clip), max(first.in_frames, len(clip) - steps))
    if not 1 <= now <= len(clip):
        raise InputError(f"The forecast must start at a frame from 1 to {len(clip)}, not {now}.")
    history = clip[:now]
    skipped = {label: why for label, model in labelled.items() if (why := model.misfit(history))}
    fitting = {label: model for label, model in labelled.items() if label not in skipped}
    if not fitting:
        raise InputError(next(iter(skipped.values())))
    forecasts = {label: model.predict(history, steps) for label, model in fitting.items()}
    truth = _truth(clip[now : now + steps], next(iter(forecasts.values())))
    return Comparison(history, truth, forecasts, fitting, skipped)


def check_index(index: Sequence[int], shape: Sequence[int], axes: str) -> None:
    """Refuse an `index` that lies outside `shape`; `axes` names its entries for the message."""
    if len(index) != len(shape) or not all(0 <= i < n for i, n in zip(index, shape, strict=True)):
        given, limits = (", ".join(map(str, numbers)) for numbers in (index, shape))
        raise InputError(f"The {axes} must be from 0 to below {limits}, not {given}.")


def _labelled(
    models: Sequence[Forecaster | str] | Mapping[str, Forecaster],
) -> dict[str, Forecaster]:
    if not models:
        raise InputError("There is no model to forecast with; choose at least one.")
    if isinstance(models, Mapping):
        return dict(models)
    labelled: dict[str, Forecaster] = {}
    for given in [models] if isinstance(models, str | Forecaster) else models:
        model = given if isinstance(given, Forecaster) else load(given)
        label = f"{model.name} ({len(labelled) + 1})" if model.name in labelled else model.name
        labelled[label] = model
    return labelled


def _truth(following: Clip, forecast: Clip) -> Clip | None:
    if not np.isfinite(following.frames).any():
        return None
    frames = np.full_like(forecast.frames, np.nan)
    frames[: len(following)] = np.where(np.isfinite(following.frames), following.frames, np.nan)
    return replace(following if len(following) == len(forecast) else forecast, frames=frames)
