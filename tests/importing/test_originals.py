"""Imported weights give the forecast that the original code gave with them.

Each fixture holds a run's settings, the names and shapes of the original's weights, and its
forecast in float32 on a CPU, with the weights and frames of `seeded.py`. The originals are OpenSTL
0.3 (0a0f36c) with timm 0.6.11, and for WaST the authors' release (c7db25f) with timm 1.0.32.
"""

import pytest
import torch

import wast
from tests.importing.seeded import FIXTURES, Original, seeded_frames
from wast.forecasters import save_checkpoint
from wast.importing import import_weights
from wast.models.simvp.metaformers import change_divergence

CASES = sorted(path.stem for path in FIXTURES.glob("*.npz"))


@pytest.mark.parametrize("case", CASES)
def test_forecast_matches_the_original(case, tmp_path):
    original = Original(case)
    pipeline = import_weights(original.save(tmp_path))
    save_checkpoint(tmp_path / "imported.safetensors", pipeline)
    forecast = wast.load(tmp_path / "imported.safetensors", "cpu").forecast(original.past)
    tolerance = 1e-5 if case.startswith("wast") else 1e-4
    torch.testing.assert_close(forecast, original.forecast, atol=tolerance, rtol=0)


def test_released_wast_has_the_authors_parameters_less_their_unused_layer_scales():
    original = Original("wast-released")
    unused = sum(t.numel() for name, t in original.weights.items() if "layer_scale_2" in name)
    assert (original.arrays["parameters"], unused) == (5_132_822, 1_600)
    with torch.device("meta"):
        network = wast.create_model("wast-released", (4, 2, 32, 32))
    assert sum(p.numel() for p in network.parameters()) == 5_132_822 - unused


@pytest.mark.parametrize("size", ["taxibj", "odd"])
def test_released_hffl_has_the_authors_value_and_gradient(size):
    arrays = Original("wast-released").arrays
    value, gradient = (torch.tensor(arrays[f"hffl_{size}{part}"]) for part in ("", "_gradient"))
    forecast = seeded_frames("forecast", gradient.shape).requires_grad_()
    hffl = wast.create_model("wast-released", (4, 2, 32, 32), width=2, blocks=1).hffl
    loss = hffl(forecast, seeded_frames("truth", gradient.shape))
    loss.backward()
    # Both are tiny, so only a relative tolerance says anything.
    torch.testing.assert_close(loss, value, rtol=1e-5, atol=0)
    torch.testing.assert_close(forecast.grad, gradient, rtol=0, atol=1e-5 * gradient.abs().max())


@pytest.mark.parametrize(("scale", "original"), [(1, 0.098540224), (5, 0.29250503)])
def test_tau_regulariser_has_the_original_value(scale, original):
    forecast, truth = (
        scale * seeded_frames(name, (2, 4, 2, 6, 7)) for name in ("forecast", "truth")
    )
    assert change_divergence(forecast, truth).item() == pytest.approx(original, rel=1e-5)
