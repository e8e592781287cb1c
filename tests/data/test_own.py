"""A user's own data: its splits, its windows and the cache behind them."""

import pickle
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import wast
from wast import InputError
from wast.data import ClipWindows, Span, load_dataset
from wast.data.splitting import longest_window, split


def numbered(count):
    return np.arange(count, dtype="float32").reshape(-1, 1, 1, 1) * np.ones((1, 1, 5, 6), "float32")


def numbers(window):
    return window[:, 0, 0, 0].astype(int).tolist()


@settings(max_examples=200)
@given(
    st.lists(st.integers(1, 150), min_size=1, max_size=6), st.integers(1, 12), st.integers(1, 12)
)
def test_splits_share_no_frame_and_each_holds_a_window(lengths, in_frames, out_frames):
    window = in_frames + out_frames
    if window > longest_window(lengths):
        with pytest.raises(InputError, match="the longest has"):
            split(lengths, in_frames, out_frames)
        return
    made = split(lengths, in_frames, out_frames)
    assert made.train and made.validation and made.test
    parts = made.train + made.validation + made.test
    assert all(
        0 <= part.start <= part.stop - window <= lengths[part.clip] - window for part in parts
    )
    frames = [(part.clip, frame) for part in parts for frame in range(part.start, part.stop)]
    assert len(frames) == len(set(frames))


def test_one_clip_is_split_by_time_with_gaps(tmp_path):
    np.save(tmp_path / "a.npy", numbered(200))
    data = load_dataset(tmp_path / "a.npy")
    ends = [
        (numbers(w[0])[0], numbers(w[-1])[-1]) for w in (data.train, data.validation, data.test)
    ]
    assert ends == [(0, 151), (156, 175), (180, 199)]
    assert "frames 180-199 to test" in data.description


@pytest.mark.parametrize("shape", [(6, 9, 3, 10, 12), (6, 9, 10, 12, 1)])
def test_an_array_of_clips_is_split_by_clip(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.arange(6.0).reshape(-1, 1, 1, 1, 1) * np.ones(shape))
    data = load_dataset(tmp_path / "a.npy")
    clips = [set(np.unique(list(w))) for w in (data.train, data.validation, data.test)]
    assert clips == [{0, 1, 2, 3}, {4}, {5}]
    assert data.frame_shape[1:] == (10, 12)


def test_a_folder_of_sequences_leaves_out_the_short_ones(tmp_path):
    for number, length in enumerate([10, 3, 9, 8]):
        np.save(tmp_path / f"{number}.npy", numbered(length) + 100 * number)
    data = load_dataset(tmp_path, 4, 4)
    assert [numbers(w[0])[0] for w in (data.train, data.validation, data.test)] == [0, 200, 300]
    assert "Left out: 1" in data.description


def test_short_data_gets_shorter_windows_unless_they_were_asked_for(tmp_path):
    np.save(tmp_path / "a.npy", numbered(16))
    train = load_dataset(tmp_path / "a.npy").train
    assert (train.in_frames, train.out_frames) == (3, 2)
    with pytest.raises(InputError, match="at most 5 in all"):
        load_dataset(tmp_path / "a.npy", 4, 4)


def save_field(path, hours):
    times = np.datetime64("2020-01-01") + np.asarray(hours) * np.timedelta64(1, "h")
    coordinates = {"time": times, "lat": np.linspace(60, 20, 5), "lon": np.arange(6.0)}
    field = xr.DataArray(numbered(len(times))[:, 0], coordinates, attrs={"units": "K"})
    field.to_dataset(name="air").to_netcdf(path)


def test_labels_give_the_period_latitudes_and_units(tmp_path):
    save_field(tmp_path / "a.nc", 6 * np.arange(40))
    data = load_dataset(tmp_path / "a.nc")
    assert (data.period, data.units, data.latitudes.tolist()) == (4, "K", [60, 50, 40, 30, 20])


def test_no_window_spans_a_gap_in_time(tmp_path):
    hours = np.delete(np.arange(104), [20, 21, 50, 85])
    save_field(tmp_path / "a.nc", hours)
    data = load_dataset(tmp_path / "a.nc", 2, 2)
    assert data.period == 24
    for windows in (data.train, data.validation, data.test.with_history(14)):
        assert {step for w in windows for step in np.diff(hours[numbers(w)])} == {1}
    assert len(data.train) == 76 - 3 * 3
    assert "span a gap" in data.description


@pytest.mark.parametrize("room", [0, 6000, 2**30])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_cached_windows_and_crops_equal_the_file(tmp_path, monkeypatch, room, dtype):
    monkeypatch.setattr("wast.data.cache._LARGEST_FILE", room)
    monkeypatch.setattr("wast.data.cache._RUN_FRAMES", 3)
    array = np.random.default_rng(0).uniform(0, 255, (50, 3, 7, 9)).astype(dtype)
    np.save(tmp_path / "a.npy", array)
    frames = wast.read_clip(tmp_path / "a.npy").frames
    cached = load_dataset(tmp_path / "a.npy", 3, 2).train
    plain = ClipWindows([frames], 3, 2)
    for index in np.random.default_rng(0).permutation(len(cached)):
        np.testing.assert_array_equal(cached[index], frames[index : index + 5])
        crops = [w.draw_crop(index, np.random.default_rng(index), 4) for w in (cached, plain)]
        np.testing.assert_array_equal(*crops)
    # Spawned workers receive a data set this way.
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cached))[3], frames[3:8])


def test_memory_does_not_grow_with_the_data(tmp_path):
    peaks = []
    for frames in (600, 600, 6000):
        path = tmp_path / f"{len(peaks)}.npy"
        np.save(path, np.ones((frames, 32, 32), "float32"))
        tracemalloc.start()
        windows = load_dataset(path).train
        assert all(windows[index].all() for index in range(0, len(windows), 8))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]  # The first round pays for imports.


def test_a_longer_history_keeps_the_targets_and_drops_windows_without_one():
    windows = ClipWindows([Span(numbered(12), 1, 11, group="a"), numbered(3)], 2, 1, stride=3)
    assert [numbers(w) for w in windows] == [[1, 2, 3], [4, 5, 6], [7, 8, 9], [0, 1, 2]]
    longer = windows.with_history(4)
    assert [numbers(w) for w in longer] == [[2, 3, 4, 5, 6], [5, 6, 7, 8, 9]]
    assert (longer.group(1), windows.group(3)) == ("a", None)


def test_unknown_names_and_options_get_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="did you mean 'mmnist'"):
        load_dataset("mmnsit")
    with pytest.raises(InputError, match="did you mean 'period'"):
        load_dataset(tmp_path, perod=3)
