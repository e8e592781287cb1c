"""Weights and frames that follow from their names alone, so that fixtures need not store them."""

import math
import zlib

import numpy as np
import torch


def _random(name):
    # Unlike Generator's, RandomState's streams are the same in every version of NumPy.
    return np.random.RandomState(zlib.crc32(name.encode()))


def seeded_frames(name, shape):
    return torch.tensor(_random(name).uniform(size=shape), dtype=torch.float32)


def seeded_tensor(name, shape, gain=1.0):
    """A value far from any initial one, at a scale where every layer shows in the output."""
    random = _random(name)
    if name.endswith("num_batches_tracked"):
        return torch.tensor(100)
    if name.endswith("running_var"):
        values = random.uniform(0.5, 1.5, shape)
    elif name.endswith("weight") and len(shape) > 1:
        values = random.normal(0, gain / math.sqrt(math.prod(shape[1:])), shape)
    elif name.endswith("weight"):
        values = random.normal(1, 0.2, shape)
    else:
        values = random.normal(0, 0.2 if name.endswith(("bias", "running_mean")) else 0.5, shape)
    return torch.tensor(values, dtype=torch.float32)


def seeded_weights(shapes, gain=1.0):
    return {name: seeded_tensor(name, shape, gain) for name, shape in shapes.items()}
