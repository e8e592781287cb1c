import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from wast import InputError, load
from wast.forecasters import CLASSICAL

NAN = np.nan


def series(*values):
    return np.array(values, np.float32).reshape(-1, 1, 1, 1)


def drifting(frames, right, down):
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(64, 96)), 2, mode="wrap")
    return np.stack([np.roll(texture, (down * t, right * t), (0, 1)) for t in range(frames)])[
        :, None
    ]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("persistence", {}, [7, 7, 7, 7]),
        ("linear", {}, [10, 13, 16, 19]),
        ("mean", {}, [3.5, 3.5, 3.5, 3.5]),
        ("seasonal", {"period": 3}, [2, 4, 7, 2]),
    ],
)
def test_forecasts_equal_hand_arithmetic(name, options, expected):
    forecast = load(name, **options).predict(series(99, 1, 2, 4, 7), steps=4)
    assert forecast.frames.ravel().tolist() == expected


def test_optical_flow_carries_a_texture_onwards():
    clip = 280 + 10 * drifting(5, right=2, down=-1)
    error = load("optical-flow").predict(clip[:2], steps=3).frames - clip[2:]
    assert np.abs(error[..., 12:-12, 12:-12]).mean() < 0.03 * clip.std()


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 5), (18, 432), (17, 17)])
def test_optical_flow_leaves_a_still_clip_of_any_size_still(size):
    still = np.broadcast_to(np.random.default_rng(0).random(size), (2, 1, *size))
    np.testing.assert_allclose(load("optical-flow").predict(still, 2).frames, still, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "past", "expected"),
    [
        ("persistence", [1, 2, NAN, NAN], 2),
        ("persistence", [1, 2, np.inf], 2),
        ("mean", [NAN, 2, NAN, 6], 3.5),
        ("linear", [0, NAN, NAN, NAN, 8], 10),
    ],
)
def test_gaps_are_filled_from_their_neighbours_in_time(name, past, expected):
    assert load(name).predict(series(*past), 1).frames.item() == expected


@pytest.mark.parametrize("name", CLASSICAL)
def test_only_pixels_missing_throughout_stay_missing(name):
    clip = drifting(5, right=2, down=1)
    clip[:, :, 10:30, 40:] = clip[-1] = clip[1, :, :5] = NAN
    model = load(name, **({"period": 2} if name == "seasonal" else {}))
    missing = np.isnan(model.predict(clip, 3).frames)
    assert (missing == np.isnan(clip).all(0)).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: load("linear").predict(series(1)), "needs 2 past frames but got 1"),
        (lambda: load("linear").predict(series(1, 2), steps=0), "from 1 to"),
        (lambda: load("linear").predict(series(1, 2), steps=10**4), "from 1 to"),
        (lambda: load("linear").predict(series(NAN, NAN)), "missing"),
        (lambda: load("seasonal"), "period"),
        (lambda: load("linear", period=3), "no option 'period'"),
        (lambda: load("persistance"), "did you mean 'persistence'"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(InputError, match=words):
        call()
