"""Arithmetic on the maps that guide a network, `[clip, time or choice, channel, height, width]`."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

# The network is shown differences in this unit, a share of the clip's spread.
UNIT = 0.15
# Squares below these count as nothing: of values in spreads, and of speeds in pixels a frame.
FAINT, SLOW = 1e-4, 3e-3


def show_difference(x: Tensor) -> list[Tensor]:
    return [squash(pool(x) / UNIT), show_size(pool(x.square()), FAINT)]


def show_size(squared: Tensor, floor: float) -> Tensor:
    return (squared / floor + 1).log() / 4


def squash(x: Tensor) -> Tensor:
    """Linear near zero and a square root beyond, so that large values cannot swamp small ones."""
    return x / (1 + x.abs()).sqrt()


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2, keepdim=True)


def square(vectors: Tensor) -> Tensor:
    return dot(vectors, vectors)


def pool(x: Tensor, factor: int = 2) -> Tensor:
    sides = [min(factor, side) for side in x.shape[3:]]
    return avg_pool2d(x.flatten(1, 2), sides, ceil_mode=True).unflatten(1, x.shape[1:3])


def resize(x: Tensor, like: Tensor) -> Tensor:
    return interpolate(x.flatten(1, 2), like.shape[3:], mode="bilinear").unflatten(1, x.shape[1:3])


def blur(x: Tensor, factor: int) -> Tensor:
    """Smooth over about three times `factor` pixels, at a cost that does not grow with it."""
    small = (x if factor == 1 else pool(x, factor)).flatten(1, 2)
    small = avg_pool2d(pad(small, (1, 1, 1, 1), "replicate"), 3, 1).unflatten(1, x.shape[1:3])
    return small if factor == 1 else resize(small, x)


def weighted_blur(x: Tensor, weight: Tensor, factor: int) -> Tensor:
    """A local mean of `x`, in which each pixel counts by its positive `weight`."""
    return blur(x * weight, factor) / blur(weight, factor)


def leads(future: Tensor) -> Tensor:
    """How many frames ahead each step of `future` lies, ready to multiply it."""
    return torch.arange(1, future.shape[1] + 1, device=future.device).view(-1, 1, 1, 1)
