import numpy as np
import pytest
from skimage.metrics import structural_similarity

import wast
from wast import analysis


def test_models_see_only_the_past_and_are_scored_on_the_same_frames(clip, model):
    seasonal = wast.load("seasonal", period=6)
    result = analysis.compare(clip, [model, "persistence", seasonal], now=6, steps=3)
    np.testing.assert_array_equal(result.past.frames, clip.frames[2:6])
    np.testing.assert_array_equal(result.truth.frames, clip.frames[6:9])
    np.testing.assert_array_equal(result.forecasts["seasonal"].frames, clip.frames[:3])
    np.testing.assert_array_equal(result.error("persistence"), clip.frames[5] - clip.frames[6:9])
    np.testing.assert_array_equal(result.series(1, 3, 7)["truth"], clip.frames[6:9, 1, 3, 7])
    assert result.fed_back == {"wast": 2, "persistence": None, "seasonal": None}


def test_scores_equal_hand_arithmetic_and_scikit_image(clip):
    result = analysis.compare(clip, ["linear", "persistence"], now=6, steps=2)
    truth, forecast = clip.frames[6:8].astype(float), result.forecast().frames.astype(float)
    card = analysis.scorecard(result)
    mse = np.square(forecast - truth).mean()
    assert card["linear"]["mse"] == pytest.approx(mse)
    held = np.square(clip.frames[5] - truth).mean()
    assert card["linear"]["skill"] == pytest.approx(1 - mse / held)
    assert card["persistence"]["skill"] == 0
    ssim = [
        structural_similarity(forecast[t, c], truth[t, c], data_range=np.ptp(truth[:, c]))
        for t, c in np.ndindex(2, 2)
    ]
    assert card["linear"]["ssim"] == pytest.approx(np.mean(ssim), abs=1e-3)
    by_lead = analysis.scores_by_lead(result)["linear"]["mae"]
    np.testing.assert_allclose(by_lead, np.abs(forecast - truth).mean((1, 2, 3)))


def test_a_forecast_past_the_end_is_scored_only_where_there_is_truth(clip):
    result = analysis.compare(clip, ["persistence"], now=9, steps=3)
    assert np.isnan(result.truth.frames[1:]).all()
    assert result.truth.times[-1] == np.datetime64("2020-01-03T18")
    mse = np.square(clip.frames[9] - clip.frames[8]).mean()
    assert analysis.scorecard(result)["persistence"]["mse"] == pytest.approx(mse)
    assert sum(analysis.error_by_band(result)["persistence"].values()) == pytest.approx(mse)
    assert np.isnan(analysis.scores_by_lead(result)["persistence"]["mse"][1:]).all()


def test_without_any_truth_there_are_forecasts_and_no_scores(clip, model):
    result = analysis.compare(clip[:4], [model])
    assert result.truth is None
    assert len(result.forecast()) == 2
    for scores in (
        analysis.scorecard,
        analysis.scores_by_lead,
        analysis.error_by_band,
        analysis.energy_kept,
        analysis.hffl_breakdown,
    ):
        assert scores(result) == {}


def test_missing_values_spoil_no_score(clip, model):
    clip.frames[:, :, :2] = np.nan
    clip.frames[:8, :, 5, 5] = np.nan  # Has a truth but no past.
    clip.frames[9, 0, 7, 7] = np.inf
    result = analysis.compare(clip, [model, "persistence"])
    assert np.isfinite(list(analysis.scorecard(result)["wast"].values())).all()
    assert np.isfinite(list(analysis.energy_kept(result)["wast"].values())).all()
    assert np.isfinite(analysis.hffl_breakdown(result)["wast"].loss)


def test_a_model_that_does_not_fit_is_skipped_with_its_reason(clip, model):
    grey = clip.frames[:, :1]
    result = analysis.compare(grey, [model, "persistence"])
    assert list(result.forecasts) == ["persistence"]
    assert "2-channel" in result.skipped["wast"]
    with pytest.raises(wast.InputError, match="2-channel"):
        analysis.compare(grey, [model])


def test_models_of_one_name_are_both_kept(clip):
    models = [wast.load("mean", in_frames=count) for count in (2, 3)]
    assert list(analysis.compare(clip, models, now=5).forecasts) == ["mean", "mean (2)"]


@pytest.mark.parametrize("options", [{"now": 0}, {"now": 11}, {"now": -1}, {"steps": 0}])
def test_a_window_outside_the_clip_is_refused(clip, options):
    with pytest.raises(wast.InputError):
        analysis.compare(clip, ["persistence"], **options)
