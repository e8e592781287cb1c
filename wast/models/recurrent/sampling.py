"""Schedules for feeding a recurrent model true frames in place of its own during training."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from wast.errors import InputError
from wast.models.objective import Progress


class Sampling:
    """Draws which frames of a training batch are true."""

    per_frame = True
    """Whether each frame of each clip has its own draw, or one draw serves the batch."""

    def chances(self, progress: Progress) -> tuple[float, float]:
        """The chance of a true frame in the past, and in the future."""
        raise NotImplementedError

    def draw(self, batch: int, in_frames: int, out_frames: int, progress: Progress) -> Tensor:
        """`[batch, time]`, true where the true frame is fed. The last frame is never fed."""
        past, future = self.chances(progress)
        chance = torch.tensor([1.0] + [past] * (in_frames - 1) + [future] * (out_frames - 1))
        return torch.rand((batch, len(chance)) if self.per_frame else (1, 1)) < chance


@dataclass(frozen=True)
class ScheduledSampling(Sampling):
    """Wean a model off true future frames, by step `steps` or `share` of the budget if sooner.

    The published Moving MNIST runs reach step 50,000 at 0.4 of their budget, so the defaults follow
    them exactly and give a short run the same curve. With `share=None` only steps count.
    `reverse` is PredRNNv2's schedule, which also starts by hiding half of the past.
    """

    steps: int
    share: float | None
    reverse: bool = False

    def __post_init__(self) -> None:
        if self.steps < 0 or (self.share is not None and not 0 < self.share <= 1):
            raise InputError(
                "sampling_steps must be 0 or more, and sampling_share above 0 and at most 1, "
                f"not {self.steps} and {self.share}."
            )

    def chances(self, progress: Progress) -> tuple[float, float]:
        by_steps = progress.step / self.steps if self.steps else 1.0
        done = max(by_steps, progress.fraction / self.share if self.share else 0.0)
        if done >= 1:
            return 1.0, 0.0
        if not self.reverse:
            return 1.0, 1 - done
        # Published: level until step 25,000 of 50,000, then a time constant of 5,000 steps.
        late = max(0.0, done - 0.5)
        return 1 - 0.5 * math.exp(-10 * late), 0.5 - late


@dataclass(frozen=True)
class TeacherForcing(Sampling):
    """PhyDNet's schedule: a whole batch is fed true frames, with a chance that falls linearly.

    It falls by `per_epoch` each epoch or by `per_run` over the budget, whichever is more.
    """

    per_epoch: float
    per_run: float
    per_frame = False

    def chances(self, progress: Progress) -> tuple[float, float]:
        fall = max(self.per_epoch * progress.epoch, self.per_run * progress.fraction)
        return 1.0, max(0.0, 1 - fall)
