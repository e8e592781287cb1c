"""Small networks with seeded weights, and a clip for them."""

import numpy as np
import pytest
import torch

from wast.clip import Clip
from wast.forecasters import Card, NeuralForecaster, Pipeline, Preprocessing


@pytest.fixture(scope="session")
def make_model():
    def make(name="wast", in_frames=4, preprocessing=None, **options):
        torch.manual_seed(0)
        scaled = Preprocessing("dataset", [280.0, 5.0], [3.0, 0.5])
        options = {"width": 2, "blocks": 1} | options
        card = Card(name, options, (in_frames, 2, 12, 20), 2, preprocessing or scaled)
        return NeuralForecaster(Pipeline(card).eval(), name, "cpu")

    return make


@pytest.fixture(scope="session")
def model(make_model):
    return make_model(levels=1, first_level=0, layer_scale=1.0)


@pytest.fixture
def clip():
    """Ten frames of two channels on different scales; not square, so swapped axes show."""
    noise = np.random.default_rng(0).normal(size=(10, 2, 12, 20))
    frames = noise * np.reshape([3, 0.5], (2, 1, 1)) + np.reshape([280, 5], (2, 1, 1))
    times = np.datetime64("2020-01-01", "ns") + np.arange(10) * np.timedelta64(6, "h")
    return Clip(frames, variable="air", units="K", times=times)
