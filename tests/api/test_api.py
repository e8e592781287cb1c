"""The endpoint on a local server, through gradio_client."""

from pathlib import Path

import gradio as gr
import numpy as np
import pytest
import xarray as xr
from gradio.utils import get_upload_folder
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import wast
from app.api import add_api
from wast.analysis import best_checkpoint


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GRADIO_ANALYTICS_ENABLED", "False")  # The client's argument is not enough.
        with gr.Blocks(analytics_enabled=False) as page:
            add_api(wast.load, wast.list_checkpoints())
        page.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
        yield page
        page.close()


@pytest.fixture(scope="module")
def predict(page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    client = Client(page.local_url, verbose=False, analytics_enabled=False, download_files=folder)
    yield lambda file, **options: client.predict(file, **options, api_name="/predict")
    client.close()


@pytest.fixture
def field(tmp_path):
    frames = 280 + np.random.default_rng(0).normal(size=(20, 1, 16, 24))
    times = np.datetime64("2020-01-01", "ns") + np.timedelta64(1, "h") * np.arange(20)
    clip = wast.Clip(frames, variable="air", units="K", times=times)
    return wast.write_clip(clip, tmp_path / "air.nc")


def test_the_default_is_the_librarys_forecast_with_the_best_checkpoint(predict, field):
    clip = wast.read_clip(field)
    expected = wast.load(best_checkpoint(clip)).predict(clip, 6)
    with xr.open_dataset(predict(handle_file(field), steps=6)) as saved:
        np.testing.assert_allclose(saved["air"], expected.frames[:, 0], atol=1e-3)
        assert saved["air"].units == "K"
        assert saved["time"][0] == np.datetime64("2020-01-01T20")


def test_options_reach_the_reader_the_model_and_the_writer(predict, tmp_path):
    frames = np.arange(5, dtype=np.uint8).reshape(1, 1, 5).repeat(8, 0).repeat(12, 1)
    np.save(tmp_path / "frames.npy", frames)
    file = handle_file(tmp_path / "frames.npy")
    options = {"axes": "yxt", "max_side": 6, "model": "seasonal", "period": 3, "steps": 4}
    saved = np.load(predict(file, format="npy", **options))
    assert (saved.shape, saved.dtype) == ((4, 4, 6), np.uint8)
    assert saved[:, 0, 0].tolist() == [2, 3, 4, 2]
    assert predict(file, **options).endswith(".mp4")


def test_a_forecast_carries_on_the_time_axis_even_from_one_frame(predict, field):
    forecast = wast.read_clip(predict(handle_file(field), model="persistence", steps=2))
    assert forecast.times[-1] == np.datetime64("2020-01-01T21")


def test_gradio_knows_of_each_forecast_and_so_can_clear_it_out(page, predict, field):
    before = set().union(*page.temp_file_sets)
    predict(handle_file(field), model="persistence", format="npz")
    assert "forecast.npz" in {
        Path(file).name for file in set().union(*page.temp_file_sets) - before
    }


def test_a_path_on_the_server_is_refused(predict, field):
    for file in str(field), [str(field)], None:
        with pytest.raises(AppError, match="must be an upload"):
            predict(file, model="persistence")


def test_a_server_path_dressed_as_a_file_is_refused(page, field):
    """gradio_client would upload such a path, so the function is called as Gradio would call it."""
    cache = Path(get_upload_folder())
    for path in field, cache / ".." / field.relative_to(cache.parent), cache:
        with pytest.raises(gr.Error, match="must be an upload"):
            page.fns[0].fn({"path": str(path)}, "persistence")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "checkpoints/wast-general.safetensors"}, "There is no model"),
        ({"model": "hf://user/repo/model.safetensors"}, "There is no model"),
        ({"model": "seasonal"}, "needs a period"),
        ({"format": "nc/../../x.nc"}, "There is no format"),
        ({"steps": "4"}, "whole number"),
        ({"steps": 10**9}, "steps"),
        ({"variable": "rain"}, "air"),
    ],
)
def test_bad_input_comes_back_as_its_sentence(predict, field, options, cause):
    with pytest.raises(AppError, match=cause):
        predict(handle_file(field), **{"model": "persistence"} | options)


def test_huge_frames_and_several_clips_are_refused(predict, tmp_path):
    for shape, cause in ((2, 1100, 1000), "max_side"), ((3, 6, 1, 8, 8), "3 clips"):
        np.save(tmp_path / "frames.npy", np.zeros(shape, np.uint8))
        with pytest.raises(AppError, match=cause):
            predict(handle_file(tmp_path / "frames.npy"), model="persistence")
