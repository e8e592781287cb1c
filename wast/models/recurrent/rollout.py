"""The one loop that runs every recurrent model, for forecasting and for training."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.losses import mse
from wast.models.objective import Progress
from wast.models.recurrent.repeated import sharing_gradients
from wast.models.recurrent.sampling import Sampling


@dataclass
class State:
    """All that one rollout remembers. Modules keep nothing, so no clip can affect the next."""

    frames: list[Tensor]
    """What has been fed so far, true or predicted, the current frame last."""
    for_loss: bool
    """Whether to record `extras`."""
    guessed: int = 0
    """How many of the last `frames` lie beyond those given."""
    extras: list[Tensor] = field(default_factory=list)
    """What a model's own loss needs besides its predictions."""
    kept: dict[Hashable, tuple[Tensor, ...]] = field(default_factory=dict)
    """The tensors carried from step to step, usually under the cell that owns them."""

    def recall(self, key: Hashable, count: int, like: Tensor, channels: int) -> tuple[Tensor, ...]:
        """The `count` tensors kept under `key`: at first, zeros on the grid of `like`."""
        if key in self.kept:
            return self.kept[key]
        return (like.new_zeros(like.shape[0], *like.shape[2:], channels).movedim(-1, 1),) * count


class Recurrent(nn.Module):
    """A model that reads one frame at a time and predicts the next.

    A subclass describes one step: `advance` reads a `[batch, channel, height, width]` frame, and
    `decode` turns the result into the next frame where that is wanted.
    """

    feeds_back = True
    window = 1
    """The frames needed for a first prediction. A shorter past has its first frame repeated."""
    history: int | None = None
    """The most past frames that a forecast reads, if there is a limit."""

    def __init__(self, out_frames: int, multiple: int, sampling: Sampling | None = None) -> None:
        """Frames are padded to a `multiple`. Without `sampling`, training feeds true frames."""
        super().__init__()
        self.out_frames, self.multiple, self.sampling = out_frames, multiple, sampling

    def advance(self, frame: Tensor, state: State) -> Tensor:
        raise NotImplementedError

    def decode(self, features: Tensor, state: State) -> Tensor:
        return features

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        """Score the predictions of every frame of `clip` after the first `window`."""
        return mse(predictions, clip[:, self.window :])

    def forward(self, past: Tensor) -> Tensor:
        past = self._lengthen(past[:, -self.history :] if self.history else past)
        known = past.shape[1]
        return self._roll(past, known, known + self.out_frames, for_loss=False)[0]

    def training_loss(self, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
        past = self._lengthen(past)
        clip = torch.cat([past, future], dim=1)
        given = clip[:, :-1]
        if self.sampling:
            fed = self.sampling.draw(len(clip), past.shape[1], future.shape[1], progress)
            given = torch.where(fed.to(clip.device)[..., None, None, None], given, torch.nan)
        with sharing_gradients():
            predictions, state = self._roll(given, self.window, clip.shape[1], for_loss=True)
        return self.loss(predictions, clip, state)

    def _lengthen(self, past: Tensor) -> Tensor:
        lacking = self.window - past.shape[1]
        return torch.cat([past[:, :1]] * lacking + [past], dim=1) if lacking > 0 else past

    def _roll(self, given: Tensor, start: int, stop: int, for_loss: bool) -> tuple[Tensor, State]:
        """Predict frames `start` to `stop`, each from those before it.

        From `start` on, the model's own prediction stands in wherever `given` is NaN or has ended,
        so missing data and scheduled sampling are the same thing here.
        """
        height, width = given.shape[-2:]
        margins = (0, -width % self.multiple, 0, -height % self.multiple, 0, 0)
        frames = F.pad(given, margins, mode="replicate").unbind(1)
        state = State(list(frames[: self.window - 1]), for_loss)
        predictions: list[Tensor] = []
        for time in range(self.window - 1, stop - 1):
            if time < start:
                frame = frames[time]
            elif time < len(frames):
                frame = torch.where(frames[time].isnan(), predictions[-1], frames[time])
            else:
                frame = predictions[-1]
                state.guessed += 1
            state.frames.append(frame)
            features = self.advance(frame, state)
            if time + 1 >= start:
                predictions.append(self.decode(features, state))
        return torch.stack(predictions, dim=1)[..., :height, :width].contiguous(), state
