"""A trained network as a forecaster."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wast.clip import Clip
from wast.errors import InputError
from wast.forecasters.base import Forecaster, as_batch
from wast.forecasters.card import Card
from wast.forecasters.pipeline import Pipeline
from wast.ops.inference import for_inference


def best_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name`, or by default CUDA, else MPS, else the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count(), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = str(name or present[0]).partition(":")
    if kind not in present or (index and not (index.isdigit() and int(index) < counts[kind])):
        raise InputError(f"This machine has no device {str(name)!r}; use {' or '.join(present)}.")
    return torch.device(name or kind)


class NeuralForecaster(Forecaster):
    """Forecasts with a folded copy of `pipeline`, made again whenever its weights have changed."""

    card: Card
    network: nn.Module

    def __init__(
        self, pipeline: Pipeline, name: str | None = None, device: str | torch.device | None = None
    ) -> None:
        self.device = best_device(device)
        self.pipeline = pipeline.to(self.device)
        self.card, self.network = pipeline.card, pipeline.network
        self.name = name or self.card.model
        self.in_frames, self.out_frames = self.card.in_frames, self.card.out_frames
        self._folded = self._fingerprint(), for_inference(pipeline)

    def _fingerprint(self) -> list[float]:
        """Changes with the weights. Torch's own version counters miss a fused optimiser's step."""
        tensors = [*self.network.parameters(), *self.network.buffers()]
        floats = [tensor.detach() for tensor in tensors if tensor.is_floating_point()]
        return torch.stack(torch._foreach_norm(floats)).tolist() if floats else []

    def _misfit(self, shape: Sequence[int]) -> str | None:
        if self.card.channels not in (None, shape[1]):
            return (
                f"{self.name} takes {self.card.channels}-channel frames but these have {shape[1]}; "
                "wast-general takes any number."
            )
        return super()._misfit(shape)

    def _extrapolate(self, past: Tensor, steps: int) -> Tensor:
        if self._folded[0] != self._fingerprint():
            self._folded = self._fingerprint(), for_inference(self.pipeline)
        frames = past.to(self.device)
        missing = frames[:, -1:].isnan()
        while frames.shape[1] < self.in_frames + steps:
            forecast = self._folded[1](frames[:, -self.in_frames :])
            frames = torch.cat([frames, forecast.where(~missing, torch.nan)], 1)
        return frames[:, self.in_frames : self.in_frames + steps]

    def sensitivity(self, past: Clip | np.ndarray, pixel: tuple[int, int, int, int]) -> np.ndarray:
        """The gradient of the forecast at `pixel` (step, channel, row, column) with respect to the
        last `in_frames` frames, as `tcyx`. Optical flow, where it is used, is held fixed."""
        clip = Clip.of(past)
        if reason := self.misfit(clip):
            raise InputError(reason)
        with torch.enable_grad():
            recent = self._recent(as_batch(clip)).clone().requires_grad_()
            value = self._extrapolate(recent, pixel[0] + 1)[0][pixel]
            (gradient,) = torch.autograd.grad(value, recent)
        return gradient[0].nan_to_num(0).numpy()
