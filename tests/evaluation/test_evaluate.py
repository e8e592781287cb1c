"""Evaluation gives every forecaster the same targets, and scores that can be worked out by hand."""

import json
import math
import tracemalloc

import numpy as np
import pytest
import torch

import wast
from wast import InputError
from wast.data import ClipWindows, Dataset, Span
from wast.forecasters import Card, NeuralForecaster, Pipeline
from wast.training.evaluation import evaluate, spread


def dataset_of(*spans, frames=(2, 3), **fields):
    windows = ClipWindows(spans, *frames)
    return Dataset("toy", windows, windows, windows, windows[0].shape[1:], **fields)


def ramp(length, slope=1.0):
    """Every pixel rises by `slope` a frame."""
    return np.ones((1, 1, 8, 9), np.float32) * slope * np.arange(length).reshape(-1, 1, 1, 1)


def noise(length, channels=1):
    return np.random.default_rng(0).random((length, channels, 8, 9), dtype=np.float32)


def network():
    torch.manual_seed(0)
    card = Card("wast", {"width": 2, "blocks": 1}, (2, 1, 8, 9), 2)
    return NeuralForecaster(Pipeline(card), "net", "cpu")


def test_scores_of_a_ramp_by_hand():
    report = evaluate(["linear", "persistence", "mean"], dataset_of(ramp(12)))
    assert report.scores["persistence"].by_lead["mse"] == [1, 4, 9]
    assert report.scores["linear"]["skill"] == 1
    assert report.scores["mean"].by_lead["skill"][0] == 1 - 2.5**2
    # The mean looks four frames back, which costs all three the first two of the eight windows.
    assert report.windows == 6
    assert "2 windows lack 4 past frames" in report.table()


def test_baselines_reach_into_earlier_history_and_move_no_other_score():
    clip = np.tile(noise(5), (6, 1, 1, 1))
    clip[10:, :, 0, 0] = np.where(np.arange(20) % 4, np.nan, 1)[:, None]
    data = dataset_of(Span(clip, 10), period=5)
    alone, beside = evaluate(["linear"], data), evaluate(["linear"], data, baselines=True)
    assert list(beside.scores) == ["linear", "persistence", "optical-flow", "seasonal"]
    assert beside.scores["linear"].overall == alone.scores["linear"].overall
    assert beside.scores["seasonal"]["mse"] < beside.scores["persistence"]["mse"] / 50


def test_a_baseline_that_would_cost_windows_is_left_out_and_says_so():
    report = evaluate([], dataset_of(noise(12), period=5), baselines=True)
    assert (report.windows, list(report.scores)) == (8, ["persistence", "optical-flow"])
    assert "seasonal is left out" in report.table()


def test_pixels_with_no_past_or_no_truth_are_not_scored():
    clip = ramp(5)
    clip[:2, :, 0], clip[3, :, 1], clip[4, :, 1] = np.nan, np.nan, np.inf
    scores = evaluate(["persistence"], dataset_of(clip)).scores["persistence"]
    assert scores.by_lead["mse"] == [1, 4, 9]
    assert scores["mse"] == pytest.approx((7 * 1 + 6 * 4 + 6 * 9) / 19)


def test_scenes_are_scored_apart_and_compared_by_geometric_mean():
    step = np.zeros((5, 1, 8, 9), np.float32)
    step[1:] = 1
    step[2:] = 3
    spans = (
        Span(step, group="step"),
        Span(ramp(5) ** 2, group="square"),
        Span(0 * step, group="still"),
    )
    report = evaluate(["linear", "persistence"], dataset_of(*spans))
    assert report.scores["linear"].by_group == pytest.approx(
        {"step": 2 / 3, "square": (4 + 36 + 144) / 3, "still": 0}
    )
    expected = math.sqrt((2 / 3) / 4 * 184 / (9 + 64 + 225))
    assert report.to_dict()["scores"]["linear"]["scene_ratio"]["persistence"] == pytest.approx(
        expected
    )
    assert "× persistence, geometric mean" in report.table()


