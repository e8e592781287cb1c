import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from wast import InputError, create_model, for_inference
from wast.models import Progress
from wast.ops.conv import stock_layers
from wast.probes import recording


def unsettled(name, in_shape, out_frames=None, **options):
    """A small model whose norms and layer scales are far from their neutral start."""
    torch.manual_seed(0)
    network = create_model(name, in_shape, out_frames, width=3, blocks=1, drop_path=0, **options)
    for key, tensor in network.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5) if "bias" not in key else tensor.normal_(0, 0.2)
    return network


def test_the_released_size_is_the_authors_less_their_unused_layer_scales():
    network = create_model("wast-released", (4, 2, 32, 32))
    assert sum(p.numel() for p in network.parameters()) == 5_132_822 - 1_600


@given(
    shape=st.tuples(st.integers(1, 7), st.integers(1, 3), st.integers(1, 21), st.integers(1, 21)),
    out_frames=st.integers(1, 7),
    levels=st.integers(1, 3),
    first_level=st.integers(0, 1),
    wavelet=st.sampled_from(["haar", "db2", "bior2.2"]),
)
def test_any_shape_folds_to_the_stock_function(shape, out_frames, levels, first_level, wavelet):
    options = {"levels": levels, "first_level": first_level, "wavelet": wavelet}
    network = unsettled("wast", shape, out_frames, **options).eval()
    past = torch.randn(2, *shape)
    with stock_layers():
        expected = network(past)
    assert expected.shape == (2, out_frames, *shape[1:])
    assert (for_inference(network)(past) - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.parametrize("name", ["wast", "wast-released"])
@pytest.mark.parametrize("shape", [(4, 2, 16, 16), (7, 1, 13, 19)])
def test_tuned_gradients_equal_the_stock_ones(name, shape):
    network = unsettled(name, shape)
    past, future = torch.randn(2, 4, *shape)

    def gradients():
        loss = network.training_loss(past, future, Progress())
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, network.parameters())])

    with stock_layers():
        expected = gradients()
    assert (gradients() - expected).norm() < 1e-4 * expected.norm()


def test_a_batch_that_runs_in_groups_gives_each_clip_its_own_forecast():
    network = for_inference(unsettled("wast-released", (4, 1, 130, 130)))
    past = torch.randn(3, 4, 1, 130, 130)
    with recording(names=[]):  # A recorded batch runs whole.
        expected = network(past)
    torch.testing.assert_close(network(past), expected, atol=1e-4, rtol=1e-4)


def test_positions_tell_places_apart_in_a_blank_clip_of_any_size():
    for positions in False, True:
        network = unsettled("wast", (2, 1, 64, 64), levels=1, large_kernel=3, positions=positions)
        if positions:
            torch.nn.init.normal_(network.positions.features)
        for side in 64, 80:
            with recording("level2.subbands.LLL") as record:
                network.eval()(torch.zeros(1, 2, 1, side, side))
            middle = record.tensors["level2.subbands.LLL"][..., 7:9, 7:9]
            assert (middle.flatten(-2).std(-1).max() > 1e-2) == positions


@pytest.mark.parametrize("all_bands", [False, True])
def test_only_with_all_bands_do_details_reach_the_deeper_level(all_bands):
    network = unsettled("wast", (4, 1, 18, 21), first_level=1, levels=2, all_bands=all_bands).eval()
    for parameter in network.crossings.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    past, deeper = torch.randn(1, 4, 1, 18, 21), "level3.subbands.LLL"
    seen = []
    for edits in {}, {"level2.subbands.HHH": torch.zeros_like}:
        with recording(deeper, edits=edits) as record:
            forecast = network(past)
        seen.append(record.tensors[deeper])
    assert torch.equal(*seen) != all_bands
    with stock_layers(), recording(edits=edits):
        torch.testing.assert_close(network(past), forecast, atol=1e-4, rtol=1e-4)


def test_probed_subbands_are_the_inputs_wavelet_transform():
    network = unsettled("wast", (4, 2, 9, 12), first_level=1, wavelet="db2").eval()
    past = torch.randn(1, 4, 2, 9, 12)
    with recording("level1.subbands.*") as record:
        network(past)
    expected = pywt.dwtn(past.transpose(1, 2), "db2", "periodization", axes=(2, 3, 4))
    assert len(record.tensors) == 8
    for name, band in record.tensors.items():
        key = name[-3:].replace("L", "a").replace("H", "d")
        np.testing.assert_allclose(band, expected[key], atol=1e-5)


def test_the_paper_passes_flicker_down_and_the_release_sets_it_aside():
    assert "HLL" not in unsettled("wast", (4, 1, 8, 8)).transform.details
    assert "HLL" in unsettled("wast-released", (4, 1, 8, 8)).transform.details


def test_temporal_attention_gates_the_slot_that_its_probe_names():
    network = unsettled("wast", (4, 1, 8, 8), first_level=0).eval()
    attention = network.blocks()["level0.block0"].temporal_mixer.attention

    def close_third_frame(gate):
        gate[:, :, 2] = 0
        return gate

    with recording(edits={"*.temporal_attention": close_third_frame}):
        gate = attention(torch.ones(1, 4 * 3, 8, 8))
    assert (gate.view(4, -1) == 0).all(1).tolist() == [False, False, True, False]


def test_shown_kernels_are_the_mixers_impulse_response():
    block = unsettled("wast", (4, 1, 16, 16), large_kernel=7).eval().blocks()["level0.block0"]
    mixer, impulse = block.frequency_mixer, torch.zeros(2, 12, 7, 7)
    impulse[1, :, 3, 3] = 1
    silent, struck = mixer.tall(impulse) + mixer.wide(impulse)
    torch.testing.assert_close(block.kernels()["low"], (struck - silent).flip(1, 2))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"levels": 1, "first_level": 2}, "first_level"),
        ({"levels": 2, "first_level": 1, "blocks": [1, 1]}, "one number or 3"),
        ({"wavelet": "harr"}, "haar"),
        ({"level": 2}, "did you mean 'levels'"),
        ({"large_kernel": 8}, "odd"),
        ({"width": 0}, "width"),
    ],
)
def test_bad_options_are_explained(options, words):
    with pytest.raises(InputError, match=words):
        create_model("wast", **options)
