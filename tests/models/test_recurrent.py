"""The recurrent models: their rollout, their ways of training, and OpenSTL's slips put right."""

import math

import pytest
import torch
from torch import nn

from tests.importing.seeded import FIXTURES, Original, seeded_frames
from tests.models.tiny import TINY
from wast import InputError, create_model
from wast.importing import import_weights
from wast.metrics import count_multiply_adds
from wast.models import Progress
from wast.models.recurrent.dmvfn import laplacian_norm, warp
from wast.models.recurrent.parts import fold, unfold
from wast.models.recurrent.phydnet import PhyCell
from wast.models.recurrent.repeated import RepeatedConv, sharing_gradients
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.recurrent.sampling import ScheduledSampling, TeacherForcing

STACKS = ["convlstm", "predrnn", "predrnn++", "predrnnv2", "mim", "e3d-lstm"]
NAMES = [*STACKS, "mau", "prednet", "phydnet", "crevnet", "dmvfn"]
SHAPE = (4, 2, 7, 10)


def tiny(name, out_frames=3, **options):
    torch.manual_seed(0)
    return create_model(name, SHAPE, out_frames, **TINY[name] | options)


def frames(name, length=SHAPE[0]):
    return seeded_frames(name, (2, length, *SHAPE[1:])) - 0.5


class Counter(Recurrent):
    """Predicts each frame plus one, and gives its predictions as its loss."""

    def advance(self, frame, state):
        return frame + 1

    def loss(self, predictions, clip, state):
        return predictions.flatten().tolist()


def pixels(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, -1, 1, 1, 1)


def test_a_forecast_feeds_on_itself():
    assert Counter(3, multiple=4)(pixels(10, 20)).flatten().tolist() == [21, 22, 23]


def test_training_feeds_true_frames_then_predictions_and_bridges_gaps():
    model = Counter(4, 4, ScheduledSampling(100, None))
    past, future = pixels(10, 20), pixels(30, math.nan, 50, 60)
    assert model.training_loss(past, future, Progress(0)) == [11, 21, 31, 32, 51]
    assert model.training_loss(past, future, Progress(100)) == [11, 21, 22, 23, 24]


