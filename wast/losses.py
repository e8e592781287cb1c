"""Training losses. Truth may be NaN where it is missing; such values count for nothing."""

import torch
from torch import Tensor


def masked_error(forecast: Tensor, truth: Tensor) -> Tensor:
    """Forecast minus truth in float32, and zero where the truth is missing."""
    return torch.where(truth.isnan(), 0, forecast.float() - truth)


def mse(forecast: Tensor, truth: Tensor) -> Tensor:
    """The mean squared error over the values that are present."""
    return masked_error(forecast, truth).square().sum() / (~truth.isnan()).sum().clamp(min=1)
