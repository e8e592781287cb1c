"""The checkpoints that ship: their records, and what the trained weights do."""

import numpy as np
import pytest

import wast
from wast.data import load_dataset
from wast.forecasters import find_checkpoint, read_card
from wast.training import read_recipe
from wast.training.evaluation import evaluate

NAMES = wast.list_checkpoints()


@pytest.fixture(scope="module")
def general():
    return wast.load("wast-general")


@pytest.fixture(scope="module")
def city(root):
    return wast.read_clip(root / "app/samples/data/city.mp4", start=56, count=8, max_side=96).frames


@pytest.mark.parametrize("name", NAMES)
def test_a_checkpoint_was_made_by_the_recipe_beside_it_and_beat_the_simple_baselines(name):
    path = find_checkpoint(name)
    recipe, card = read_recipe(path.with_suffix(".toml")), wast.load(name).card
    assert card.model == (recipe.model.name or read_card(find_checkpoint(recipe.model.init)).model)
    assert recipe.model.options.items() <= card.options.items()
    assert recipe.notes.items() <= card.trained_on.items()
    assert card.training["best_step"] > 0
    test = card.scores["test"]
    assert all(test["mse"] < baseline["mse"] for baseline in test["baselines"].values())


def test_checkpoints_stay_small():
    sizes = [find_checkpoint(name).stat().st_size for name in NAMES]
    assert max(sizes) <= 10e6
    assert sum(sizes) <= 50e6


def test_the_general_model_beats_optical_flow_on_a_scene_that_it_never_saw(general, city):
    ours, flow = (
        np.square(model.predict(city[:4], 4).frames - city[4:]).mean()
        for model in (general, wast.load("optical-flow"))
    )
    assert ours < flow


def test_the_general_model_follows_the_scale_of_its_input(general, city):
    kelvin = general.predict(250 + 40 * city[:4]).frames
    assert np.abs((kelvin - 250) / 40 - general.predict(city[:4]).frames).mean() < 1e-3


def test_a_still_clip_stays_still(general, city):
    still = city[:1].repeat(8, 0)
    np.testing.assert_allclose(general.predict(still, 8).frames, still, atol=1e-6)


@pytest.mark.parametrize(("name", "data"), [("wast-weather", "ncep"), ("wast-traffic", "nytaxi")])
def test_the_recorded_test_score_is_reproduced(shared, name, data):
    report = evaluate([name], load_dataset(data, root=shared / "data"), metrics=["mse"])
    recorded = read_card(find_checkpoint(name)).scores["test"]["mse"]
    assert report.scores[name]["mse"] == pytest.approx(recorded, rel=1e-3)
