import numpy as np
import pytest
import pywt
import torch

import wast
from wast import analysis
from wast.forecasters import Preprocessing
from wast.models import Progress


@pytest.mark.parametrize(
    "preprocessing", [None, Preprocessing("clip", base="last"), Preprocessing("none")]
)
@pytest.mark.parametrize("variant", ["paper", "released"])
def test_the_parts_add_up_to_the_loss_that_training_minimises(
    clip, make_model, preprocessing, variant
):
    model = make_model(preprocessing=preprocessing, hffl=variant, hffl_weight=0.5, hffl_levels=2)
    clip.frames[9, 0, 3, 4] = np.nan
    parts = analysis.hffl_breakdown(analysis.compare(clip, [model]))["wast"]
    frames = torch.from_numpy(clip.frames)[None]
    trained = model.pipeline.training_loss(frames[:, 4:8], frames[:, 8:], Progress()).item()
    assert parts.mse + 0.5 * parts.loss == pytest.approx(trained, rel=1e-4)


def test_spectra_are_centred_and_alpha_zero_leaves_plain_mse(clip):
    result = analysis.compare(clip, ["persistence"], steps=2)
    parts = analysis.hffl_breakdown(result, alpha=0, tau=0.2)["persistence"]
    error = result.error() / result.past.frames.std((0, 2, 3), keepdims=True)
    diagonal = pywt.dwtn(error, "haar", axes=(2, 3))["dd"]
    power = np.fft.fftshift(np.abs(np.fft.fft2(diagonal, norm="ortho")) ** 2, (2, 3))
    np.testing.assert_allclose(parts.weighted["level1.HH"], power, rtol=1e-3, atol=1e-4)
    assert parts.weight["level1.LL"][0, 0, 3, 5] == 0
    assert parts.weight["level1.LL"][0, 0, 0, 0] == 1
    assert sum(parts.mse_by_band.values()) == pytest.approx(parts.mse, rel=1e-5)


@pytest.mark.parametrize("setting", [{"alpha": -1}, {"tau": np.nan}, {"levels": 0}, {"levels": 9}])
def test_impossible_settings_are_refused(clip, setting):
    with pytest.raises(wast.InputError):
        analysis.hffl_breakdown(analysis.compare(clip, ["persistence"]), **setting)
