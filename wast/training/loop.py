"""The training loop: step, watch the budget, validate and keep the best. It writes no files."""

import copy
import math
import random
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from threading import Event
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wast.data import Dataset
from wast.errors import InputError
from wast.forecasters import Forecaster, NeuralForecaster, Pipeline, load
from wast.models import Progress
from wast.training.batches import Batches
from wast.training.evaluation import evaluate
from wast.training.learner import Learner, Weights, copied
from wast.training.processes import Processes
from wast.training.recipe import Recipe
from wast.training.schedule import scheduled

DEFAULT_MINUTES = 5.0

# Steps run in stretches of about this long. Only between them does the host wait for the device,
# and do the processes agree on the time, the loss and whether to stop.
_STRETCH_SECONDS = 0.5
# A forward pass in float32 costs up to half a training step, so this many validation windows for
# each one trained on keep validation well under a tenth of a run.
_VALIDATED_PER_TRAINED = 0.125
# A loss that is still finite has diverged when it is this many times the first one.
_EXPLOSION = 1e6


class Diverged(RuntimeError):
    """The loss or the forecasts have left the range of numbers that training returns from."""


@dataclass
class Tally:
    """All that the loop counts; with the tensors, enough to resume."""

    step: int = 0
    seconds: float = 0.0
    """Wall time of training and validation: the clock of a budget in minutes."""
    cpu_seconds: float = 0.0
    data_seconds: float = 0.0
    validation_seconds: float = 0.0
    compile_seconds: float = 0.0
    validated_at: float = 0.0
    validated_step: int = 0
    validation_windows: int | None = None
    first_loss: float | None = None
    starting_score: float | None = None
    best_score: float | None = None
    best_step: int = 0
    stale: int = 0
    """Validations since the best one."""


@dataclass(frozen=True)
class Report:
    """What a stretch of steps came to."""

    step: int
    epoch: float
    fraction: float
    seconds: float
    loss: float
    learning_rate: float
    step_seconds: float
    data_share: float
    validation: float | None = None
    best: bool = False


