"""The metrics against hand arithmetic, scikit-image and PyWavelets."""

import math

import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from wast import InputError
from wast.metrics import Scorer, Scoring, perceptual, score, skill, value_range

NAN = float("nan")


def pair(shape=(3, 2, 3, 12, 17), seed=0):
    """A truth in 0..1, and a forecast that overshoots that range."""
    rng = np.random.default_rng(seed)
    truth = rng.random(shape, dtype=np.float32)
    return truth + rng.normal(0, 0.2, shape).astype(np.float32), truth


def frames_of(*arrays):
    return zip(*(a.reshape(-1, *a.shape[2:]).astype(np.float64) for a in arrays), strict=True)


def row(*values):
    return np.array(values, np.float32).reshape(1, 1, 1, -1)


def test_errors_by_hand_leave_out_missing_truth():
    scores = score(row(1, 5, 100, NAN), row(2, 2, NAN, NAN), picture=False)
    assert (scores["mse"], scores["mae"], scores["rmse"]) == (5, 2, math.sqrt(5))


def test_rmse_is_the_root_of_the_pooled_error_and_leads_are_kept_apart():
    forecast = np.array([1, 7], np.float32).reshape(2, 1, 1, 1)
    scores = score(forecast, 0 * forecast)
    assert scores["rmse"] == 5
    assert scores.by_lead["rmse"] == [1, 7]


@pytest.mark.parametrize("bad", [NAN, math.inf])
@pytest.mark.parametrize("protocol", ["standard", "openstl"])
def test_a_broken_forecast_never_scores(bad, protocol):
    forecast, truth = pair()
    forecast[0, 0, 0, 5, 5] = bad
    scores = score(forecast, truth, thresholds=[0.5], protocol=protocol)
    assert all(math.isnan(figure) for figure in scores.overall.values())


@pytest.mark.parametrize(("offset", "span"), [(0, 1), (280, 5), (101_325, 2000), (0, 1e-9)])
def test_ssim_and_psnr_equal_scikit_image(offset, span):
    forecast, truth = (offset + span * array for array in pair())
    scores = score(forecast, truth, data_range=[span])
    each = [
        structural_similarity(f, t, data_range=span, channel_axis=0)
        for f, t in frames_of(forecast, truth)
    ]
    assert scores["ssim"] == pytest.approx(np.mean(each), abs=1e-6)
    assert scores["psnr"] == pytest.approx(
        peak_signal_noise_ratio(truth, forecast, data_range=span)
    )


def test_ssim_skips_the_windows_that_touch_a_gap():
    forecast, truth = pair((1, 1, 1, 12, 17))
    expected = structural_similarity(forecast[0, 0, 0, :, 4:], truth[0, 0, 0, :, 4:], data_range=1)
    truth[..., :4] = NAN
    assert score(forecast, truth)["ssim"] == pytest.approx(expected, abs=1e-6)


def test_frames_smaller_than_the_window_have_no_ssim():
    assert "ssim" not in score(*pair((1, 1, 1, 6, 30))).overall


def test_openstl_protocol_follows_the_published_definitions():
    forecast, truth = pair()
    scores = score(forecast, truth, protocol="openstl")
    clipped = list(frames_of(forecast.clip(0, 1), truth))
    mse = np.square(forecast - truth).sum((2, 3, 4)).mean()
    expected = {
        "mse": mse,
        "mae": np.abs(forecast - truth).sum((2, 3, 4)).mean(),
        "rmse": np.sqrt(mse),
        "ssim": np.mean([structural_similarity(*p, data_range=2, channel_axis=0) for p in clipped]),
        "psnr": np.mean([peak_signal_noise_ratio(t, f, data_range=1) for f, t in clipped]),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-5)


def test_openstl_scores_weather_per_value_and_averages_the_variables_roots():
    forecast = np.array([1, 7, 2, 2], np.float32).reshape(1, 4, 1, 1).repeat(3, axis=3)
    scores = score(forecast, 0 * forecast, protocol="openstl", variables="ttuu", picture=False)
    assert (scores["mse"], scores["mae"], scores["rmse"]) == (14.5, 3, 3.5)
    assert scores.by_channel["rmse"] == [1, 7, 2, 2]


