import numpy as np
import pytest
import pywt
from torch import nn

import wast
from wast import analysis


def changed(comparison, *changes):
    return analysis.what_if(comparison, changes).forecast("changed").frames


def test_muting_an_input_band_equals_forecasting_from_frames_without_it(clip, make_model):
    model = make_model(levels=1, first_level=1)
    result = analysis.compare(clip, [model])
    bands = pywt.dwtn(result.past.frames, "haar", axes=(0, 2, 3))
    without = pywt.idwtn(bands | {"dad": None}, "haar", axes=(0, 2, 3))
    muted = changed(result, analysis.ScaleBand(1, "HLH"))
    np.testing.assert_allclose(muted, model.predict(without).frames, atol=2e-4)
    assert np.abs(muted - result.forecast().frames).max() > 2e-3


def test_changes_to_one_band_combine_and_leave_the_model_as_it_was(clip, model):
    result = analysis.compare(clip, [model])
    there_and_back = changed(result, *(analysis.ScaleBand(1, "LLH", f) for f in (4, 0.25)))
    np.testing.assert_allclose(there_and_back, result.forecast().frames, atol=1e-4)
    changed(result, analysis.SkipBlock("*"))
    np.testing.assert_array_equal(model.predict(result.history).frames, result.forecast().frames)


def test_skipping_a_block_equals_a_network_without_it(clip, make_model):
    model = make_model(layer_scale=1.0)
    skipped = changed(analysis.compare(clip, [model]), analysis.SkipBlock("level0.block0"))
    model.network.stacks[0][0] = nn.Identity()
    shorter = type(model)(model.pipeline, device="cpu")
    np.testing.assert_allclose(skipped, shorter.predict(clip[:8]).frames, atol=1e-4)


@pytest.mark.parametrize(("kind", "axes"), [("frequency", (3, 4)), ("temporal", 2)])
def test_a_flattened_attention_keeps_its_mean_and_nothing_else(clip, model, kind, axes):
    names = f"level0.block0.{kind}_attention*"
    edits = analysis.FlattenAttention("level0.block0", kind).edits()
    before, after = model.inspect(clip, names), model.inspect(clip, names, edits)
    assert after
    for name, gate in after.items():
        mean = before[name].mean(axes, keepdim=True).expand_as(gate)
        np.testing.assert_allclose(gate, mean, atol=1e-6)


def test_a_dropped_frame_is_filled_from_its_neighbours(clip, model):
    result = analysis.compare(clip, [model])
    dropped = analysis.what_if(result, [analysis.DropFrame(1)])
    assert np.isnan(dropped.past.frames[1]).all()
    assert not np.isnan(clip.frames).any()
    filled = result.past.frames.copy()
    filled[1] = (filled[0] + filled[2]) / 2
    expected = model.predict(filled).frames
    np.testing.assert_allclose(dropped.forecast("changed").frames, expected, atol=1e-4)


def test_noise_is_seeded_and_in_each_channels_own_spread(clip, model):
    result = analysis.compare(clip, [model])
    first, again = (analysis.what_if(result, [analysis.AddNoise(0.5)]) for _ in range(2))
    added = first.past.frames - result.past.frames
    np.testing.assert_allclose(added.std((0, 2, 3)), [1.5, 0.25], rtol=0.1)
    np.testing.assert_array_equal(first.past.frames, again.past.frames)


def test_ranking_puts_the_only_band_that_holds_anything_first(make_model):
    t, _, y, _ = np.indices((6, 2, 12, 20))
    frames = np.reshape([280, 5], (2, 1, 1)) + (-1.0) ** (t + y)
    result = analysis.compare(frames, [make_model(levels=1, first_level=1, bottleneck=False)])
    seen = []
    ranking = analysis.rank_bands(result, progress=lambda *counts: seen.append(counts))
    first, second = list(ranking)[:2]
    assert first == "level1.HHL"
    assert ranking[first]["change"] > 100 * ranking[second]["change"]
    assert ranking[second]["mse"] == pytest.approx(analysis.scorecard(result)["wast"]["mse"], 1e-4)
    assert seen == [(done, 8) for done in range(1, 9)]


def test_a_change_that_would_do_nothing_is_refused(clip, model):
    result = analysis.compare(clip, [model, "persistence"])
    for change in analysis.ScaleBand(7, "HHH"), analysis.DropFrame(4), analysis.SkipBlock("x"):
        with pytest.raises(wast.InputError):
            analysis.what_if(result, [change])
    with pytest.raises(wast.InputError, match="no subbands"):
        analysis.rank_bands(result, "persistence")
