"""Every tab in Chromium: what is drawn is what the library computes."""

import csv
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
import pywt
import torch
import xarray as xr
from PIL import Image
from pytest import approx

import wast
from app.samples import SAMPLES
from wast import analysis as an

pytestmark = pytest.mark.xdist_group("page")

TABS = ["Forecast", "Subbands", "Attention", "HFFL", "What if", "Fit"]
NOW = 12
# A cell of `field`, and its row on the screen, where north is up.
ROW, COLUMN, SHOWN_ROW = 3, 7, 8


def server_calls(visitor):
    return [url for url in visitor.requests if "component_server" in url or "/queue/" in url]


def test_opens_on_a_forecast_made_beforehand_and_fits_a_phone(newcomer):
    sample = next(iter(SAMPLES.values()))
    clip = sample.open().read()
    forecast = wast.load(sample.checkpoint, "cpu").predict(clip[: sample.now], sample.steps).frames
    page = newcomer.open().page
    shown = newcomer.value("Frames", sample.checkpoint, 9, 30)
    assert shown == approx(forecast[-1, 0, 9, 30], abs=0.02)
    assert server_calls(newcomer) == []
    assert page.get_by_role("tab").all_text_contents() == TABS
    assert "dark" in page.locator("body").get_attribute("class")
    for name in TABS:
        assert newcomer.tab(name).complaint() is None
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_colour_picture_is_drawn_pixel_for_pixel(visitor, tiny, tmp_path):
    frames = np.random.default_rng(1).integers(256, size=(10, 14, 22, 3), dtype=np.uint8)
    np.save(tmp_path / "colour.npy", frames)
    visitor.tab("Forecast").upload(tmp_path / "colour.npy").choose("Model", "tiny")
    forecast = tiny.predict(wast.read_clip(tmp_path / "colour.npy")[:5], 4).frames
    visitor.slide("Frame", 3)
    np.testing.assert_array_equal(visitor.drawn("Frames", "Truth")[..., :3], frames[7])
    np.testing.assert_array_equal(visitor.drawn("Frames", "Past")[..., :3], frames[4])
    expected = 255 * forecast[2].clip(0, 1).transpose(1, 2, 0)
    np.testing.assert_allclose(visitor.drawn("Frames", "tiny")[..., :3], expected, atol=0.6)
    visitor.slide("Frame", -1)
    np.testing.assert_array_equal(visitor.drawn("Frames", "tiny")[..., :3], frames[3])
    visitor.choose("Channel", "2")
    np.testing.assert_array_equal(visitor.drawn("Frames", "Past")[..., 0], frames[3, ..., 2])


def test_forecast_shows_values_errors_and_scores(on_field, field, tiny):
    forecast, truth = tiny.predict(field[:NOW], 2).frames, field.frames[NOW : NOW + 2]
    error = forecast - truth
    at = (1, 0, ROW, COLUMN)
    assert on_field.value("Frames", "tiny", SHOWN_ROW, COLUMN) == approx(forecast[at], abs=0.01)
    assert on_field.readout("Frames", "Truth") == f"{truth[at]:.5g} K"
    assert on_field.page.locator("[data-part=where]").text_content() == "lat 33, lon 12"
    assert on_field.value("Signed error", "tiny", SHOWN_ROW, COLUMN) == approx(error[at], abs=0.002)
    shown = on_field.value("Absolute error", "tiny", SHOWN_ROW, COLUMN)
    assert shown == approx(abs(error[at]), abs=0.002)

    signed = on_field.drawn("Signed error", "tiny")[::-1].astype(int)
    clear = np.abs(error[1, 0]) > 1
    np.testing.assert_array_equal((signed[..., 0] > signed[..., 2])[clear], error[1, 0][clear] > 0)
    np.testing.assert_array_equal(signed[..., 3] == 0, np.isnan(truth[1, 0]))
    assert np.isnan(on_field.value("Frames", "Truth", 10, 2))
    # Persistence is the last past frame, so under one scale it has the same colours.
    held = on_field.drawn("Frames", "persistence").astype(int)
    assert np.abs(held - on_field.drawn("Frames", "Past")).max() <= 3

    scores = on_field.table("Scorecard")
    assert list(scores) == ["tiny", "optical-flow", "persistence", "seasonal"]
    assert scores["tiny"]["MSE"] == approx(np.nanmean(error**2), rel=1e-3)
    yesterday = field.frames[NOW - 4 : NOW - 2]
    assert scores["seasonal"]["MSE"] == approx(np.nanmean((yesterday - truth) ** 2), rel=1e-3)
    by_lead = on_field.traces("Through time", "Error by lead time")["tiny"]["y"]
    assert by_lead == approx(np.nanmean(error**2, (1, 2, 3)) ** 0.5, rel=1e-4)
    on_field.point("Frames", "Truth", SHOWN_ROW, COLUMN, click=True)
    series = on_field.traces("Through time", "One pixel: lat 33, lon 12")
    assert series["past"]["y"] == approx(field.frames[NOW - 4 : NOW, 0, ROW, COLUMN], abs=0.01)
    assert series["tiny"]["y"] == approx(forecast[:, 0, ROW, COLUMN], abs=0.01)


