"""The hooks through which a model brings its own way of training."""

from dataclasses import dataclass

from torch import Tensor, nn

from wast.losses import mse


@dataclass(frozen=True)
class Progress:
    """How far a run has come, for schedules such as scheduled sampling."""

    step: int = 0
    epoch: int = 0
    fraction: float = 0.0
    """The share of the budget that is spent, from 0 to 1."""


def feeds_back(network: nn.Module) -> bool:
    """Whether the network reads its own output as a frame, so that both must mean the same."""
    return getattr(network, "feeds_back", False)


def training_loss(network: nn.Module, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
    """The network's own `training_loss(past, future, progress)` where it has one, else the MSE.

    Both are normalised `[batch, time, channel, height, width]`. `past` is finite; `future` is NaN
    where missing.
    """
    own = getattr(network, "training_loss", None)
    return own(past, future, progress) if own else mse(network(past), future)
