import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

import wast
from wast import analysis


@pytest.mark.parametrize("wavelet", analysis.WAVELETS)
def test_bands_equal_pywavelets_at_each_level(wavelet):
    frames = np.random.default_rng(0).normal(size=(5, 2, 13, 18)).astype(np.float32)
    bands = analysis.decompose(frames, wavelet, levels=2)
    assert len(bands) == 16
    for level in (1, 2):
        expected = pywt.dwtn(frames, wavelet, "periodization", axes=(0, 2, 3))
        for key, band in expected.items():
            name = key.replace("a", "L").replace("d", "H")
            np.testing.assert_allclose(bands[f"level{level}.{name}"], band, atol=1e-5)
        frames = expected["aaa"]


@given(st.floats(0.1, 3), st.floats(-300, 300))
def test_energy_is_shared_as_the_variance_is_whatever_the_offset(amplitude, offset):
    t, _, y, x = np.indices((4, 1, 8, 8))
    frames = offset + (-1.0) ** (t + y) + amplitude * (-1.0) ** (x // 2)
    shares = analysis.band_energy(analysis.decompose(frames, levels=2))
    assert "level1.LLL" not in shares
    assert shares["level1.HHL"] == pytest.approx(1 / (1 + amplitude**2), abs=1e-3)
    assert shares["level1.HHL"] + shares["level2.LLH"] == pytest.approx(1, abs=1e-3)


def test_a_blurred_checkerboard_shows_in_its_own_band():
    _, _, y, x = np.indices((4, 1, 8, 8))
    frames = (-1.0) ** (y + x) * np.reshape([1, 1, 2, 2], (4, 1, 1, 1))
    result = analysis.compare(frames, ["persistence"], now=2, steps=2)
    errors = analysis.error_by_band(result)["persistence"]
    assert errors == pytest.approx(dict.fromkeys(errors, 0) | {"level1.LHH": 1})
    kept = analysis.energy_kept(result)["persistence"]
    assert kept["level1.LHH"] == pytest.approx(0.25)
    assert np.isnan(kept["level1.HHH"])


def test_a_coast_is_missing_and_not_an_edge():
    frames = np.full((2, 1, 8, 8), 300.0)
    frames[..., :3] = np.nan
    edges = analysis.decompose(frames)["level1.LLH"]
    assert np.isnan(edges[..., :2]).all()
    np.testing.assert_allclose(edges[..., 2:], 0, atol=1e-9)


def test_too_many_levels_are_refused(clip):
    with pytest.raises(wast.InputError, match="1 to 2 levels"):
        analysis.decompose(clip, levels=3)