def test_forecasts_past_the_end_and_marks_frames_that_were_fed_back(on_field, field, tiny):
    on_field.slide("Forecast from frame", 24).slide("Horizon", 5).slide("Frame", 5)
    expected = tiny.predict(field, 5).frames[4, 0, ROW, COLUMN]
    assert on_field.value("Frames", "tiny", SHOWN_ROW, COLUMN) == approx(expected, abs=0.01)
    assert on_field.canvas("Frames", "Truth").count() == 0
    badge = on_field.canvas("Frames", "tiny").locator("..").locator(".badge")
    assert [on_field.slide("Frame", t) and badge.text_content() for t in (2, 3)] == [
        "+2",
        "+3 · fed back",
    ]
    for name in TABS:
        assert on_field.tab(name).complaint() is None


def test_models_that_do_not_suit_say_why(on_field):
    rivals = on_field.page.get_by_role("group", name="Compare with")
    assert "two-channel takes 2-channel frames but these have 1" in rivals.text_content()
    assert "tiny was trained on other data" in on_field.section("Frames").text_content()


def test_playhead_and_zoom_serve_every_panel_without_the_server(on_field):
    page, calls = on_field.page, len(server_calls(on_field))
    slider = page.get_by_role("slider", name="Frame", exact=True)
    second = on_field.drawn("Frames", "Truth")
    page.get_by_role("button", name="Zoom in").click()
    page.keyboard.press("ArrowLeft")
    assert slider.input_value() == "1"
    assert (on_field.drawn("Frames", "Truth") != second).any()
    sizes = page.locator(".frame canvas[role=img]").evaluate_all(
        "all => all.map(canvas => canvas.getBoundingClientRect().width / canvas.offsetWidth)"
    )
    assert sizes == approx([1.5] * len(sizes), abs=0.02)
    page.keyboard.press("0")
    page.get_by_role("button", name="Play", exact=True).click()
    page.wait_for_function("document.querySelector('[data-part=frame]').value !== '1'")
    page.get_by_role("button", name="Pause").click()
    assert len(server_calls(on_field)) == calls


