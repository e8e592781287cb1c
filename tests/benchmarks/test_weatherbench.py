"""WeatherBench, on yearly NetCDF files in its true layout."""

import pickle

import numpy as np
import pytest
import xarray as xr

from wast import InputError
from wast.data import load_dataset
from wast.data.benchmarks import weatherbench
from wast.data.benchmarks.weather_files import FOLDERS, Series
from wast.training.evaluation import evaluate

HOUR = np.timedelta64(1, "h")
NEW_YEAR = np.datetime64("2017-01-01T00", "ns")


def write(root, variable, hours, levels=None, rows=32, offset=0):
    """Each value is the hours since 2017 began, plus `offset` and 1000 times its level."""
    hours = np.array(hours)
    coordinates = {"time": NEW_YEAR + hours * HOUR}
    values = hours + offset
    if levels:
        coordinates["level"], values = levels, values[:, None] + 1000 * np.array(levels)
    coordinates["lat"] = (np.arange(rows) + 0.5) * 180 / rows - 90
    coordinates["lon"] = np.arange(2 * rows) * 180 / rows
    values = np.broadcast_to(np.float32(values)[..., None, None], (*values.shape, rows, 2 * rows))
    name = FOLDERS[variable]
    (root / name).mkdir(parents=True, exist_ok=True)
    for year, field in xr.DataArray(values, coordinates, name=variable).groupby("time.year"):
        field.to_netcdf(root / name / f"{name}_{year}_{180 / rows}deg.nc")


def corner(window, channel=0):
    return window[:, channel, 0, 0].astype(int).tolist()


def test_years_make_the_splits_and_windows_cross_files_but_not_gaps(tmp_path):
    # Some hours around each of three New Years: 2016's, 2017's and 2018's.
    hours = [*range(-8784 - 30, -8784 + 3), *range(-30, 30), *range(8760 - 20, 8760 + 20)]
    write(tmp_path / "weather_5_625deg", "t2m", hours)
    data = load_dataset("weather_t2m_5_625", root=tmp_path)
    assert corner(data.train[0])[0] == -8784 - 30
    assert max(corner(data.validation[-1])) < 0
    test = pickle.loads(pickle.dumps(data.test))
    assert all(np.diff(corner(window)).tolist() == [1] * 23 for window in test)
    assert (len(test), corner(test[0])[0], corner(test[7])[0]) == (7 + 15, 0, 8740)
    assert "lack 2010, 2011, 2012, 2013, 2014." in data.description


def test_scores_are_in_kelvins_beside_the_day_before(tmp_path):
    write(tmp_path / "weather", "t2m", range(-24, 28))
    data = load_dataset("weather_t2m_5_625", root=tmp_path)
    for protocol in ("standard", "openstl"):
        scores = evaluate(
            [], data, protocol=protocol, baselines=True, metrics=["mae", "latitude_rmse"]
        ).scores
        assert (scores["persistence"]["mae"], scores["seasonal"]["mae"]) == (6.5, 24)
        assert scores["seasonal"]["latitude_rmse"] == pytest.approx(24)


def test_humidity_takes_the_lowest_level_and_wind_stacks_its_components(tmp_path):
    folder = tmp_path / "weather_2_8125deg"
    write(folder, "r", range(5), levels=[50, 850, 1000], rows=64)
    write(folder, "u10", range(5), rows=64)
    write(folder, "v10", range(5), rows=64, offset=100)
    assert corner(load_dataset("weather_r_2_8125", 1, 1, root=tmp_path).test[0])[0] == 1_000_000
    wind = load_dataset("weather_uv10_2_8125", 1, 1, root=tmp_path)
    assert wind.test[0][0, :, 0, 0].tolist() == [0, 100]
    assert wind.frame_shape == wind.test[0].shape[1:] == (2, 64, 128)


def test_multi_variable_frames_are_six_hours_apart_unless_published_ones_are_asked_for(tmp_path):
    for index, variable in enumerate("rtuv"):
        levels = [50, 150, 500, 850]
        write(tmp_path / "weather", variable, range(0, 240, 3), levels, offset=1000 * index)
    data = load_dataset("weather_mv_4_4_s6_5_625", root=tmp_path)
    expected = [1000 * (level + index) for index in range(4) for level in (150, 500, 850)]
    assert data.test[0][0, :, 0, 0].tolist() == expected
    assert np.diff(corner(data.test[0])).tolist() == [6] * 7
    assert np.diff(corner(data.as_published().test[0])).tolist() == [36, 36, 30, 6, 36, 36, 36]
    assert data.channels[4] == "t 500 hPa"


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("weather_t2m_5_625", {}, (52_559, 17_495)),
        ("weather_tcc_1_40625", {"hours": 24}, (2_167, 706)),
        ("weather_mv_4_4_s6_5_625", {"protocol": "openstl"}, (54_019, 2_883)),
        ("weather_mv_4_28_s6_5_625", {"protocol": "openstl"}, (53_875, 2_739)),
    ],
)
def test_the_whole_calendar_gives_the_published_counts(monkeypatch, name, options, counts):
    times = np.arange("1979", "2019", HOUR, dtype="datetime64[h]").astype("datetime64[ns]")
    series = Series("", (), [], times, None, None, np.zeros(32))
    monkeypatch.setattr(weatherbench, "open_series", lambda *_: series)
    data = load_dataset(name, **options)
    assert (len(data.train), len(data.test)) == counts


def test_wrong_files_are_refused_with_the_cause(tmp_path):
    write(tmp_path / "weather", "t2m", range(-30, 0))
    write(tmp_path / "weather", "r", range(3), levels=[500, 850])
    with pytest.raises(InputError, match="32×64 grid, not 128×256"):
        load_dataset("weather_t2m_1_40625", root=tmp_path)
    with pytest.raises(InputError, match="no data for 2017–2018"):
        load_dataset("weather_t2m_5_625", root=tmp_path)
    with pytest.raises(InputError, match="at 1000 hPa"):
        load_dataset("weather_r_5_625", root=tmp_path)
