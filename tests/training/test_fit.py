"""Fitting a checkpoint to one clip."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch

from wast import Clip, InputError
from wast.forecasters import Card, NeuralForecaster, Pipeline, Preprocessing
from wast.training import fit
from wast.training.loop import Loop


@pytest.fixture
def model(tiny):
    torch.manual_seed(0)
    options = tiny.model.options | {"drop_path": 0.0}
    card = Card("wast", options, (2, 1, 8, 12), 2, Preprocessing("clip", base="last"))
    return NeuralForecaster(Pipeline(card).eval(), "start", "cpu")


@pytest.fixture
def twenty_steps(monkeypatch):
    """Count steps in place of seconds, so that a busy machine gets the same result."""
    build = Loop.__init__

    def counted(self, *arguments, **options):
        build(self, *arguments, **options)
        self.steps = 20

    monkeypatch.setattr(Loop, "__init__", counted)


def test_a_fit_improves_a_copy_and_touches_nothing_else(model, waves, twenty_steps):
    weights = copy.deepcopy(model.network.state_dict())
    generators = torch.get_rng_state().tolist(), random.getstate()
    with torch.no_grad():
        last = list(fit(model, Clip(waves), learning_rate=0.02))[-1]
    assert last.done and last.improved and last.after < last.before / 2
    assert generators == (torch.get_rng_state().tolist(), random.getstate())
    torch.testing.assert_close(model.network.state_dict(), weights, rtol=0, atol=0)
    assert not model.card.training

    assert "last 14" in last.description
    errors = [last.forecaster.predict(waves[:t]).frames - waves[t : t + 2] for t in range(76, 89)]
    assert last.after == pytest.approx(np.square(errors).mean(), rel=1e-4)


def test_held_out_frames_are_never_trained_on(model, waves, twenty_steps):
    changed = waves.copy()
    changed[62:] = changed[62:][::-1]
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda frames: list(fit(model, Clip(frames))), (waves, changed)))
    # The steps of one report vary with the machine's pace, but not their sum.
    sums = [
        np.dot(np.diff([u.step for u in run[:-1]]), [u.loss for u in run[1:-1]]) for run in runs
    ]
    assert sums[0] == pytest.approx(sums[1], rel=1e-5)


@pytest.mark.parametrize("rate", [3.0, 1e25])
def test_the_starting_weights_win_over_worse_ones(model, waves, rate):
    stop = Event()
    stop.set()
    last = list(fit(model, Clip(waves), 1e-3, learning_rate=rate, stop=stop))[-1]
    assert last.done and not last.improved
    assert last.forecaster is model and last.after == last.before


def test_a_fit_stops_when_told(model, waves):
    stop = Event()
    for update in fit(model, Clip(waves[:8]), seconds=3600, stop=stop):
        if update.step:
            stop.set()
    assert update.done and update.step == 1 and np.isfinite(update.after)


def test_what_cannot_be_fitted_is_explained(model, waves):
    with pytest.raises(InputError, match="needs 8 frames"):
        next(fit(model, Clip(waves[:7])))
    with pytest.raises(InputError, match="no weights"):
        next(fit("persistence", Clip(waves)))
