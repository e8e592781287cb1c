"""A training run from start to end: claim a folder, train, save as it goes, and test the best."""

import json
import time
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from rich.console import Console

import wast
from wast.data import Dataset
from wast.errors import InputError
from wast.forecasters import Card, Pipeline, Preprocessing, save_checkpoint
from wast.training import preparation
from wast.training.folder import RunFolder, State, default_folder, write_whole
from wast.training.logs import Logs
from wast.training.loop import Diverged, Loop
from wast.training.preview import preview
from wast.training.processes import Processes, joined
from wast.training.recipe import Recipe, read_recipe
from wast.training.testing import final_scores


@dataclass(frozen=True)
class Outcome:
    """Where a run's results lie."""

    folder: Path
    model: Path
    scores: dict[str, Any]
    """What `scores.json` holds; empty if the run was stopped, and in all but the main process."""
    finished: bool


def train(
    recipe: Recipe | str | Path,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    device: str | None = None,
    stop: Event | None = None,
    quiet: bool = False,
) -> Outcome:
    """Train as a recipe says, leaving the best model and its scores in the folder `out`.

    Setting `stop` ends the run early, with its state saved for `resume`. A loss that diverges
    raises `Diverged`, once the last good weights are saved. This seeds the global random number
    generators; `fit` does not.
    """
    if not isinstance(recipe, Recipe):
        recipe = read_recipe(recipe)
    with ExitStack() as stack:
        with joined(device) as processes:
            if out is None and processes.main:
                out = default_folder(_run_name(recipe), resume)
            folder = RunFolder(processes.share(out or ""))
            if processes.main:
                stack.enter_context(folder.claimed())
                folder.check_free(resume)
            console = _console(quiet or not processes.main)
            run = _Run(recipe, folder, processes, console, folder.read_state() if resume else None)
            run.train(stop)
        finished = run.loop.finished
        if not finished:
            console.print(f"Stopped. Continue with: wast train --resume --out {folder.path}")
        # The other processes have left, since they would time out waiting for a long test.
        scores = run.conclude() if finished and processes.main else {}
    return Outcome(folder.path, folder.model, scores, finished)