def test_subbands_are_those_of_pywavelets(on_field, field, tiny):
    on_field.tab("Subbands").choose("Wavelet", "db2").press("2", "radio").slide("Frame", 0)
    first = pywt.dwtn(field.frames[NOW - 4 : NOW, 0].astype(float), "db2", "periodization")
    for band, key in {"LLH": "aad", "LHL": "ada", "HLL": "daa"}.items():
        assert on_field.value("Level 1", band, 2, 6) == approx(first[key][1, 3, 6], abs=0.002)
    assert "vertical stripes" in on_field.section("Level 1").locator("figure").nth(1).text_content()

    on_field.choose("Wavelet", "haar").press("Error", "radio").slide("Frame", 1)
    error = tiny.predict(field[:NOW], 2).frames - field.frames[NOW : NOW + 2]
    coarse = pywt.dwtn(error[:, 0], "haar")["aaa"]
    second = pywt.dwtn(coarse, "haar", "periodization")
    assert on_field.value("Level 2", "LHH", 0, 3) == approx(second["add"][0, 2, 3], abs=0.002)
    parts = on_field.traces("Who blurs", "Error by band")["tiny"]["y"]
    assert sum(parts) == approx(np.nanmean(error**2), rel=1e-3)

    on_field.press("Model's features", "radio").choose("Feature", "1").slide("Frame", 0)
    band = tiny.inspect(field[:NOW])["level1.subbands.HLH"][0, 1, -1]
    assert on_field.value("Level 1", "HLH", 2, 6) == approx(float(band[3, 6]), abs=0.002)


def test_attention_is_that_of_the_forward_pass(on_field, field, tiny):
    trace = tiny.inspect(field[:NOW])
    on_field.tab("Attention").press("Level 1, block 1").choose("Feature", "1").slide("Frame", 0)
    gates = "level1.block0.frequency_attention.high"
    row = float(trace[f"{gates}.horizontal"][0, 1, -1, 4, 0])
    column = float(trace[f"{gates}.vertical"][0, 1, -1, 0, 6])
    assert on_field.value("Frequency attention", "High, product", 1, 6) == approx(
        row * column, abs=1e-4
    )
    shown = [
        on_field.readout("Frequency attention", f"High, {way}")
        for way in ("horizontal", "vertical")
    ]
    assert list(map(float, shown)) == approx([row, column], abs=1e-4)
    temporal = on_field.traces("Temporal attention", "Level 1, block 1")[""]["z"]
    np.testing.assert_allclose(temporal, trace["level1.block0.temporal_attention"][0].T, atol=1e-5)

    kernels = tiny.network.blocks()["level1.block0"].kernels()["high"].detach().numpy()
    taps = kernels[len(temporal[0]) + 1]  # Feature 1 of the second slot.
    assert on_field.value("Learned kernels", "High, slot 2", 0, 1) == approx(taps[0, 1], abs=1e-3)
    gain = on_field.value("Frequency response", "High, slot 2", 32, 32)
    assert gain == approx(abs(taps.sum()), abs=1e-3)

    on_field.point("What a pixel depends on", "Forecast", SHOWN_ROW, COLUMN, click=True)
    gradient = tiny.sensitivity(field[:NOW], (0, 0, ROW, COLUMN))
    shown = on_field.value("What a pixel depends on", "Input −1", SHOWN_ROW, COLUMN + 1)
    assert shown == approx(gradient[2, 0, ROW, COLUMN + 1], abs=2e-4)


def test_hffl_is_the_training_loss_with_the_chosen_settings(on_field, field, tiny):
    on_field.tab("HFFL").slide("Focus α", 2).slide("Mask τ", 0.3).press("1", "radio")
    on_field.choose("Level and band", "level1.HL").slide("Frame", 1)
    spread = np.nanstd(field.frames[NOW - 4 : NOW])
    forecast = torch.from_numpy(tiny.predict(field[:NOW], 2).frames / spread).nan_to_num()
    truth = torch.from_numpy(field.frames[NOW : NOW + 2] / spread)
    loss = wast.HFFL(alpha=2, tau=0.3)
    assert on_field.table("Totals")["tiny"]["HFFL"] == approx(
        float(loss(forecast, truth)), rel=0.01
    )
    term = loss.terms(forecast, truth)["level1.HL"]
    power, weight = (float(part[0, 0, 1, 2]) for part in (term.power, term.weight))
    # Zero frequency is drawn at the centre of the 6 × 10 band.
    assert on_field.value("Error spectrum", "tiny", 4, 7) == approx(power, rel=0.02)
    assert on_field.value("Weights", "tiny", 4, 7) == approx(weight, rel=0.02, abs=0.005)
    assert on_field.value("Weighted loss", "tiny", 4, 7) == approx(power * weight, rel=0.03)


