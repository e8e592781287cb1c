import threading

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from wast import InputError, load
from wast.forecasters import Card, NeuralForecaster, Pipeline, Preprocessing, save_checkpoint
from wast.models import Progress

FIXED = Preprocessing("dataset", [280.0, 5.0], [10.0, 2.0], "last")
GUIDED = Preprocessing("clip", base="flow", splatting=True)


def build(preprocessing=FIXED):
    torch.manual_seed(0)
    options = {"width": 4, "blocks": 1, "first_level": 1}
    return NeuralForecaster(Pipeline(Card("wast", options, (4, 2, 16, 16), 3, preprocessing)))


@pytest.fixture
def past():
    noise = np.random.default_rng(0).normal(size=(5, 2, 19, 22))
    return (noise * [[[10]], [[2]]] + [[[280]], [[5]]]).astype(np.float32)


def test_the_forecast_is_the_networks_change_from_the_last_frame_in_the_datas_units(past):
    model = build()
    mean, std = (np.reshape(v, (2, 1, 1)) for v in (FIXED.mean, FIXED.std))
    change = model.network.eval()(torch.tensor((past[None, 1:] - mean) / std).float())[0].detach()
    np.testing.assert_allclose(
        model.predict(past).frames, past[-1] + std * change.numpy(), atol=1e-3
    )


@pytest.mark.parametrize("name", ["convlstm", "tau", "wast-released"])
def test_a_network_that_reads_its_own_changes_is_shown_changes(name, past):
    small = {"tau": {"hidden": 8, "blocks": 2}, "convlstm": {"layers": 1}}.get(name, {"blocks": 1})
    model = NeuralForecaster(Pipeline(Card(name, {"width": 4, **small}, (2, 2, 16, 16), 3, FIXED)))
    std = np.reshape(FIXED.std, (2, 1, 1))
    changes = torch.tensor((past[None, -2:] - past[-1]) / std).float()
    expected = past[-1] + std * model.network.eval()(changes)[0].detach().numpy()
    np.testing.assert_allclose(model.predict(past).frames, expected, atol=1e-3)


def test_a_long_forecast_feeds_on_its_own_output(past):
    model = build()
    first = model.predict(past).frames
    second = model.predict(np.concatenate([past, first])).frames
    np.testing.assert_array_equal(
        model.predict(past, 5).frames, np.concatenate([first, second])[:5]
    )


def test_inspect_records_the_pass_that_forecasts(past):
    model = build()
    trace = model.inspect(past)
    np.testing.assert_allclose(trace.forecast.frames, model.predict(past).frames, rtol=1e-5)
    assert trace["level1.block0.frequency_attention.low.horizontal"].shape == (1, 4, 4, 10, 1)
    assert trace["level1.block0.temporal_attention"].shape == (1, 4, 4)
    assert all("attention" in name for name in model.inspect(past, "*attention*"))


def test_an_edit_changes_one_forecast_and_leaves_nothing_behind(past):
    model = build()
    before = model.predict(past).frames
    muted = model.inspect(past, edits={"level1.subbands.HHH": lambda band: 0 * band})
    assert not muted["level1.subbands.HHH"].any()
    assert np.abs(muted.forecast.frames - before).max() > 1e-3
    with pytest.raises(ZeroDivisionError):
        model.inspect(past, edits={"*": lambda band: 1 / 0})
    with pytest.raises(InputError, match="no tensor"):
        model.inspect(past, edits={"level9.*": abs})
    np.testing.assert_array_equal(model.predict(past).frames, before)


def test_an_edit_does_not_reach_another_thread(past):
    model, seen = build(), []

    def mute_while_another_thread_forecasts(band):
        thread = threading.Thread(target=lambda: seen.append(model.predict(past).frames))
        thread.start()
        thread.join()
        return 0 * band

    model.inspect(past, edits={"level1.subbands.LLL": mute_while_another_thread_forecasts})
    np.testing.assert_array_equal(seen, [model.predict(past).frames])


