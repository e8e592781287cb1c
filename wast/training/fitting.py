"""Fine-tune a checkpoint on one clip in memory, for a number of seconds."""

import copy
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from wast.clip import Clip
from wast.data import ClipWindows, Dataset, Span
from wast.errors import InputError
from wast.forecasters import Forecaster, NeuralForecaster, load
from wast.training.evaluation import evaluate
from wast.training.loop import Diverged, Loop
from wast.training.preparation import automatic_crop
from wast.training.processes import Processes
from wast.training.recipe import Recipe

_HELD_OUT = 0.15
_TEST_VALUES = 2**22


@dataclass(frozen=True)
class FitUpdate:
    """Where a fit stands. Scores are mean squared errors in the clip's own units."""

    forecaster: NeuralForecaster
    """The best so far on the validation frames; at first, the model that was given."""
    description: str
    """Which frames serve for what."""
    before: float
    """The given model on the test frames, which are neither trained on nor chosen on."""
    persistence: float
    """Repeating the last frame, on the same frames."""
    after: float | None = None
    """`forecaster` on the same frames, once `done`."""
    step: int = 0
    seconds: float = 0.0
    fraction: float = 0.0
    loss: float | None = None
    validation: float | None = None
    """The present weights on the validation frames, in the updates that follow a validation."""
    improved: bool = False
    """Whether any trained weights have beaten the given ones on the validation frames."""
    done: bool = False


def fit(
    model: Forecaster | str | Path,
    clip: Clip,
    seconds: float = 30,
    *,
    seed: int = 0,
    stop: Event | None = None,
    learning_rate: float = 5e-4,
    batch_size: int = 4,
) -> Generator[FitUpdate, None, None]:
    """Fine-tune a copy of `model` on the start of `clip`, yielding an update twice a second.

    The last update has `done` set, also after `stop`. No global state is touched, so fits can run
    in threads beside other work.
    """
    model = model if isinstance(model, Forecaster) else load(model)
    if not isinstance(model, NeuralForecaster):
        raise InputError(f"{model.name} has no weights to fit; choose a trained checkpoint.")
    clip = Clip.of(clip)
    dataset = _split(clip, model.in_frames, model.out_frames)
    if reason := model.misfit(clip):
        raise InputError(reason)
    if not seconds > 0:
        raise InputError(f"A fit needs more than 0 seconds, not {seconds}.")
    recipe = Recipe().overridden(
        seed=seed,
        data={"crop": automatic_crop(dataset.frame_shape)},
        optimiser={"learning_rate": learning_rate},
        training={"minutes": seconds / 60, "batch_size": batch_size},
        validation={"every": 0.2},
    )
    processes = Processes(model.device)
    pipeline = copy.deepcopy(model.pipeline).requires_grad_()
    loop = Loop(pipeline, dataset, recipe, processes, warm=True)

    def test(forecaster: Forecaster) -> float:
        count = min(max(_TEST_VALUES // dataset.test[0].size, 3), 64)
        report = evaluate({"model": forecaster}, dataset, metrics=["mse"], max_windows=count)
        return report.scores["model"]["mse"]

    update = FitUpdate(model, dataset.description, test(model), test(load("persistence")))
    yield update
    try:
        for report in loop.run(stop):
            if report.best:
                update = replace(update, forecaster=_best(loop, model, clip), improved=True)
            update = replace(
                update,
                step=report.step,
                seconds=report.seconds,
                fraction=report.fraction,
                loss=report.loss,
                validation=report.validation,
            )
            yield update
        if update.validation is None and loop.validate(report).best:
            update = replace(update, forecaster=_best(loop, model, clip), improved=True)
    except Diverged as error:
        update = replace(update, description=f"{update.description} {error} The fit ended there.")
    after = test(update.forecaster) if update.improved else update.before
    yield replace(update, after=after, loss=None, validation=None, done=True)


def _split(clip: Clip, in_frames: int, out_frames: int) -> Dataset:
    """Hold out the end of a clip. Only a forecast's targets need be unseen, so its past may reach
    into the part before, which lets short clips be fitted."""
    needed = in_frames + 3 * out_frames
    if len(clip) < needed:
        raise InputError(
            f"Fitting this model needs {needed} frames, to train on some and test on others, but "
            f"the clip has {len(clip)}; use a longer clip or a model that forecasts fewer frames."
        )
    held = min(round(_HELD_OUT * len(clip)), (len(clip) - in_frames - out_frames) // 2)
    held = max(held, out_frames)
    first, second = len(clip) - 2 * held, len(clip) - held
    train, validation, test = (
        ClipWindows([Span(clip.frames, start, end)], in_frames, out_frames)
        for start, end in ((0, first), (first - in_frames, second), (second - in_frames, len(clip)))
    )
    description = (
        f"Trains on the first {first} frames, chooses the best weights on the next {held} and "
        f"tests on the last {held}."
    )
    _, channels, height, width = clip.frames.shape
    shape = channels, height, width
    return Dataset(clip.name, train, validation, test, shape, clip.picture, description=description)


def _best(loop: Loop, model: NeuralForecaster, clip: Clip) -> NeuralForecaster:
    """The loop's best weights, in a forecaster of their own whose card says where they are from."""
    pipeline, tally = copy.deepcopy(loop.pipeline(loop.best)), loop.tally
    pipeline.card = replace(
        pipeline.card,
        trained_on={
            "name": clip.name or "a clip",
            "picture": clip.picture,
            "units": clip.units,
            "fine_tuned_from": {"checkpoint": model.name, **model.card.trained_on},
        },
        training={"steps": tally.best_step, "seconds": round(tally.seconds, 2)},
        scores={"validation": {"mse": tally.best_score, "windows": tally.validation_windows}},
    )
    return NeuralForecaster(pipeline, f"{model.name}-fitted", model.device)