def test_what_if_edits_the_real_forward_pass(on_field, field, tiny):
    def changed():
        return on_field.value("Frames", "Changed", SHOWN_ROW, COLUMN)

    at = (1, 0, ROW, COLUMN)
    original = tiny.predict(field[:NOW]).frames
    on_field.tab("What if").choose("Band to scale", "level1.LLL").slide("Band gain", 3)
    edits = {"level1.*subbands.LLL": lambda band: 3 * band}
    tripled = tiny.inspect(field[:NOW], edits=edits).forecast.frames
    assert abs(tripled[at] - original[at]) > 0.05
    assert changed() == approx(tripled[at], abs=0.01)
    mse = np.nanmean((tripled - field.frames[NOW : NOW + 2]) ** 2)
    assert on_field.table("Scorecard")["changed"]["MSE"] == approx(mse, rel=1e-3)

    on_field.press("Undo all")
    assert changed() == approx(original[at], abs=0.01)
    on_field.choose("Skip block", "level0.block0").choose("Flatten attention", "temporal *")
    on_field.slide("Noise", 0.2).choose("Drop frame", "2")
    comparison = an.compare(field, [tiny], NOW, 2)
    changes = [an.SkipBlock("level0.block0"), an.FlattenAttention(kind="temporal")]
    together = an.what_if(comparison, [*changes, an.AddNoise(0.2), an.DropFrame(2)])
    assert changed() == approx(together.forecast("changed").frames[at], abs=0.01)

    bars = on_field.press("Rank all bands").traces("Which bands matter", "Ranking")["change"]
    assert bars["y"] == approx([e["change"] for e in an.rank_bands(comparison).values()], rel=1e-3)


def test_a_fit_is_private_holds_nobody_up_and_stops_with_its_best(
    on_field, newcomer, field, tmp_path
):
    page = on_field.tab("Fit").press("2 min", "radio").page
    page.get_by_role("button", name="Start fitting").click()
    on_field.section("Fine-tune").get_by_text(re.compile(r"Step \d\d")).wait_for()
    assert np.isfinite(on_field.traces("Learning", "Training loss")["Training loss"]["y"]).all()

    thumbnail = page.locator(".gallery img").first.get_attribute("src")
    assert newcomer.open(sample="patterns", model="tiny", tab="fit").complaint() is None
    assert newcomer.section("Learning").count() == 0
    page.get_by_role("button", name="Stop and keep the best").click()

    fitted = wast.load(on_field.download("Download checkpoint", tmp_path, menu=False), "cpu")
    held_out = [(fitted.predict(field[:t]).frames - field.frames[t : t + 2]) for t in (20, 21, 22)]
    scores = on_field.table("Scorecard")
    assert scores["after"]["MSE"] == approx(np.nanmean(np.square(held_out)), rel=1e-3)
    assert scores["after"]["MSE"] < scores["before"]["MSE"]
    on_field.press("Explore with it").slide("Frame", 1)
    expected = fitted.predict(field[:NOW]).frames[0, 0, ROW, COLUMN]
    assert on_field.value("Frames", "tiny-fitted", SHOWN_ROW, COLUMN) == approx(expected, abs=0.01)

    theirs = newcomer.tab("Forecast").page.content()
    assert not any(secret in theirs for secret in ("field.nc", "tiny-fitted", thumbnail))


def test_bad_uploads_get_one_sentence_and_lose_nothing(on_field, tmp_path):
    (tmp_path / "notes.txt").write_text("Dear diary")
    Image.new("RGB", (32, 32)).save(tmp_path / "still.png")
    np.save(tmp_path / "short.npy", np.ones((2, 16, 16), np.float32))
    before = on_field.drawn("Frames", "tiny")
    for name, cause in {
        "notes.txt": "notes.txt",
        "still.png": "one still",
        "short.npy": "too short",
    }.items():
        sentence = on_field.upload(tmp_path / name).complaint()
        assert cause in sentence
        assert sentence.endswith(".") and ". " not in sentence
        np.testing.assert_array_equal(on_field.drawn("Frames", "tiny"), before)
    assert on_field.slide("Horizon", 3).complaint() is None
    assert on_field.page.locator("[data-part=title]").text_content() == "field.nc"


