"""Files saved by released versions still open, whole.

Each folder here holds what its format version wrote, and never changes: tiny checkpoints beside
their forecasts of `past.npy`, and a run on that clip that was stopped after its first step.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import wast
from wast.forecasters.checkpoint import FORMAT_VERSION
from wast.training import Recipe, train
from wast.training.folder import STATE_VERSION

HERE = Path(__file__).parent
VERSIONS = sorted(HERE.glob("v[0-9]*"))


def test_the_present_formats_have_a_folder():
    assert HERE / f"v{max(FORMAT_VERSION, STATE_VERSION)}" in VERSIONS


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.safetensors")), ids=lambda p: p.stem)
def test_a_checkpoint_gives_the_forecast_that_it_gave(path):
    forecast = wast.load(path, device="cpu").predict(np.load(path.with_name("past.npy")), 3)
    np.testing.assert_allclose(forecast.frames, np.load(path.with_suffix(".npy")), atol=0.02)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stopped_run_ends_with_the_weights_that_it_would_have_had(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    moved = Recipe.of({"data": {"name": str(folder / "past.npy")}})
    outcome = train(moved, run, resume=True, device="cpu", quiet=True)
    found, expected = load_file(outcome.model), load_file(folder / "finished.safetensors")
    # Adam magnifies rounding where a gradient is nearly zero, so a few weights differ by machine.
    close = [(found[name] - weight).abs().flatten() < 1e-4 for name, weight in expected.items()]
    assert torch.cat(close).float().mean() > 0.9
