"""Training losses. Truth may be NaN where it is missing; such values count for nothing."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from wast.errors import unknown
from wast.ops.wavelet import dwt

# The paper's weight is infinite at zero error.
_EPSILON = 1e-8


def masked_error(forecast: Tensor, truth: Tensor) -> Tensor:
    """Forecast minus truth in float32, and zero where the truth is missing."""
    return torch.where(truth.isnan(), 0, forecast.float() - truth)


def mse(forecast: Tensor, truth: Tensor) -> Tensor:
    """The mean squared error over the values that are present."""
    return masked_error(forecast, truth).square().sum() / (~truth.isnan()).sum().clamp(min=1)


class HFFLTerm(NamedTuple):
    """One subband's share of the loss, as unshifted spectra `[..., height, width]`."""

    power: Tensor
    """The squared magnitude of the error's spectrum."""
    weight: Tensor


class HFFL(nn.Module):
    """The wavelet-domain high-frequency focal loss (Nie et al. 2024, Eq. 10), times `weight`.

    It takes normalised frames `[..., height, width]`. The `paper` variant weighs every subband of
    every level by `|log |ΔF|| ** alpha`. The `released` variant, as in the authors' code, weighs
    only the approximations, by `log(1 + |ΔF| ** alpha)` over its maximum. Frequencies within `tau`
    of zero count for nothing in an approximation. Detail bands are never masked: their zero
    frequency is the finest pattern of the frame.
    """

    def __init__(
        self,
        weight: float = 1.0,
        variant: str = "paper",
        levels: int = 1,
        alpha: float = 1.0,
        tau: float = 0.1,
        wavelet: str = "haar",
    ) -> None:
        super().__init__()
        if variant not in ("paper", "released"):
            raise unknown("HFFL variant", variant, ("paper", "released"))
        self.weight, self.variant, self.levels = weight, variant, levels
        self.alpha, self.tau, self.wavelet = alpha, tau, wavelet

    def forward(self, forecast: Tensor, truth: Tensor) -> Tensor:
        terms = self.terms(forecast, truth).values()
        return self.weight * torch.stack([(t.power * t.weight).mean() for t in terms]).sum()

    def terms(self, forecast: Tensor, truth: Tensor) -> dict[str, HFFLTerm]:
        """The spectra behind the loss, by names such as `"level1.HH"`."""
        # Both transforms are linear, so the error is transformed once in place of its two sides.
        approximation = masked_error(forecast, truth)
        released = self.variant == "released"
        terms = {}
        for level in range(1, self.levels + 1):
            if released:  # The release pads an odd side with zeros.
                height, width = approximation.shape[-2:]
                approximation = pad(approximation, (0, width % 2, 0, height % 2))
            bands = dwt(approximation, self.wavelet, dims=(-2, -1))
            approximation = bands["LL"]
            if released:
                bands = {"LL": approximation}
            elif level < self.levels:
                del bands["LL"]  # The next level splits it, and would count it twice.
            for name, band in bands.items():
                spectrum = torch.fft.fft2(band, norm="ortho")
                power = spectrum.real.square() + spectrum.imag.square()
                weight = self._focus(power.detach())
                if name == "LL":
                    weight = weight * self._above_tau(band)
                terms[f"level{level}.{name}"] = HFFLTerm(power, weight)
        return terms

    def _focus(self, power: Tensor) -> Tensor:
        if self.variant == "paper":
            return (power.sqrt() + _EPSILON).log().abs() ** self.alpha
        weight = (power.sqrt() ** self.alpha).log1p()
        return (weight / weight.amax((-2, -1), keepdim=True)).nan_to_num(0)

    def _above_tau(self, band: Tensor) -> Tensor:
        # The release measures from the array's corners, so it takes frequency -1 for 0.
        wrap = 1 if self.variant == "released" else 0
        indices = [torch.arange(side, device=band.device) for side in band.shape[-2:]]
        rows, columns = (torch.minimum(i, len(i) - wrap - i).float() for i in indices)
        return torch.hypot(rows[:, None], columns) > self.tau * max(band.shape[-2:])
