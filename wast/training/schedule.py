"""The learning rate as a function of the share of the budget that is spent."""

import math

from wast.training.recipe import OptimiserSettings


def scheduled(settings: OptimiserSettings, fraction: float) -> tuple[float, float]:
    """The learning rate and Adam's first beta once `fraction` of the budget is spent."""
    peak, momentum = settings.learning_rate, settings.betas[0]
    one_cycle = settings.schedule == "one-cycle"
    warmup = settings.warmup if settings.warmup is not None else 0.3 if one_cycle else 0.05
    rising = fraction < warmup
    height = fraction / warmup if rising else max(1 - fraction, 0) / (1 - warmup)
    if one_cycle:
        # The constants of torch's OneCycleLR, which the published recipes use with its defaults.
        low = peak / 25 if rising else peak / 25e4
        return low + (peak - low) * _eased(height), 0.95 - 0.1 * _eased(height)
    if rising:
        return peak * height, momentum
    height = {"linear": height, "cosine": _eased(height), "constant": 1}[settings.schedule]
    return settings.final_rate + (peak - settings.final_rate) * height, momentum


def _eased(share: float) -> float:
    return (1 - math.cos(math.pi * share)) / 2