def test_scenes_may_differ_in_size():
    data = dataset_of(Span(ramp(6), group="large"), Span(ramp(5, 2)[..., :3], group="small"))
    scores = evaluate(["persistence"], data, metrics=["mse"]).scores["persistence"]
    assert scores.by_group == pytest.approx({"large": 14 / 3, "small": 56 / 3})
    summed = evaluate(["persistence"], data, protocol="openstl").scores["persistence"]
    assert summed["mse"] == pytest.approx((2 * 72 * 14 / 3 + 24 * 56 / 3) / 3)


def test_batch_size_changes_no_score_and_no_random_number_is_drawn():
    model, data = network(), dataset_of(noise(15), latitudes=np.linspace(-70, 70, 8))
    state = torch.get_rng_state()
    one, many = (evaluate([model], data, batch_size=size, thresholds=[0.1]) for size in (1, 4))
    assert "latitude_rmse" in one.scores["net"].overall
    assert one.scores["net"].overall == pytest.approx(many.scores["net"].overall, rel=1e-5)
    assert torch.equal(state, torch.get_rng_state())


def test_a_long_forecast_begins_with_the_short_one():
    model, clip = network(), noise(32)
    long, short = (evaluate([model], dataset_of(clip[: 2 + n], frames=(2, n))) for n in (30, 20))
    assert long.scores["net"].by_lead["mse"][:20] == short.scores["net"].by_lead["mse"]


def test_an_all_zero_sequence_gives_strict_json():
    report = evaluate([network()], dataset_of(0 * noise(6)), baselines=True, cost=True)
    scores = json.loads(json.dumps(report.to_dict(), allow_nan=False))["scores"]
    assert math.isfinite(scores["net"]["mse"])
    assert scores["optical-flow"]["mse"] == 0
    assert scores["persistence"]["psnr"] is scores["net"]["skill"] is None


def test_cost_counts_every_pass_of_a_rolled_forecast():
    once, twice = (
        evaluate([network()], dataset_of(noise(6), frames=(2, n)), cost=True).costs["net"]
        for n in (2, 4)
    )
    assert twice.multiply_adds == 2 * once.multiply_adds > 0


def test_every_figure_names_its_convention_and_units():
    data = dataset_of(noise(8, channels=2), units="K", channels=("warm", "cold"))
    report = evaluate(["linear"], data, thresholds=[0.5], cost=True)
    whole = report.to_dict()
    figures = {k for k, v in whole["scores"]["linear"].items() if not isinstance(v, dict)}
    assert figures == set(whole["conventions"])
    assert whole["conventions"]["rmse"].endswith("K")
    assert "cold" in report.table()
    published = evaluate(["linear"], data, protocol="openstl")
    assert "openstl protocol" in published.table()
    assert "ssim" not in published.scores["linear"].overall


def test_a_cap_spreads_its_windows_over_the_split():
    assert spread(101, 5) == [0, 25, 50, 75, 100]
    data = dataset_of(ramp(12) ** 2, frames=(1, 1))
    report = evaluate(["persistence"], data, metrics=["mae"], max_windows=3)
    assert report.scores["persistence"]["mae"] == (1 + 11 + 21) / 3


def test_memory_does_not_grow_with_the_data():
    def peak(length):
        data = dataset_of(np.broadcast_to(np.float32(1), (length, 1, 32, 32)), picture=True)
        tracemalloc.start()
        evaluate(["persistence"], data, metrics=["mse"], batch_size=8)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(20)
    assert peak(400) < 1.2 * peak(40)


def test_forecasters_of_one_name_are_kept_apart():
    pair = [wast.load("mean", in_frames=1), wast.load("mean", in_frames=2)]
    assert list(evaluate(pair, dataset_of(noise(8))).scores) == ["mean", "mean (2)"]


def test_what_cannot_be_evaluated_is_refused_with_the_cause():
    with pytest.raises(InputError, match="takes 1-channel frames but these have 3"):
        evaluate([network()], dataset_of(noise(8, channels=3)))
    with pytest.raises(InputError, match="seasonal needs 48 past frames"):
        evaluate([wast.load("seasonal", period=48)], dataset_of(noise(8)))
    with pytest.raises(InputError, match="did you mean 'validation'"):
        evaluate(["linear"], dataset_of(noise(8)), "valid")
    with pytest.raises(InputError, match="nothing to evaluate"):
        evaluate([], dataset_of(noise(8)))