class Loop:
    """Trains `pipeline` in place, on crops of `recipe.data.crop` if that is set.

    With `warm`, the starting weights compete for the best. With `seeded`, each step reseeds the
    global generators, which makes dropout and scheduled sampling repeat exactly.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        dataset: Dataset,
        recipe: Recipe,
        processes: Processes,
        *,
        warm: bool = False,
        seeded: bool = False,
    ) -> None:
        self.dataset, self.recipe, self.processes = dataset, recipe, processes
        self.warm, self.seeded = warm, seeded
        self._spare = copy.deepcopy(pipeline).to(processes.device).eval()
        self.learner = Learner(pipeline, recipe, processes)
        self.best = copied(self.learner.weights)
        self.tally = Tally()

        settings = recipe.training
        self.windows_a_step = settings.batch_size * settings.accumulate * processes.count
        self.steps = settings.steps
        if settings.epochs:
            self.steps = math.ceil(settings.epochs * len(dataset.train) / self.windows_a_step)
        self.seconds = 60 * (settings.minutes or DEFAULT_MINUTES)
        self._pace: float | None = None

        # Validation takes whole frames, and so costs more a window than training on crops does.
        crop = recipe.data.crop or math.inf
        seen = math.prod(min(crop / side, 1) for side in dataset.frame_shape[1:])
        self._validated_a_step = _VALIDATED_PER_TRAINED * self.windows_a_step * seen
        self._fewest_windows = min(max(int(32 * seen), 3), len(dataset.validation))
        self._validation_share = recipe.validation.every or 0.1
        affordable = math.ceil(self._fewest_windows / self._validated_a_step)
        self._steps_between_validations = 1 if recipe.validation.every else affordable

    @property
    def fraction(self) -> float:
        return self._fraction_after(0)

    @property
    def out_of_patience(self) -> bool:
        return self.tally.stale >= (self.recipe.validation.patience or math.inf)

    @property
    def finished(self) -> bool:
        return self.fraction >= 1 or self.out_of_patience

    def run(self, stop: Event | None = None) -> Generator[Report, None, None]:
        """Train until the budget is spent or `stop` is set, reporting twice a second."""
        stopped = False
        with closing(self._batches()) as batches:
            while not (self.finished or stopped):
                report = self._train_stretch(batches)
                if self._validation_due():
                    report = self.validate(report)
                yield report
                stopped = bool(self.processes.sum([bool(stop and stop.is_set())])[0])

    def validate(self, report: Report) -> Report:
        """Score the present weights, keep them if they are the best, and add that to `report`."""
        tally, learner = self.tally, self.learner
        began, cpu_began = time.perf_counter(), time.process_time()
        if self.warm and tally.best_score is None:
            tally.starting_score = self.consider(self.best, 0)
        previous = tally.best_score
        scores = [self.consider(learner.average or learner.weights, tally.step)]
        if learner.average and self.fraction >= 1:
            # Once the rate has decayed, the weights themselves may be ahead of their average.
            scores.append(self.consider(learner.weights, tally.step))
        if not all(map(math.isfinite, scores)):
            if math.isnan(self.score(load("persistence"))):
                raise InputError(
                    "Every value in the frames held out for validation is missing; use a part of "
                    "the data that has values to its end."
                )
            raise Diverged(f"The forecasts stopped being finite by step {tally.step}.")
        improved = tally.best_score != previous
        tally.stale = 0 if improved else tally.stale + 1

        spent = self.processes.share(time.perf_counter() - began)
        tally.seconds += spent
        tally.validation_seconds += spent
        tally.cpu_seconds += time.process_time() - cpu_began
        tally.validated_at, tally.validated_step = tally.seconds, tally.step
        return replace(report, validation=min(scores), best=improved)

    def consider(self, weights: Weights, step: int) -> float:
        """Score some weights on the validation split, and keep them if they are the best."""
        tally = self.tally
        forecaster = self.forecaster(weights, together=True)
        score = self.score(forecaster)
        if score < (math.inf if tally.best_score is None else tally.best_score):
            self.best = copied(forecaster.network.state_dict())
            tally.best_score, tally.best_step = score, step
        return score

    def score(self, forecaster: Forecaster, together: bool = True) -> float:
        """The mean squared error on the validation windows, in the data's own units."""
        if self.tally.validation_windows is None:
            self.tally.validation_windows = self._affordable_windows()
        report = evaluate(
            {"model": forecaster},
            self.dataset,
            "validation",
            metrics=["mse"],
            max_windows=self.tally.validation_windows,
            distributed=together and self.processes.count > 1,
        )
        return report.scores["model"]["mse"]

    def pipeline(self, weights: Weights) -> Pipeline:
        """A pipeline that holds `weights`, until the next call."""
        self._spare.network.load_state_dict(weights)
        return self._spare

    def forecaster(self, weights: Weights, together: bool = False) -> NeuralForecaster:
        """The same as a forecaster. `together` says that every process is making this call."""
        pipeline = self.pipeline(weights)
        if together:
            # Each process has gathered batch-norm statistics of its own.
            self.processes.copy_from_main(pipeline.network.buffers())
        return NeuralForecaster(pipeline, device=self.processes.device)

    def state(self) -> tuple[dict[str, Weights], dict[str, Any]]:
        """The tensors, in groups, and the JSON values that `restore` takes."""
        learner = self.learner
        groups = {"weights": learner.weights, "average": learner.average, "best": self.best}
        values = {"tally": asdict(self.tally), "scaler": learner.scaler.state_dict()}
        return groups | {"moments": learner.moments()}, values

    def restore(self, groups: dict[str, Weights], values: dict[str, Any]) -> None:
        learner = self.learner
        for group, tensors in self.state()[0].items():
            for name, tensor in tensors.items():
                tensor.copy_(groups[group][name])
        learner.restore_moments(groups.get("moments", {}))
        if values["scaler"]:
            learner.scaler.load_state_dict(values["scaler"])
        self.tally = Tally(**values["tally"])

    def _batches(self) -> Generator[Tensor, None, None]:
        settings, processes = self.recipe.training, self.processes
        kind = processes.device.type
        workers = (0 if kind == "cpu" else 4) if settings.workers is None else settings.workers
        batches = Batches(
            self.dataset.train,
            settings.batch_size,
            self.recipe.seed,
            self.recipe.data.crop,
            self.recipe.data.mixup,
            pin=kind == "cuda",
        )
        done = self.tally.step * settings.accumulate * processes.count
        return batches.stream(done + processes.rank, processes.count, workers)

    def _train_stretch(self, batches: Iterator[Tensor]) -> Report:
        tally, settings = self.tally, self.recipe.training
        began, cpu_began = time.perf_counter(), time.process_time()
        steps, waited = self._stretch_steps(), 0.0
        total = torch.zeros((), device=self.processes.device)
        for ahead in range(steps):
            asked = time.perf_counter()
            group = [next(batches) for _ in range(settings.accumulate)]
            waited += time.perf_counter() - asked
            step = tally.step + ahead
            if self.seeded:
                self._reseed(step)
            epoch = step * self.windows_a_step // len(self.dataset.train)
            # The middle of a step sets its rate, so that neither the first nor the last is zero.
            position = self._fraction_after(ahead + 0.5)
            progress = Progress(step, epoch, self._fraction_after(ahead))
            total += self.learner.step(group, progress, position)

        sums = self.processes.sum([total.item() / steps, time.perf_counter() - began, waited])
        loss, spent, waited = (value / self.processes.count for value in sums)
        tally.step += steps
        tally.cpu_seconds += time.process_time() - cpu_began
        if settings.compile and self._pace is None:
            tally.compile_seconds += spent
            self._pace = _STRETCH_SECONDS
        else:
            tally.seconds += spent
            tally.data_seconds += waited
            self._pace = spent / steps
        if tally.first_loss is None:
            tally.first_loss = loss
        if not math.isfinite(loss) or loss > _EXPLOSION * max(tally.first_loss, 1):
            raise Diverged(f"The loss rose to {loss:.3g} by step {tally.step}.")
        return Report(
            step=tally.step,
            epoch=tally.step * self.windows_a_step / len(self.dataset.train),
            fraction=self.fraction,
            seconds=tally.seconds,
            loss=loss,
            learning_rate=scheduled(self.recipe.optimiser, position)[0],
            step_seconds=spent / steps,
            data_share=waited / spent,
        )

    def _fraction_after(self, steps: float) -> float:
        """The share of the budget that will be spent after `steps` more."""
        if self.steps:
            return min((self.tally.step + steps) / self.steps, 1.0)
        return min((self.tally.seconds + steps * (self._pace or 0.01)) / self.seconds, 1.0)

    def _stretch_steps(self) -> int:
        if self._pace is None:
            return 1
        step, wanted = self.tally.step, _STRETCH_SECONDS / self._pace
        if self.steps:
            interval = self._validation_interval(self.steps)
            return max(int(min(wanted, self.steps - step, interval - step % interval)), 1)
        return max(math.ceil(min(wanted, (self.seconds - self.tally.seconds) / self._pace)), 1)

    def _validation_interval(self, steps: int) -> int:
        return max(round(self._validation_share * steps), self._steps_between_validations)

    def _validation_due(self) -> bool:
        tally = self.tally
        if self.fraction >= 1:
            return True
        if self.steps:
            return tally.step % self._validation_interval(self.steps) == 0
        if tally.step - tally.validated_step < self._steps_between_validations:
            return False
        interval = self._validation_share * self.seconds
        return tally.validated_at + interval <= tally.seconds <= self.seconds - interval / 2

    def _affordable_windows(self) -> int:
        """How many windows to validate on, judged by how many were trained on before the first."""
        wanted = self.recipe.validation.windows
        if wanted is None:
            wanted = max(int(self.tally.step * self._validated_a_step), self._fewest_windows)
        return min(wanted or len(self.dataset.validation), len(self.dataset.validation))

    def _reseed(self, step: int) -> None:
        entropy = np.random.SeedSequence([self.recipe.seed, 2, step, self.processes.rank])
        seed = int(entropy.generate_state(1)[0])
        # torch.manual_seed would also queue a call, with a stack trace, for each absent device.
        torch.default_generator.manual_seed(seed)
        if self.processes.device.type != "cpu":
            torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