def test_training_the_network_changes_the_forecast(past):
    model = build()
    before = model.predict(past).frames
    optimiser = torch.optim.AdamW(model.network.parameters(), 0.1, fused=True)
    model.network.eval()(torch.ones(1, 4, 2, 8, 8)).sum().backward()
    optimiser.step()
    after = model.predict(past).frames
    assert np.abs(after - before).max() > 0.1
    np.testing.assert_array_equal(after, NeuralForecaster(model.pipeline).predict(past).frames)


def test_sensitivity_matches_a_finite_difference(past):
    model, pixel = build(), (1, 1, 7, 9)
    nudge = np.zeros_like(past)
    nudge[-1, 1, 7, 9] = 0.05
    up, down = (model.predict(past + sign * nudge).frames[pixel] for sign in (1, -1))
    assert model.sensitivity(past, pixel)[-1, 1, 7, 9] == pytest.approx((up - down) / 0.1, rel=0.01)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (3, -800), (1e20, 0)])
def test_a_guided_forecast_scales_and_shifts_with_its_input(past, scale, shift):
    model = build(GUIDED)
    moved = model.predict(past * scale + shift).frames.astype(np.float64)
    np.testing.assert_allclose((moved - shift) / scale, model.predict(past).frames, atol=0.05)


@pytest.mark.parametrize("scale", [0, 1])
def test_a_guided_model_leaves_a_still_clip_still(past, scale):
    still = np.repeat(scale * past[:1, :1], 4, 0)
    np.testing.assert_allclose(build(GUIDED).predict(still, 4).frames, still, rtol=1e-6)


def test_a_bounded_forecast_is_trained_as_it_is_clipped():
    bounded = Preprocessing("dataset", [0.0], [10.0], minimum=0.0)
    options = {"width": 4, "blocks": 1, "hffl": "off"}
    pipeline, past = (
        Pipeline(Card("wast", options, (2, 1, 8, 8), 2, bounded)),
        torch.rand(2, 2, 1, 8, 8),
    )
    bias = pipeline.network.head.bias
    torch.nn.init.constant_(bias, -50)
    assert pipeline.training_loss(past, 0 * past, Progress()) < 1e-9
    # Where the truth is inside the bounds, a clipped forecast is still drawn towards it.
    loss = pipeline.training_loss(past, 0 * past + 20, Progress())
    assert loss.item() == pytest.approx(4, rel=1e-4)
    assert (torch.autograd.grad(loss, bias)[0] < 0).all()


@pytest.mark.parametrize("preprocessing", [FIXED, GUIDED])
def test_a_checkpoint_restores_its_forecast(tmp_path, past, preprocessing):
    model = build(preprocessing)
    past[:, :, :4] = np.nan
    save_checkpoint(tmp_path / "model.safetensors", model.pipeline)
    restored = load(tmp_path)
    assert restored.card == model.card
    forecast = restored.predict(past).frames
    np.testing.assert_array_equal(forecast, model.predict(past).frames)
    assert (np.isnan(forecast) == np.isnan(past[0])).all()


def test_files_that_are_no_checkpoint_are_refused(tmp_path):
    path = tmp_path / "x.safetensors"
    save_checkpoint(path, build().pipeline)
    whole, weights = path.read_bytes(), {k: v.clone() for k, v in load_file(path).items()}
    for spoil, words in [
        (lambda: path.write_bytes(whole[:-9]), "not a whole wast checkpoint"),
        (lambda: torch.save(weights, path), "wast import"),
        (lambda: save_file(weights, path), "not a whole wast checkpoint"),
        (lambda: save_file(weights, path, {"format_version": "99"}), "newer version"),
    ]:
        spoil()
        with pytest.raises(InputError, match=words):
            load(path)


def test_a_hub_address_names_the_repository_and_file(tmp_path, monkeypatch):
    save_checkpoint(tmp_path / "rain.safetensors", build().pipeline)
    files = {("ada/models", "v2/rain.safetensors"): tmp_path / "rain.safetensors"}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *key: files[key])
    assert load("hf://ada/models/v2/rain.safetensors").name == "rain"


def test_the_wrong_number_of_channels_is_explained(past):
    with pytest.raises(InputError, match="2-channel frames but these have 1"):
        build().predict(past[:, :1])
