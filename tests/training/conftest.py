"""Small data and recipes that train in a fraction of a second."""

import numpy as np
import pytest

from wast.training import Recipe


@pytest.fixture(scope="session")
def waves():
    """A field that drifts, in kelvin-like units: `[90, 1, 8, 12]`."""
    time, y, x = np.ogrid[:90, :8, :12]
    noise = np.random.default_rng(0).normal(0, 0.1, (90, 8, 12))
    return (280 + 10 * np.sin(0.5 * x + 0.3 * y - 0.25 * time) + noise)[:, None].astype("float32")


@pytest.fixture(scope="session")
def tiny(waves, tmp_path_factory):
    """A recipe with batch norm and random depth, which resuming has to get right."""
    path = tmp_path_factory.mktemp("data") / "waves.npy"
    np.save(path, waves)
    options = {"width": 4, "levels": 1, "first_level": 1, "blocks": 2, "bottleneck": False}
    return Recipe.of(
        {
            "model": {"options": options | {"drop_path": 0.3}},
            "data": {"name": str(path), "in_frames": 2, "out_frames": 2},
            "training": {"steps": 6, "batch_size": 4, "precision": "float32"},
            "validation": {"every": 0.5, "test_windows": 2},
            "output": {"tensorboard": False, "previews": False},
        }
    )
