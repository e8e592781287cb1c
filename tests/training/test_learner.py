"""Batches, statistics and optimiser steps, against plain torch and NumPy."""

import copy
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

from wast.data import ClipWindows
from wast.forecasters import Card, Pipeline
from wast.models import Progress
from wast.training import Recipe
from wast.training.batches import Batches
from wast.training.learner import Learner
from wast.training.preparation import measure
from wast.training.processes import Processes

ALONE = Processes(torch.device("cpu"))


@pytest.fixture
def pipeline(tiny):
    torch.manual_seed(0)
    return Pipeline(Card("wast", tiny.model.options, (2, 1, 8, 12), 2))


def steady(**optimiser):
    return Recipe.of(
        {
            "optimiser": {"schedule": "constant", "warmup": 0, **optimiser},
            "training": {"precision": "float32"},
        }
    )


def test_an_epoch_holds_each_window_once_in_a_new_order():
    windows = ClipWindows([np.arange(13.0).reshape(-1, 1, 1, 1)], 1, 1)
    starts = torch.cat([Batches(windows, 8, seed=0)[n][:, 0].flatten() for n in range(3)]).tolist()
    assert sorted(starts[:12]) == sorted(starts[12:]) == list(range(12))
    assert starts[:12] != starts[12:]


def test_batches_do_not_depend_on_threads_or_on_how_they_are_shared(waves):
    windows = ClipWindows([waves], 2, 2)
    whole = Batches(windows, 6, seed=1, crop=5)
    halves = Batches(windows, 3, seed=1, crop=5)
    first, second = (list(islice(halves.stream(rank, 2, workers=2), 4)) for rank in (0, 1))
    for number in range(4):
        assert whole[number].shape == (6, 4, 1, 5, 5)
        assert torch.equal(torch.cat([first[number], second[number]]), whole[number])


def test_statistics_skip_gaps_and_survive_a_large_mean():
    frames = np.random.default_rng(0).normal(size=(6, 3, 5, 7)).astype("float32")
    frames = frames * np.float32([1, 1e-6, 0])[:, None, None]
    frames += np.float32([1e6, 0, 3])[:, None, None]
    frames[:, :, 0] = np.nan
    found, exact = measure(ClipWindows([frames], 3, 3)), frames.astype("float64")
    np.testing.assert_allclose(found.mean, np.nanmean(exact, (0, 2, 3)))
    np.testing.assert_allclose(found.std, [*np.nanstd(exact, (0, 2, 3))[:2], 1])
    np.testing.assert_allclose(
        found.persistence, np.nanmean((exact[3:] - exact[2]) ** 2, (0, 2, 3)), rtol=1e-6
    )


def test_accumulated_clipped_steps_equal_plain_adamw(pipeline):
    pipeline.network = nn.Conv3d(2, 2, 3, padding=1)
    plain = copy.deepcopy(pipeline.network)
    learner = Learner(pipeline, steady(learning_rate=0.01, weight_decay=0.5, clip=0.1), ALONE)
    groups = [{"params": [plain.weight]}, {"params": [plain.bias], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, 0.01, weight_decay=0.5)
    for step in range(3):
        batch = torch.randn(4, 4, 1, 8, 12) * 3**step
        loss = learner.step(batch.chunk(2), Progress(step), 0.5)
        expected = nn.functional.mse_loss(plain(batch[:, :2]), batch[:, 2:])
        optimiser.zero_grad()
        expected.backward()
        nn.utils.clip_grad_norm_(plain.parameters(), 0.1)
        optimiser.step()
        torch.testing.assert_close(loss, expected.detach())
    torch.testing.assert_close(pipeline.network.state_dict(), plain.state_dict())


def test_norms_biases_and_scales_take_no_decay(pipeline):
    pipeline.network = net = nn.Sequential(nn.Conv2d(2, 2, 1), nn.LayerNorm((8, 12)))
    net.scale = nn.Parameter(torch.ones(2, 1, 1))
    decayed, spared = Learner(pipeline, steady(), ALONE).optimiser.param_groups
    assert [id(p) for p in decayed["params"]] == [id(net[0].weight)]
    assert (len(spared["params"]), spared["weight_decay"]) == (4, 0)


def test_the_average_covers_batch_norm_statistics(pipeline):
    learner = Learner(pipeline, steady().overridden(training={"average": 0.75}), ALONE)
    before = copy.deepcopy(pipeline.network.state_dict())
    learner.step([torch.randn(4, 4, 1, 8, 12)], Progress(step=100), 0.5)
    assert any("running_var" in name for name in before)
    for name, after in pipeline.network.state_dict().items():
        if after.is_floating_point():
            torch.testing.assert_close(learner.average[name], 0.75 * before[name] + 0.25 * after)


def test_moments_come_back_in_the_layout_of_their_parameters(pipeline):
    pipeline.network = nn.Conv3d(2, 2, 3, padding=1).to(memory_format=torch.channels_last_3d)
    batch = torch.randn(4, 4, 1, 8, 12)
    first = Learner(pipeline, steady(), ALONE)
    first.step([batch], Progress(), 0.5)
    second = Learner(copy.deepcopy(pipeline), steady(), ALONE)
    second.restore_moments({name: t.contiguous() for name, t in first.moments().items()})
    for learner in (first, second):
        learner.step([batch], Progress(), 0.5)
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)


def test_mixup_blends_whole_windows_in_the_shares_of_a_beta_distribution():
    ramp = np.arange(4, dtype="float32").reshape(4, 1, 1, 1)
    batch = Batches(ClipWindows([ramp, ramp + 1], 2, 2), 2000, seed=0, mixup=0.3)[0]
    shares = (batch - torch.from_numpy(ramp)).flatten(1)
    assert batch.dtype == torch.float32
    torch.testing.assert_close(shares, shares[:, :1].expand(-1, 4))
    # Half are blended with themselves; Beta(a, a) has the variance 1 / (8a + 4).
    assert shares.var() == pytest.approx((0.25 + 1 / 6.4) / 2, rel=0.05)