@pytest.mark.parametrize("step", [0, 12_345, 25_000, 30_000, 49_999, 50_000, 125_000])
def test_schedules_are_the_published_ones_and_shrink_to_a_short_budget(step):
    late = max(0, step - 25_000)
    reverse = (1 - 0.5 * math.exp(-late / 5_000), 0.5 - late / 50_000) if late < 25_000 else (1, 0)
    for name, published in (("predrnn", (1, max(0, 1 - 2e-5 * step))), ("predrnnv2", reverse)):
        for sampling, progress in (
            (tiny(name).sampling, Progress(step, fraction=step / 125_000)),
            (tiny(name).sampling, Progress(step // 1_000, fraction=step / 125_000)),
            (tiny(name, sampling_share=None).sampling, Progress(step, fraction=0.9)),
        ):
            assert sampling.chances(progress) == pytest.approx(published)


def test_draws_follow_their_chances():
    torch.manual_seed(0)
    fed = ScheduledSampling(100, None, reverse=True).draw(4_000, 3, 3, Progress(60))
    past = 1 - 0.5 / math.e
    assert fed.float().mean(0).tolist() == pytest.approx([1, past, past, 0.4, 0.4], abs=0.03)
    forcing = TeacherForcing(0.003, 0.6)
    draws = torch.cat([forcing.draw(8, 2, 4, Progress(epoch=100)) for _ in range(1_000)])
    assert draws[:, :2].all() and (draws[:, 2:] == draws[:, 2:3]).all()
    assert draws[:, 2].float().mean() == pytest.approx(0.7, abs=0.05)


WITH_LOSS = [
    case
    for case in sorted(path.stem for path in FIXTURES.glob("*.npz"))
    if case.startswith(("convlstm", "predrnn", "mim", "e3d", "mau", "prednet", "phydnet", "crev"))
]


@pytest.mark.parametrize("case", WITH_LOSS)
def test_loss_on_true_frames_is_the_originals(case, tmp_path):
    original = Original(case)
    network = import_weights(original.save(tmp_path)).network
    network.sampling = None
    future = seeded_frames("future", original.forecast.shape)
    loss = network.training_loss(original.past, future, Progress())
    assert loss.item() == pytest.approx(original.arrays["loss"].item(), rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_every_weight_learns_even_with_missing_truth(name):
    network, future = tiny(name), frames("future", 3)
    future[0, 0], future[1, :, :, :3] = math.nan, math.nan
    network.training_loss(frames("past"), future, Progress()).backward()
    for key, weight in network.named_parameters():
        assert weight.grad.isfinite().all() and weight.grad.any(), key


@pytest.mark.parametrize("name", NAMES)
def test_a_forecast_depends_on_its_own_clip_alone(name):
    network, past = tiny(name).eval(), frames("past")
    together = network(past)
    torch.testing.assert_close(torch.cat([network(clip[None]) for clip in past]), together)


@pytest.mark.parametrize("name", NAMES)
def test_other_sizes_and_a_single_frame_work(name):
    network, past = tiny(name, out_frames=1), seeded_frames("past", (2, 1, 2, 13, 5))
    assert network.training_loss(past, past, Progress()).isfinite()
    forecast = network.eval()(past)
    assert forecast.shape == past.shape and forecast.isfinite().all()


@pytest.mark.parametrize("name", ["prednet", "phydnet", "dmvfn"])
def test_forecasts_are_not_held_to_the_range_of_pictures(name):
    assert tiny(name).eval()(frames("past")).min() < 0


@pytest.mark.parametrize(
    ("name", "published"),
    {"convlstm": 56.8, "predrnn++": 171.7, "mim": 179.2, "crevnet": 270.7 / 16}.items(),
)
def test_multiply_adds_are_the_published_ones(name, published):
    with torch.device("meta"):
        count = count_multiply_adds(create_model(name).eval(), torch.zeros(1, 10, 1, 64, 64))
    assert count / 1e9 == pytest.approx(published, rel=0.02)


def test_convlstm_on_one_pixel_is_pytorchs_lstm():
    cell, reference = tiny("convlstm", kernel=1, width=4).cells[0], nn.LSTMCell(8, 4, bias=False)
    forget, admit, candidate, emit = cell.gates.conv.weight.detach().flatten(1).chunk(4)
    ordered = torch.cat([admit, forget, candidate, emit])
    reference.weight_ih.data, reference.weight_hh.data = ordered.split([8, 4], dim=1)
    state, carried = State([], for_loss=False), None
    for x in seeded_frames("inputs", (3, 2, 8)):
        carried = reference(x, carried)
        torch.testing.assert_close(cell(x[..., None, None], state).flatten(1), carried[0])


def test_eidetic_attention_reads_whole_positions_from_all_earlier_memories():
    cell, state = tiny("e3d-lstm", width=4).cells[0], State([], for_loss=False)
    query = seeded_frames("query", (1, 2, 3, 1, 4))
    memories = seeded_frames("memories", (2, 1, 2, 3, 2, 4))
    *_, read = (cell.attend(query, memory, state) for memory in memories)
    rows = memories.reshape(-1, 4)
    torch.testing.assert_close(read, (query @ rows.T).softmax(-1) @ rows)


def test_prednet_takes_its_latest_prediction_as_true():
    past = frames("past")[..., :4, :8]
    forecast = tiny("prednet", 2)(past)
    continued = tiny("prednet", 1)(torch.cat([past, forecast[:, :1]], dim=1))
    torch.testing.assert_close(continued, forecast[:, 1:])


@pytest.mark.parametrize("quirks", [False, True])
def test_crevnet_reads_the_whole_past_unless_imported(quirks):
    past = frames("past").requires_grad_()
    tiny("crevnet", quirks=quirks).eval()(past).sum().backward()
    assert past.grad[:, 0].any() != quirks


def test_crevnet_decodes_what_it_encodes():
    network, past = tiny("crevnet").eval(), frames("past")
    network.predictors = nn.ModuleList()
    torch.testing.assert_close(network(past)[:, 0], past[:, -1])


def test_central_differences_have_no_moment_penalty():
    offsets = torch.arange(-3.0, 4.0, dtype=torch.float64)
    # Row k holds the weights that give the kth derivative of the polynomial through seven points.
    factorials = torch.tensor([math.factorial(order) for order in range(7)])
    stencils = (torch.linalg.vander(offsets).inverse() * factorials[:, None]).float()
    assert stencils[1, 4:].tolist() == pytest.approx([3 / 4, -3 / 20, 1 / 60])
    cell = PhyCell(1)
    cell.derivatives.weight.data = torch.kron(stencils, stencils).view(49, 1, 7, 7)
    assert cell.moment_penalty() < 1e-6


def test_dmvfn_routes_each_clip_of_a_batch_by_itself():
    network, past = tiny("dmvfn").eval(), frames("past")
    routes = torch.tensor([[0.9, 0.2, 0.6], [0.1, 0.4, 0.3]])  # The second runs only its best.

    def forecast(clips, chances):
        network.chances = lambda pair: chances
        return network(clips)

    alone = [forecast(past[:1], routes[:1]), forecast(past[1:], torch.tensor([[0.0, 1, 0]]))]
    torch.testing.assert_close(forecast(past, routes), torch.cat(alone))
    assert not torch.allclose(forecast(past[1:], routes[:1]), alone[1])


def test_each_frame_is_warped_by_its_own_flow():
    pair = seeded_frames("pair", (1, 2, 4, 6))
    flow = torch.tensor([1.0, 0, 0, 2, 0]).view(1, 5, 1, 1).expand(1, 5, 4, 6)
    older, newer = warp(pair, flow)[0]
    torch.testing.assert_close(older[:, :-1], pair[0, 0, :, 1:])
    torch.testing.assert_close(newer[:-2], pair[0, 1, 2:])


def test_the_laplacian_loss_sees_brightness_as_well_as_detail():
    assert laplacian_norm(torch.full((9, 14), -0.3)).item() == pytest.approx(0.3, abs=1e-5)
    stripes = torch.tensor([1.0, -1.0]).repeat(32, 16)
    assert laplacian_norm(stripes).item() == pytest.approx(1, abs=0.1)  # Edges add a little.


def test_patches_fold_by_row_column_and_channel():
    x = seeded_frames("picture", (1, 3, 4, 6))
    assert fold(x, 2)[0, :, 1, 2].equal(x[0, :, 2:, 4:].permute(1, 2, 0).flatten())
    assert unfold(fold(x, 2), 2).equal(x)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("side", [3, 5, 30, 50])  # A tiny grid; one group, several, and none.
def test_shared_gradients_are_the_ordinary_ones(side, autocast):
    torch.manual_seed(0)
    layer, start = RepeatedConv(3, 3, 3, padding=1), torch.randn(2, 3, side, side + 1)
    wanted = (start.requires_grad_(), layer.weight, layer.bias)

    def gradients():
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            x = start
            for _ in range(4):
                x = layer(x).tanh()
            layer(x)  # A last step that the loss does not reach.
        return torch.autograd.grad(x.float().square().sum(), wanted)

    with sharing_gradients():
        shared = gradients()
    for got, expected in zip(shared, gradients(), strict=True):
        assert (got - expected).norm() < (0.05 if autocast else 1e-5) * expected.norm()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("convlstm", {"kernel": 4}, "must be odd"),
        ("convlstm", {"layers": 0}, "from 1 up"),
        ("convlstm", {"layers": [2]}, "from 1 up"),
        ("prednet", {"widths": 8}, "a list"),
        ("convlstm", {"sampling_share": 2}, "sampling_share"),
        ("predrnn", {"width": [4, 8]}, "one width"),
        ("predrnnv2", {"decouple": 1}, "did you mean 'decoupling'"),
        ("mau", {"shrink": 3}, "power of two"),
        ("phydnet", {"shrink": 8}, "2 or 4"),
        ("dmvfn", {"scales": [1]}, "each of the scales"),
    ],
)
def test_bad_options_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        tiny(name, **options)
