import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from wast import InputError, dwt, idwt
from wast.ops.wavelet import describe_band

FAMILIES = ["haar", "db2", "db5", "sym4", "coif1", "bior2.2", "rbio3.1"]


@pytest.mark.parametrize("wavelet", FAMILIES)
@given(size=st.tuples(st.integers(1, 9), st.integers(1, 21), st.integers(1, 21)))
def test_three_levels_equal_pywavelets_and_invert(wavelet, size):
    video = np.random.default_rng(0).normal(size=(2, *size))
    ours = torch.from_numpy(video)
    for _ in range(3):
        expected = pywt.dwtn(video, wavelet, mode="periodization", axes=(1, 2, 3))
        bands = dwt(ours, wavelet)
        assert len(bands) == 8
        for name, band in bands.items():
            key = name.replace("L", "a").replace("H", "d")
            np.testing.assert_allclose(band, expected[key], atol=1e-9)
        np.testing.assert_allclose(idwt(bands, wavelet, size=ours.shape[1:]), video, atol=1e-9)
        video, ours = expected["aaa"], bands["LLL"]


@pytest.mark.parametrize(
    ("axis", "words"), [(0, "flicker"), (1, "horizontal stripes"), (2, "vertical stripes")]
)
def test_a_pure_pattern_lands_in_the_band_whose_label_says_so(axis, words):
    video = torch.from_numpy((-1.0) ** np.indices((4, 6, 8))[axis])
    (lit,) = [name for name, band in dwt(video).items() if band.abs().max() > 1e-9]
    assert words in describe_band(lit)


def test_gradients_match_finite_differences():
    x = torch.randn(3, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: tuple(dwt(x, "db2", (0, 1)).values()), x)


def test_a_continuous_wavelet_is_refused():
    with pytest.raises(InputError, match="haar"):
        dwt(torch.zeros(2, 2, 2), "morl")
