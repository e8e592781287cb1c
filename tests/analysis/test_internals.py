import numpy as np
import pytest

import wast
from wast import analysis
from wast.forecasters import Preprocessing


def test_attention_is_that_of_the_real_forward_pass(clip, model):
    inside, trace = analysis.look_inside(model, clip), model.inspect(clip)
    gates = "level1.block0.frequency_attention.high"
    product = (trace[f"{gates}.horizontal"] * trace[f"{gates}.vertical"])[0].numpy()
    shown = inside.frequency_attention("level1.block0", "high")
    np.testing.assert_allclose(shown.product, product.mean(0), rtol=1e-5)
    one = inside.frequency_attention("level1.block0", "high", feature=3)
    np.testing.assert_allclose(one.horizontal[:, :, None] * one.vertical[:, None], product[3])
    np.testing.assert_array_equal(
        inside.subbands(1)["level1.HLH"], trace["level1.subbands.HLH"][0, 1]
    )


def test_blocks_come_in_running_order_with_their_time_slots_named(clip, make_model):
    model = make_model(in_frames=3, levels=1, first_level=0)
    blocks = analysis.look_inside(model, clip).blocks
    assert list(blocks) == ["level0.block0", "level1.block0", "level2.block0", "level0.block1"]
    assert blocks["level0.block0"].slots == ("padding", "frame 1", "frame 2", "frame 3")
    assert blocks["level1.block0"].slots[1::2] == ("frames 2–3, steady", "frames 2–3, changing")
    assert blocks["level1.block0"].size == (6, 10)
    assert len(blocks["level2.block0"].slots) == 2


def test_the_released_temporal_gate_is_not_passed_off_as_one_a_frame(clip, make_model):
    inside = analysis.look_inside(make_model("wast-released"), clip)
    assert inside.blocks["level0.block0"].temporal_slots == ("all frames",)
    assert inside.temporal_attention("level0.block0").shape[1] == 1


def test_a_model_that_takes_channels_singly_shows_the_one_asked_for(clip, make_model):
    model = make_model(preprocessing=Preprocessing("clip"))
    second, alone = (
        analysis.look_inside(model, *case).subbands()["level1.HHH"]
        for case in ((clip, 1), (clip.frames[:, 1:], 0))
    )
    np.testing.assert_allclose(second, alone, atol=1e-5)


def test_a_kernels_response_is_its_gain_on_a_wave(model):
    found = analysis.kernels(model, "level0.block0")["low"]
    y, x = np.indices(found.weights.shape[1:])
    wave = np.exp(2j * np.pi * (found.frequencies[40] * y + found.frequencies[10] * x))
    gains = np.abs((found.weights * wave).sum((1, 2)))
    np.testing.assert_allclose(found.response[:, 40, 10], gains, atol=1e-5)


def test_dependence_predicts_the_effect_of_a_nudge(make_model):
    model = make_model(preprocessing=Preprocessing("none", base="last"))
    frames = np.random.default_rng(0).normal(size=(4, 2, 12, 20)).astype(np.float32)
    pixel = (2, 1, 4, 15)  # The third frame is made from the model's own output.
    found = analysis.dependence(model, frames, pixel)
    nudge = 0.01 * np.sign(found.map)
    up, down = (model.predict(frames + sign * nudge, 3).frames[pixel] for sign in (1, -1))
    assert (up - down) / 2 == pytest.approx((found.map * nudge).sum(), rel=0.02)
    assert found.by_frame.argmax() == 3
    assert found.by_frame.sum() == pytest.approx(1)


def test_what_a_model_does_not_have_is_refused(clip, model):
    persistence = wast.load("persistence")
    assert analysis.has_internals(model)
    assert not analysis.has_internals(persistence)
    for call in (
        lambda: analysis.look_inside(persistence, clip),
        lambda: analysis.dependence(persistence, clip, (0, 0, 0, 0)),
        lambda: analysis.dependence(model, clip, (0, 0, 12, 0)),
        lambda: analysis.look_inside(model, clip, channel=2),
        lambda: analysis.kernels(model, "level9.block0"),
    ):
        with pytest.raises(wast.InputError):
            call()
