"""The importer, on files in the forms that OpenSTL leaves them in."""

import io
import sys
import zipfile

import numpy as np
import pytest
import torch

import wast
from tests.importing.seeded import Original
from wast import cli
from wast.importing import import_weights
from wast.importing.settings import read_settings

CONFIG = """
method = 'SimVP'  # As in OpenSTL's configs, nothing here says what the data was.
model_type = 'IncepU'
hid_S = 8
hid_T = 4 * hid_S
N_T = 3
N_S = 4
"""


@pytest.fixture(scope="module")
def original():
    """SimVP on three frames of two channels."""
    return Original("simvp")


def check(pipeline, original, mean=0.0, std=1.0):
    forecast = (pipeline(original.past * std + mean) - mean) / std
    torch.testing.assert_close(forecast, original.forecast, atol=1e-4, rtol=0)


def test_the_command_takes_a_config_and_distributed_weights(
    original, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    torch.save({f"module.{name}": t for name, t in original.weights.items()}, "best.pth")
    (tmp_path / "SimVP.py").write_text(CONFIG, encoding="utf-8-sig")
    line = "best.pth --config SimVP.py --in-shape 3,2,12,16 --out new/a.safetensors"
    monkeypatch.setattr(sys, "argv", ["wast", *line.split()])
    with pytest.raises(SystemExit, match="0"):
        cli.main("import")
    assert "simvp, 3→3 frames of 2×12×16" in capsys.readouterr().out
    check(wast.load("new/a.safetensors", "cpu").forecast, original)


@pytest.mark.parametrize("numpy_core", [b"numpy._core", b"numpy.core"])
def test_lightning_weather_weights_take_physical_units(original, tmp_path, numpy_core):
    mean, std = (np.float32(values).reshape(1, 2, 1, 1) for values in ([280, -3], [20, 5]))
    recorded = {"dataname": "weather_uv10_5_625", "test_mean": mean, "test_std": std}
    state = {f"model.{name}": t for name, t in original.weights.items()}
    saved = io.BytesIO()
    torch.save(
        {
            "state_dict": state | {"hffl.DWT.filters": torch.ones(4)},
            "hyper_parameters": original.settings | recorded | {"lr": np.float64(1e-3)},
        },
        saved,
    )
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "best.ckpt", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"numpy._core", numpy_core))
    pipeline = import_weights(tmp_path / "best.ckpt")
    check(pipeline, original, torch.tensor(mean), torch.tensor(std))
    assert pipeline.card.trained_on["units"] == "m/s"


def test_weather_weights_without_statistics_ask_for_them(original, tmp_path):
    path = original.save(tmp_path, dataname="weather_uv10_5_625")
    with pytest.raises(wast.InputError, match="--mean and --std"):
        import_weights(path)
    check(import_weights(path, mean=[2], std=[5]), original, 2, 5)


def test_weights_trained_on_bgr_take_rgb(original, tmp_path):
    pipeline = import_weights(original.save(tmp_path, dataname="human"))
    check(lambda past: pipeline(past.flip(2)).flip(2), original)


def test_a_resumable_file_opens_with_its_schedule_and_optimiser_inside(original, tmp_path):
    optimiser = torch.optim.Adam([torch.nn.Parameter(torch.ones(1))])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=5)
    # Older versions of torch leave a method of the schedule in its state.
    state = schedule.state_dict() | {"anneal_func": schedule.get_lr}
    latest = original.save(tmp_path).parent / "checkpoints" / "latest.pth"
    latest.parent.mkdir()
    torch.save({"epoch": 3, "state_dict": original.weights, "scheduler": state}, latest)
    check(import_weights(latest), original)


@pytest.mark.parametrize("source", ["lightning", "json"])
def test_the_version_of_openstl_is_read_from_the_files(source, tmp_path):
    original = Original("convlstm-main")
    del original.settings["openstl"]
    path = original.save(
        tmp_path, **({"metric_for_bestckpt": "val_loss"} if source == "json" else {})
    )
    if source == "lightning":
        torch.save({"state_dict": {f"model.{k}": t for k, t in original.weights.items()}}, path)
    check(import_weights(path), original)


def test_the_configs_folder_names_the_data_set(original, tmp_path):
    config = tmp_path / "configs" / "taxibj" / "simvp" / "SimVP_IncepU.py"
    config.parent.mkdir(parents=True)
    config.write_text(CONFIG)
    # TaxiBJ has four frames and these weights three.
    torch.save(original.weights, tmp_path / "best.pth")
    with pytest.raises(wast.InputError, match=r"is \[16, 24, 1, 1\], not \[16, 32, 1, 1\]"):
        import_weights(tmp_path / "best.pth", config)


def test_a_config_may_use_arithmetic_and_earlier_names(tmp_path):
    path = tmp_path / "config.py"
    path.write_text(
        '"""A note."""\nsizes = (1, 32)\nsame = sizes\nplanes = 4 * 1 + 1 + 4\nlow = -1e-3'
    )
    assert read_settings(path) == {"sizes": [1, 32], "same": [1, 32], "planes": 9, "low": -0.001}


def test_neither_a_config_nor_weights_are_run(original, tmp_path):
    mark = tmp_path / "ran"

    class Marks:
        def __reduce__(self):
            return open, (str(mark), "w")

    path = original.save(tmp_path)
    (tmp_path / "config.py").write_text(f"method = 'SimVP'\nlog = open({str(mark)!r}, 'w')")
    with pytest.raises(wast.InputError, match="Line 2"):
        import_weights(path, tmp_path / "config.py")
    torch.save({"state_dict": original.weights, "extra": Marks()}, path)
    with pytest.raises(wast.InputError, match="never run"):
        import_weights(path)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": None}, "--config"),
        ({"method": "MMVP"}, "no importable method 'mmvp'"),
        ({"method": "PredRNN"}, "does not set num_hidden"),
        ({"model_type": "hornet"}, "does not fit"),
        ({"N_T": 2}, "does not fit"),
        ({"in_shape": None}, "--dataset mmnist"),
        ({"in_shape": [3, 2]}, "frames,channels,height,width"),
        ({"test_std": [1, 2, 3]}, "each of 2 channels"),
    ],
)
def test_settings_that_do_not_fit_are_explained(original, tmp_path, settings, words):
    with pytest.raises(wast.InputError, match=words):
        import_weights(original.save(tmp_path, **settings))


def test_a_cut_off_download_is_explained(original, tmp_path):
    path = original.save(tmp_path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(wast.InputError, match="damaged"):
        import_weights(path)