def test_critical_success_index_by_hand():
    # Two hits (one exactly at the threshold), a miss, a false alarm, a correct no and a gap.
    scores = score(row(1, 3, 0, 2, 0, 9), row(1, 2, 2, 0, 0, NAN), thresholds=[1, 50])
    assert scores["csi_1"] == 0.5
    assert math.isnan(scores["csi_50"])


def test_latitude_weighting_by_hand():
    forecast = np.array([[1, 1], [2, 9]], np.float32)[None, None]
    truth = np.array([[0, 0], [0, NAN]], np.float32)[None, None]
    expected = math.sqrt((1 + 1 + 0.5 * 4) / (1 + 1 + 0.5))
    assert score(forecast, truth, latitudes=[0, 60])["latitude_rmse"] == pytest.approx(expected)


def test_subbands_equal_pywavelets():
    forecast, truth = pair((2, 2, 1, 6, 10))
    forecast[..., ::2] += 1  # Vertical stripes, which tell the two edge bands apart.
    bands = pywt.dwtn(forecast - truth, "haar", axes=(-2, -1))
    scores = score(forecast, truth)
    for ours, theirs in {"LL": "aa", "LH": "ad", "HL": "da", "HH": "dd"}.items():
        energy = np.square(bands[theirs]).sum() / truth.size
        assert scores[f"mse_{ours}"] == pytest.approx(energy, rel=1e-5)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(["standard", "openstl"]))
def test_subbands_add_up_to_the_mse_at_any_size(height, width, protocol):
    scores = score(*pair((1, 2, 2, height, width)), protocol=protocol)
    parts = [figure for key, figure in scores.overall.items() if key.startswith("mse_")]
    assert sum(parts) == pytest.approx(scores["mse"])


@given(st.integers(1, 7), st.integers(0, 7), st.sampled_from(["standard", "openstl"]))
def test_scores_do_not_depend_on_batches_or_on_who_saw_them(batch, cut, protocol):
    forecast, truth = map(torch.from_numpy, pair((7, 2, 2, 9, 16)))
    truth[:3, :, :, :, :5] = truth[6, 0] = NAN  # Batches then weigh differently.
    options = {"protocol": protocol, "thresholds": [0.5], "latitudes": range(0, 90, 10)}
    first, second = Scorer(Scoring(**options)), Scorer(Scoring(**options))
    for scorer, rows in ((first, range(cut)), (second, range(cut, 7))):
        for start in range(0, len(rows), batch):
            chosen = list(rows[start : start + batch])
            scorer.update(forecast[chosen], truth[chosen])
    first.merge(second)
    whole = score(forecast, truth, **options)
    assert first.result().overall == pytest.approx(whole.overall, rel=1e-6)


def test_skill_and_value_range():
    np.testing.assert_array_equal(skill([1, 4, 0, 1], [4, 4, 0, 0]), [0.75, 0, NAN, NAN])
    clip = np.array([[1, 5, NAN], [4, 5, NAN], [NAN, 5, NAN]]).reshape(3, 3, 1, 1)
    assert value_range(clip) == [3, 1, 1]
    assert value_range([clip, clip + 2]) == [5, 2, 1]


def test_lpips_gets_clipped_colour_frames_and_skips_those_with_gaps(monkeypatch):
    def distance(forecast, truth, normalize):
        assert normalize and forecast.shape[1] == 3
        return (forecast - truth).abs().mean((1, 2, 3), keepdim=True)

    monkeypatch.setattr(perceptual, "_network", lambda device: distance)
    forecast, truth = np.full((2, 1, 32, 32), 3.0), np.full((2, 1, 32, 32), 0.75)
    truth[1, 0, 0, 0] = NAN
    assert score(forecast, truth, metrics=["lpips"])["lpips"] == 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["sim"]}, "did you mean 'ssim'"),
        ({"protocol": "opnstl"}, "did you mean 'openstl'"),
        ({"thresholds": [NAN]}, "finite"),
        ({"metrics": ["lpips"], "picture": False}, "compares pictures"),
        ({"metrics": ["lpips"]}, "at least 31 pixels"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        score(*pair(), **options)


def test_unequal_shapes_are_refused_rather_than_broadcast():
    forecast, truth = pair()
    with pytest.raises(InputError, match="must both be"):
        score(forecast[:, :1], truth)
