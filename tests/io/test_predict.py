"""The predict command."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from tests.io.saving import LOSSLESS, Trap, field, hours, moving, save_folder
from wast import InputError, write_clip
from wast.cli.predict import main as predict


def test_a_netcdf_forecast_goes_on_in_time_with_gaps_filled(tmp_path):
    air = field()
    air[-1] = np.nan
    air[:, 0, 0] = np.nan
    air.to_netcdf(tmp_path / "in.nc")
    predict([str(tmp_path / "in.nc")], str(tmp_path / "new" / "out.nc"), "persistence", steps=2)
    expected = air[[-2, -2]].assign_coords(time=hours(8)[6:])
    xr.testing.assert_identical(xr.load_dataarray(tmp_path / "new" / "out.nc"), expected)


def test_now_and_clip_pick_the_past(tmp_path):
    clips = np.arange(20.0).reshape(2, 10, 1, 1, 1) * np.ones((5, 5))
    np.save(tmp_path / "in.npy", clips)
    predict([str(tmp_path / "in.npy")], str(tmp_path / "out.npy"), "persistence", 1, now=4, clip=1)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), clips[1, 3:4])


def test_every_lossless_format_gives_the_same_forecast(tmp_path):
    forecasts = set()
    for name, save in LOSSLESS.items():
        save(tmp_path / name, moving(6))
        predict([str(tmp_path / name)], str(tmp_path / "out.npy"), "optical-flow", steps=2)
        forecasts.add((tmp_path / "out.npy").read_bytes())
    assert len(forecasts) == 1
    assert np.abs(np.load(tmp_path / "out.npy") - moving(8)[6:].astype(float)).mean() < 5


def test_the_input_is_never_replaced(tmp_path):
    np.save(tmp_path / "in.npy", moving(4))
    (tmp_path / "alias.npy").hardlink_to(tmp_path / "in.npy")
    write_clip(moving(4).transpose(0, 3, 1, 2), tmp_path / "saved")
    save_folder(tmp_path / "own", moving(4))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for given, out in [
        ("in.npy", "in.npy"),
        ("in.npy", "alias.npy"),
        ("saved", "saved.png"),
        ("own", "own"),
    ]:
        with pytest.raises(InputError, match=r"replace the input|holds other things"):
            predict([str(tmp_path / given)], str(tmp_path / out), "persistence")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_pickle_given_as_the_model_is_not_run(tmp_path):
    np.save(tmp_path / "in.npy", moving(4))
    (tmp_path / "model.safetensors").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    with pytest.raises(InputError):
        predict(
            [str(tmp_path / "in.npy")],
            str(tmp_path / "out.npy"),
            str(tmp_path / "model.safetensors"),
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "model.safetensors"]


def test_a_name_that_the_console_cannot_show_does_not_stop_the_script(root, tmp_path):
    np.save(tmp_path / "雨.npy", field(4))
    command = [sys.executable, root / "scripts" / "predict.py", "雨.npy", "--out", "明日.npy"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run([*command, "--model", "persistence"], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "明日.npy").is_file()


def test_the_script_refuses_in_one_line_without_importing_torch(root, tmp_path):
    (tmp_path / "a.mp4").touch()
    command = [sys.executable, "-X", "importtime", root / "scripts" / "predict.py"]
    result = subprocess.run(
        [*command, "a.mp4", "--out", "b.mp4"], cwd=tmp_path, capture_output=True, text=True
    )
    said = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    assert (result.returncode, said) == (2, ["'a.mp4' is empty; copy or save it again."])
    assert " torch\n" not in result.stderr
