"""A network with its pre-processing: from frames in the data's units to a forecast in them."""

import torch
from torch import Tensor, nn

from wast.errors import InputError
from wast.forecasters import guidance
from wast.forecasters.card import Card
from wast.forecasters.gaps import fill_gaps, standardise
from wast.losses import masked_error, mse
from wast.models import Progress, create_model, feeds_back, training_loss
from wast.models.wast import WaST


class Pipeline(nn.Module):
    """The trainable whole that a card describes. Frames are `[batch, time, channel, height, width]`
    and may hold NaN; the forecast is finite."""

    mean: Tensor
    std: Tensor

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        settings = card.preprocessing
        frames, _, height, width = card.in_shape
        if settings.base == "flow" and frames < 2:
            raise InputError("Optical flow needs at least 2 past frames; raise in_frames.")
        shape = (frames, card.channels or 1, height, width)
        if settings.base == "flow":
            channels = guidance.channels(settings.splatting)
            shape = (frames, channels, (height + 1) // 2, (width + 1) // 2)
        self.network = create_model(card.model, shape, card.out_frames, **card.options)
        if isinstance(self.network, WaST):
            card.options = getattr(self.network, "options", {}) | card.options
        self._bounded = (settings.minimum, settings.maximum) != (None, None)
        fixed = settings.normalisation == "dataset"
        statistics = {
            "mean": settings.mean if fixed else [0],
            "std": settings.std if fixed else [1],
        }
        for name, values in statistics.items():
            self.register_buffer(name, torch.tensor(values).float().view(-1, 1, 1), False)

    def forward(self, past: Tensor, flows: Tensor | None = None) -> Tensor:
        """Forecast; `flows` stands in for the optical flow that OpenCV would measure."""
        scaled, mean, spread = self._normalise(past)
        settings = self.card.preprocessing
        if settings.base == "flow":
            output = self._join(self._guided(scaled, flows)[0], len(past))
            # Like flow itself, stay within the values seen: no negative rain, no whiter than white.
            output = output.clamp(*(f(scaled, (1, 3, 4), True) for f in (torch.amin, torch.amax)))
        else:
            output = self._join(self.network(self._shown(scaled)).float(), len(past))
        if settings.base == "last":
            output = output + scaled[:, -1:]
        forecast = output * spread + mean
        return forecast.clamp(settings.minimum, settings.maximum) if self._bounded else forecast

    def training_loss(self, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
        """The loss to minimise, on normalised values."""
        scaled, mean, spread = self._normalise(past)
        # A blank past gives no scale to measure its future by, so that counts as missing.
        target = (future - mean) / spread
        target = target.where(target.isfinite(), torch.nan)
        if self.card.preprocessing.base == "flow":
            return self._guided_loss(scaled, self._split(target))
        if self.card.preprocessing.base == "last":
            target = target - scaled[:, -1:]
        elif self._bounded and isinstance(self.network, WaST):
            return self._bounded_loss(scaled, target, mean, spread)
        return training_loss(self.network, self._shown(scaled), self._split(target), progress)

    def _guided(
        self, scaled: Tensor, flows: Tensor | None = None
    ) -> tuple[Tensor, guidance.Guidance]:
        # Pixel positions need more digits than half precision has.
        with torch.autocast(scaled.device.type, enabled=False):
            splatting = self.card.preprocessing.splatting
            guide = guidance.Guidance.measure(scaled, self.card.out_frames, flows, splatting)
        answer = self.network(guide.features)
        with torch.autocast(scaled.device.type, enabled=False):
            return guide.forecast(answer.float()), guide

    def _guided_loss(self, scaled: Tensor, target: Tensor) -> Tensor:
        """The network's answer is no forecast, so its own objective cannot apply, bar its HFFL."""
        forecast, guide = self._guided(scaled)
        # Each clip counts relative to how hard it is: calm scenes are learnt along with wild ones,
        # and a cut, which nothing could foresee, cannot drown a batch.
        error = masked_error(forecast.detach(), target).square().mean((1, 2, 3, 4), keepdim=True)
        weight = (error + 2 * guide.surprise + 1e-3).rsqrt()
        return self._error(forecast * weight, target * weight)

    def _bounded_loss(self, scaled: Tensor, target: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        """Score the forecast as it is clipped, so that nothing is spent on being exactly black."""
        settings = self.card.preprocessing
        output = self._join(self.network(self._shown(scaled)).float(), len(scaled))
        values = output.detach() * spread + mean
        excess = (values - values.clamp(settings.minimum, settings.maximum)) / spread
        return self._error(output - excess.nan_to_num(0), target)

    def _error(self, forecast: Tensor, target: Tensor) -> Tensor:
        hffl = getattr(self.network, "hffl", None)
        return mse(forecast, target) + (hffl(forecast, target) if hffl else 0)

    def _normalise(self, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        past = fill_gaps(past)
        if self.card.channels is None:
            return standardise(past)
        return ((past - self.mean) / self.std).nan_to_num(0), self.mean, self.std

    def _shown(self, scaled: Tensor) -> Tensor:
        """The network's input. One that gives changes, and reads them back, must take changes."""
        changes = self.card.preprocessing.base == "last" and feeds_back(self.network)
        return self._split(scaled - scaled[:, -1:] if changes else scaled)

    def _split(self, frames: Tensor) -> Tensor:
        """Arrange channels as the network takes them: each a clip of its own, or all at once."""
        if self.card.channels is None:
            return frames.transpose(1, 2).flatten(0, 1)[:, :, None]
        return frames.flip(2) if self.card.preprocessing.bgr else frames

    def _join(self, frames: Tensor, batch: int) -> Tensor:
        if self.card.channels is None:
            return frames[:, :, 0].unflatten(0, (batch, -1)).transpose(1, 2)
        return frames.flip(2) if self.card.preprocessing.bgr else frames