def test_an_ambiguous_file_is_settled_in_the_page_and_its_names_stay_text(visitor, tmp_path):
    markup = "<a href=x><img src=x onerror=alert(1)>"
    values = np.random.default_rng(2).normal(size=(12, 8, 10))
    variables = {"u": (("time", "y", "x"), values), markup: (("time", "y", "x"), values + 100)}
    dataset = xr.Dataset(variables)
    dataset[markup].attrs["units"] = markup
    dataset.to_netcdf(tmp_path / "Wind 風.nc", engine="h5netcdf")
    assert (
        "several variables" in visitor.tab("Forecast").upload(tmp_path / "Wind 風.nc").complaint()
    )
    visitor.page.get_by_role("alert").get_by_label("Variable").select_option(markup)
    assert visitor.settle().complaint() is None
    assert visitor.value("Frames", "Past", 2, 3) == approx(values[5, 2, 3] + 100, abs=0.01)
    assert visitor.readout("Frames", "Past").endswith(markup)
    visitor.traces("Through time", "Error by lead time")
    assert visitor.page.locator("#explorer main").locator("a, img").count() == 0
    assert visitor.page.locator("[data-part=title]").text_content() == "Wind 風.nc"
    assert visitor.choose("Variable", "u").value("Frames", "Past", 2, 3) == approx(
        values[5, 2, 3], abs=0.01
    )


def test_exports_hold_the_view_and_its_numbers(on_field, field, tiny, tmp_path):
    forecast = tiny.predict(field[:NOW], 2)
    with np.load(on_field.download("NPZ", tmp_path)) as arrays:
        np.testing.assert_allclose(arrays["Frames.tiny"], forecast.frames, atol=1e-3)
    with xr.open_dataset(on_field.download("NetCDF", tmp_path)) as dataset:
        np.testing.assert_array_equal(dataset["Frames.Truth"], field.frames[NOW : NOW + 2])
    with on_field.download("CSV", tmp_path).open(encoding="utf-8-sig") as file:
        mse = next(r["MSE"] for r in csv.DictReader(file) if r["MSE"] and "tiny" in r.values())
    assert float(mse) == approx(on_field.table("Scorecard")["tiny"]["MSE"], rel=1e-3)
    saved = wast.read_clip(on_field.download("Forecast as .nc", tmp_path))
    np.testing.assert_array_equal(saved.times, field.times[NOW : NOW + 2])

    on_field.tab("What if")
    picture = np.asarray(Image.open(on_field.download("PNG", tmp_path)).convert("RGB"))
    assert (picture == on_field.drawn("Frames", "Changed")[5, 5, :3]).all(-1).any()
    for name in ("MP4", "GIF"):
        movie = wast.read_clip(on_field.download(name, tmp_path), max_side=128)
        assert len(movie) == 6
        assert np.abs(movie.frames[0] - movie.frames[-1]).max() > 0.2


def test_a_link_restores_a_view(visitor, newcomer):
    visitor.sample("Sea temperature").choose("Model", "tiny").slide("Forecast from frame", 20)
    visitor.tab("Subbands").choose("Wavelet", "sym4").press("Truth", "radio").slide("Frame", 2)
    visitor.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visitor.press("Zoom in").press("Copy link")
    link = visitor.page.evaluate("navigator.clipboard.readText()")
    newcomer.page.goto(link)
    in_the_dark = newcomer.settle().drawn("Level 1", "HLL")
    restored = newcomer.press("Switch between light and dark").drawn("Level 1", "HLL")
    assert (restored != in_the_dark).any()
    np.testing.assert_array_equal(restored, visitor.drawn("Level 1", "HLL"))
    assert newcomer.page.get_by_role("button", name="Reset zoom").text_content() == "1.5×"
    assert "sample=sea-temperature" in urlsplit(link).query
