import csv

import numpy as np
import pytest
import xarray as xr

import wast
from wast import analysis


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_netcdf_keeps_each_clips_own_times_and_units(clip, tmp_path):
    result = analysis.compare(clip, ["persistence", "linear"], now=6, steps=3)
    with xr.open_dataset(analysis.write_numbers(result, tmp_path / "view.nc")) as saved:
        np.testing.assert_array_equal(saved["past"], clip.frames[2:6])
        np.testing.assert_array_equal(saved["linear"], result.forecast("linear").frames)
        assert saved["linear"].dims == saved["truth"].dims
        np.testing.assert_array_equal(saved[saved["truth"].dims[0]], clip.times[6:9])
        assert saved["truth"].attrs["units"] == "K"


@pytest.mark.parametrize("suffix", analysis.NUMBER_FORMATS)
def test_every_analysis_can_be_saved(clip, model, tmp_path, suffix):
    result = analysis.compare(clip, [model])
    numbers = {
        "frames": result,
        "scores": analysis.scorecard(result),
        "lead": analysis.scores_by_lead(result),
        "hffl": analysis.hffl_breakdown(result),
        "inside": analysis.look_inside(model, clip).blocks,
        "models": analysis.assess(clip, {"wast": model}),
    }
    path = analysis.write_numbers(numbers, tmp_path / f"all{suffix}")
    if suffix == ".csv":
        saved = next(row["mse"] for row in read_csv(path) if row["key"] == "scores")
    else:
        saved = (np.load if suffix == ".npz" else xr.load_dataset)(path)["scores.wast.mse"]
    assert float(saved) == numbers["scores"]["wast"]["mse"]
    assert list(tmp_path.iterdir()) == [path]


def test_a_scorecard_is_a_plain_table(tmp_path):
    scores = {"a": {"mse": [1.5, 2.5], "skill": [-1.0, np.nan]}}
    assert read_csv(analysis.write_numbers(scores, tmp_path / "s.csv")) == [
        {"key": "a", "axis0": "0", "mse": "1.5", "skill": "-1.0"},
        {"key": "a", "axis0": "1", "mse": "2.5", "skill": ""},
    ]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-b", "@c", " =1", "\t=1", "a;=1"])
def test_users_text_stays_text_in_a_spreadsheet(tmp_path, text):
    path = analysis.write_numbers({text: {text: text, "value": -2}}, tmp_path / "s.csv")
    (row,) = read_csv(path)
    assert row["value"] == "-2"
    cells = [part for cell in (*row, *row.values()) if cell != "-2" for part in cell.split(";")]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_awkward_names_stay_apart_and_inside_the_archive(tmp_path):
    numbers = {"file": 1, "a/b": 2, "a b": 3, "../up": 4, "降水": 5}
    with np.load(analysis.write_numbers(numbers, tmp_path / "n.npz")) as saved:
        assert dict(saved) == {"file": 1, "a_b": 2, "a_b_2": 3, "_._up": 4, "降水": 5}


def test_a_refusal_leaves_the_old_file(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("kept")
    for numbers in {"many": np.zeros(2_000_000)}, {}, {"thing": object()}:
        with pytest.raises(wast.InputError):
            analysis.write_numbers(numbers, path)
    assert path.read_text() == "kept"
    for bad in "n.txt", "absent/n.csv":
        with pytest.raises(wast.InputError):
            analysis.write_numbers({"a": 1}, tmp_path / bad)
