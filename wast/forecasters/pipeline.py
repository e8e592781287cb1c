"""A network with its pre-processing: from frames in the data's units to a forecast in them."""

import torch
from torch import Tensor, nn

from wast.forecasters.card import Card
from wast.forecasters.gaps import fill_gaps, standardise
from wast.models import Progress, create_model, training_loss


class Pipeline(nn.Module):
    """The trainable whole that a card describes. Frames are `[batch, time, channel, height, width]`
    and may hold NaN; the forecast is finite."""

    mean: Tensor
    std: Tensor

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        frames, _, height, width = card.in_shape
        shape = (frames, card.channels or 1, height, width)
        self.network = create_model(card.model, shape, card.out_frames, **card.options)
        settings = card.preprocessing
        fixed = settings.normalisation == "dataset"
        for name, values in (
            ("mean", settings.mean if fixed else [0]),
            ("std", settings.std if fixed else [1]),
        ):
            self.register_buffer(
                name, torch.tensor(values).float().view(-1, 1, 1), persistent=False
            )

    def forward(self, past: Tensor) -> Tensor:
        scaled, mean, spread = self._normalise(past)
        output = self._join(self.network(self._split(scaled)).float(), len(past))
        settings = self.card.preprocessing
        if settings.base == "last":
            output = output + scaled[:, -1:]
        forecast = output * spread + mean
        if settings.minimum is None and settings.maximum is None:
            return forecast
        return forecast.clamp(settings.minimum, settings.maximum)

    def training_loss(self, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
        """The loss to minimise, on normalised values."""
        scaled, mean, spread = self._normalise(past)
        # A blank past gives no scale to measure its future by, so that counts as missing.
        target = (future - mean) / spread
        target = target.where(target.isfinite(), torch.nan)
        if self.card.preprocessing.base == "last":
            target = target - scaled[:, -1:]
        return training_loss(self.network, self._split(scaled), self._split(target), progress)

    def _normalise(self, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        past = fill_gaps(past)
        if self.card.channels is None:
            return standardise(past)
        return ((past - self.mean) / self.std).nan_to_num(0), self.mean, self.std

    def _split(self, frames: Tensor) -> Tensor:
        """Make each channel a clip of its own, where the network takes one at a time."""
        return frames if self.card.channels else frames.transpose(1, 2).flatten(0, 1)[:, :, None]

    def _join(self, frames: Tensor, batch: int) -> Tensor:
        if self.card.channels:
            return frames
        return frames[:, :, 0].unflatten(0, (batch, -1)).transpose(1, 2)
