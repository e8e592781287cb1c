"""Blended training windows, on made-up records whose right answers are known."""

import numpy as np
import pytest

from wast import InputError
from wast.data import load_dataset
from wast.data.scenarios.cycles import BlendedCounts, BlendedWeather
from wast.data.windows import Span


def drawn(windows, index, count=300):
    rng = np.random.default_rng(0)
    return np.stack([windows.draw(index, rng) for _ in range(count)])


def cycle(period, length):
    pattern = np.random.default_rng(0).uniform(100, 300, (period, 1, 6, 8)).astype(np.float32)
    return pattern[np.arange(length) % period]


def test_weather_that_only_repeats_its_day_keeps_its_future():
    frames = cycle(4, 200)
    windows = drawn(BlendedWeather([frames], 4, 4), 5)
    np.testing.assert_allclose(windows[:, 4:] - frames[9:13], 0, atol=0.01)
    assert (windows[:, :4] - frames[5:9]).std() == pytest.approx(0.5, rel=0.05)


def test_blended_weather_departs_from_the_usual_as_far_as_real_weather():
    usual = cycle(4, 200)
    frames = usual + np.random.default_rng(1).normal(0, 3, usual.shape).astype(np.float32)
    future = drawn(BlendedWeather([frames], 4, 4), 5)[:, 4:]
    assert (future - usual[9:13]).std() == pytest.approx(3, rel=0.15)
    assert (future - frames[9:13]).std() > 2


def test_counts_keep_their_time_of_week_and_gaps_lie_only_in_the_past():
    frames = cycle(7 * 48, 1100)
    windows = drawn(BlendedCounts([frames], 4, 4), 5)
    np.testing.assert_allclose(windows[:, 4:].mean(0), frames[9:13], rtol=0.03)
    empty = ~windows.any((2, 3, 4))
    assert 0 < empty[:, :4].any(1).mean() < 0.06
    assert not empty[:, 4:].any()


@pytest.mark.parametrize("kind", [BlendedWeather, BlendedCounts])
def test_blends_take_nothing_from_held_out_frames_and_leave_the_record_as_it_is(kind):
    frames = cycle(4, 900)
    frames[300:400] = np.nan
    before = frames.copy()
    windows = kind([Span(frames, 0, 300), Span(frames, 400)], 4, 4)
    assert all(np.isfinite(drawn(windows, index, 30)).all() for index in (10, 292, 293, 590))
    np.testing.assert_array_equal(frames, before)
    np.testing.assert_array_equal(windows[293], before[400:408])


def test_fewer_validation_days_lengthen_training_and_leave_the_test(shared):
    usual, longer = (
        load_dataset("nytaxi", root=shared / "data", validation_days=days) for days in (14, 2)
    )
    assert [len(usual.train), len(longer.train), len(longer.validation)] == [2777, 3353, 89]
    np.testing.assert_array_equal(longer.validation[-1], usual.validation[-1])
    np.testing.assert_array_equal(longer.test[0], usual.test[0])


@pytest.mark.parametrize("days", [0, 15, 1.5, "2"])
def test_validation_days_outside_the_file_are_refused(days):
    with pytest.raises(InputError, match="from 1 to 14"):
        load_dataset("nytaxi", validation_days=days)