class _Run:
    def __init__(
        self,
        recipe: Recipe,
        folder: RunFolder,
        processes: Processes,
        console: Console,
        saved: State | None,
    ) -> None:
        self.folder, self.processes, self.console = folder, processes, console
        if saved:
            recipe = Recipe.of(saved.values["recipe"]).continued_as(recipe)
            pipeline = Pipeline(_card_of(saved.values["card"]))
            dataset = preparation.open_data(recipe, pipeline.card)
        else:
            start = preparation.read_start(recipe)
            dataset = preparation.open_data(recipe, start.card if start else None)
        console.print(dataset.description or dataset.name)
        self.fingerprint = _fingerprint(dataset)
        if preparation.is_own_data(recipe):
            place = Path(recipe.data.name or "").expanduser().absolute()
            recipe = recipe.overridden(data={"name": str(place)})
            if recipe.data.crop is None:
                crop = preparation.automatic_crop(dataset.frame_shape)
                recipe = recipe.overridden(data={"crop": crop})
        if not saved:
            pipeline = preparation.build_pipeline(recipe, dataset, start)
        elif not np.allclose(saved.values["fingerprint"], self.fingerprint, rtol=1e-6, atol=0):
            raise InputError(
                f"{dataset.name} is not the data that the run in {folder.path} began with; "
                "give that data, or start a new run from its model with --init."
            )

        self.recipe, self.dataset, self.card = recipe, dataset, pipeline.card
        warm = recipe.model.init is not None
        self.loop = Loop(pipeline, dataset, recipe, processes, warm=warm, seeded=True)
        self.log_length = 0
        if saved:
            self.loop.restore(saved.groups, saved.values)
            self.log_length = saved.values["log_length"]
        self._introduce(pipeline)
        if not self.loop.finished:
            with console.status("Reading the data"):
                dataset.train.preload()

    def train(self, stop: Event | None) -> None:
        loop, settings, main = self.loop, self.recipe.output, self.processes.main
        if self.processes.device.type == "cuda":
            torch.backends.cudnn.benchmark = True
        if main:
            write_whole(self.folder.recipe, self.recipe.to_toml().encode())
        with self._logs() if main else nullcontext() as logs:
            saved_at = time.monotonic()
            try:
                for report in loop.run(stop):
                    if logs is None:
                        continue
                    logs.report(report, loop.tally.validation_windows)
                    validated = report.validation is not None
                    if validated or time.monotonic() - saved_at >= settings.save_seconds:
                        # The state goes first: it holds the best weights too, so no model is ever
                        # newer than the state that a resumed run would rewrite it from.
                        self._save_state(logs)
                        saved_at = time.monotonic()
                    if validated:
                        self._save_model()
                    if validated and settings.previews:
                        logs.preview(self._preview(), report.step)
            except Diverged as error:
                raise self._rescue(error, logs) from None
            if logs and not loop.finished:
                self._save_state(logs)
        if loop.out_of_patience:
            self.console.print(f"Stopped early: no new best in {loop.tally.stale} validations.")

    def conclude(self) -> dict[str, Any]:
        """Test the saved model beside the baselines, and record the scores in it and beside it."""
        tally = self.loop.tally
        self._save_model()
        self.console.print(
            f"Trained {tally.step} steps in {tally.seconds:.0f} s "
            f"({tally.data_seconds / tally.seconds:.0%} waiting for data, "
            f"{tally.validation_seconds / tally.seconds:.0%} validating); "
            f"the best weights are those of step {tally.best_step}."
        )
        scores = final_scores(self.folder.model, self.loop, self.console)
        write_whole(self.folder.scores, json.dumps(scores.full, indent=2).encode())
        self._save_model(scores.brief)
        with self._logs() as logs:
            logs.record("end", step=tally.step, best_step=tally.best_step, **scores.brief)
        self.console.print(f"Saved {self.folder.model}")
        return scores.full

    def _logs(self) -> Logs:
        step = self.loop.tally.step
        return Logs(self.folder, self.recipe.output, self.console, step, self.log_length)

    def _introduce(self, pipeline: Pipeline) -> None:
        loop, steps = self.loop, self.card.preprocessing
        size = sum(parameter.numel() for parameter in pipeline.parameters())
        crop = self.recipe.data.crop
        cropped = crop and crop < max(self.dataset.frame_shape[1:])
        budget = f"{loop.steps} steps" if loop.steps else f"{loop.seconds / 60:g} minutes"
        team = f" in {self.processes.count} processes" if self.processes.count > 1 else ""
        self.console.print(
            f"Model: {self.card.model} with {size:,} parameters; "
            f"normalisation {steps.normalisation}, base {steps.base}.\n"
            f"Training for {budget} on {self.processes.device}{team} in {loop.learner.precision}, "
            f"{loop.windows_a_step} windows a step{f' cropped to {crop} pixels' if cropped else ''}"
            f", into {self.folder.path}."
        )
        if loop.tally.step:
            self.console.print(f"Resuming after step {loop.tally.step}.")

    def _save_state(self, logs: Logs) -> None:
        groups, values = self.loop.state()
        self.log_length = logs.length
        values |= {
            "recipe": self.recipe.model_dump(exclude_none=True),
            "card": asdict(self.card),
            "fingerprint": self.fingerprint,
            "log_length": self.log_length,
        }
        self.folder.save_state(State(groups, values))

    def _save_model(self, scores: dict[str, Any] | None = None) -> None:
        loop, tally = self.loop, self.loop.tally
        pipeline = loop.pipeline(loop.best)
        validation = {"mse": tally.best_score, "windows": tally.validation_windows}
        pipeline.card.scores = scores or {"validation": validation}
        pipeline.card.training = {
            "steps": tally.step,
            "best_step": tally.best_step,
            "windows_a_step": loop.windows_a_step,
            "seconds": round(tally.seconds + tally.compile_seconds, 2),
            "cpu_seconds": round(tally.cpu_seconds, 2),
            "threads": torch.get_num_threads(),
            "processes": self.processes.count,
            "device": self.processes.device.type,
            "precision": loop.learner.precision,
            "validation_windows": tally.validation_windows,
            "seed": self.recipe.seed,
            "wast": wast.__version__,
            "torch": str(torch.__version__),
        }
        save_checkpoint(self.folder.model, pipeline, half=self.recipe.output.half)

    def _preview(self) -> np.ndarray:
        learner, windows = self.loop.learner, self.dataset.validation
        past, truth = np.split(windows[len(windows) // 2], [windows.in_frames])
        forecaster = self.loop.forecaster(learner.average or learner.weights)
        forecast = forecaster.forecast(torch.tensor(past[None]), len(truth))[0].numpy()
        return preview(past, truth, forecast, self.dataset.picture)

    def _rescue(self, error: Diverged, logs: Logs | None) -> Diverged:
        """Save the best of the weights from before a divergence, and word the advice."""
        loop, settings = self.loop, self.recipe.optimiser
        if loop.tally.best_score is None:
            loop.consider(loop.best, 0)
        self.processes.sum([0])  # By now the main process has written any state that it will.
        if saved := self.folder.read_state():
            weights = saved.groups.get("average", saved.groups["weights"])
            loop.consider(weights, saved.values["tally"]["step"])
        if logs:
            self._save_model()
            logs.record("diverged", step=loop.tally.step, best_step=loop.tally.best_step)
        advice = [f"a learning_rate of {settings.learning_rate / 4:.2g} or less"]
        if not settings.clip:
            advice.append("clip = 1.0")
        if loop.learner.precision != "float32":
            advice.append('precision = "float32"')
        return Diverged(
            f"Training diverged. {error} {self.folder.model} keeps the last good weights, those of "
            f"step {loop.tally.best_step}. Try {', or '.join(advice)}, and check the data for "
            "extreme values that stand for missing ones."
        )


def _console(quiet: bool) -> Console:
    # Names of files and variables are the user's text, never markup.
    return Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _run_name(recipe: Recipe) -> str:
    model = recipe.model.name or ("wast" if recipe.model.init is None else "fine-tuned")
    return f"{Path(recipe.data.name or '').absolute().stem}-{model}"


def _card_of(fields: dict[str, Any]) -> Card:
    preprocessing = Preprocessing(**fields["preprocessing"])
    return replace(Card(**fields), in_shape=tuple(fields["in_shape"]), preprocessing=preprocessing)


def _fingerprint(dataset: Dataset) -> list[float]:
    """Numbers that tell data sets apart, wherever they lie."""
    window = dataset.validation[0]
    total = float(np.abs(window).sum(where=np.isfinite(window), dtype=np.float64))
    return [len(dataset.train), len(dataset.validation), *dataset.frame_shape, total]
