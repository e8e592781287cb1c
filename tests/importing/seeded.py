"""Weights and frames that follow from their names alone, so that fixtures need not store them."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import torch

FIXTURES = Path(__file__).parent / "fixtures"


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


class Original:
    """A fixture: the settings and weights of a model, and what the original code made of `past`."""

    def __init__(self, case):
        with np.load(FIXTURES / f"{case}.npz") as file:
            self.arrays = dict(file)
        about = json.loads(self.arrays["about"].tobytes())
        self.settings = about["settings"]
        self.weights = seeded_weights(about["shapes"], about["gain"])
        self.forecast = torch.from_numpy(self.arrays["forecast"])
        self.past = seeded_frames("past", (len(self.forecast), *self.settings["in_shape"]))

    def save(self, folder, **settings):
        """Leave the files of a run in `folder`, and return the path of its weights."""
        (folder / "model_param.json").write_text(json.dumps(self.settings | settings))
        torch.save(self.weights, folder / "checkpoint.pth")
        return folder / "checkpoint.pth"
