"""Imported weights give the forecast that the original code gave with them.

Each fixture holds a run's settings, the names and shapes of the original's weights, and its
forecast in float32 on a CPU, with the weights and frames of `seeded.py`. The originals are OpenSTL
0.3 (0a0f36c) with timm 0.6.11, and for WaST the authors' release (c7db25f) with timm 1.0.32.
"""

import pytest
import torch

import wast
from tests.importing.seeded import FIXTURES, Original
from wast.forecasters import save_checkpoint
from wast.importing import import_weights

CASES = sorted(path.stem for path in FIXTURES.glob("*.npz"))


@pytest.mark.parametrize("case", CASES)
def test_forecast_matches_the_original(case, tmp_path):
    original = Original(case)
    pipeline = import_weights(original.save(tmp_path))
    save_checkpoint(tmp_path / "imported.safetensors", pipeline)
    forecast = wast.load(tmp_path / "imported.safetensors", "cpu").forecast(original.past)
    torch.testing.assert_close(forecast, original.forecast, atol=1e-4, rtol=0)
