"""The recipes build, at the sizes and with the settings that were published."""

import sys

import pytest
import torch

from wast import InputError
from wast.cli import main
from wast.data import list_datasets
from wast.metrics import count_multiply_adds, count_parameters
from wast.models import create_model, list_models
from wast.training.published import published_recipe
from wast.training.recipe import read_recipe

TAXIBJ, WEATHER = ((4, 2, 32, 32), 4), ((12, 1, 32, 64), 12)


def build(benchmark, model, in_shape, out_frames):
    settings = published_recipe(benchmark, model).model
    with torch.device("meta"):
        return create_model(settings.name, in_shape, out_frames, **settings.options).eval()


@pytest.mark.parametrize(
    ("benchmark", "shapes", "parameters", "flops"),
    [
        ("kitticaltech", ((10, 3, 128, 160), 1), 8.6e6, 29.4e9),
        ("human", ((4, 3, 256, 256), 4), 10.6e6, 49.3e9),
        ("taxibj", TAXIBJ, 5.13e6, 1.0e9),
        ("weather_t2m_5_625", WEATHER, 3.9e6, 1.5e9),
    ],
)
def test_wast_has_the_size_of_the_papers_tables(benchmark, shapes, parameters, flops):
    network = build(benchmark, "wast", *shapes)
    past = torch.zeros(1, *shapes[0], device="meta")
    assert count_parameters(network) == pytest.approx(parameters, rel=0.03)
    assert count_multiply_adds(network, past) == pytest.approx(flops, rel=0.06)


@pytest.mark.parametrize(
    ("benchmark", "model", "shapes", "parameters"),
    [
        ("taxibj", "tau", TAXIBJ, 9.55e6),
        ("taxibj", "wast-released", TAXIBJ, 5.13e6),
        ("weather_t2m_5_625", "predrnn", WEATHER, 23.6e6),
        ("kth40", "tau", ((10, 1, 128, 128), 40), 15.0e6),
    ],
)
def test_baselines_have_their_published_size(benchmark, model, shapes, parameters):
    assert count_parameters(build(benchmark, model, *shapes)) == pytest.approx(parameters, rel=0.01)


def test_every_benchmark_has_a_recipe_for_wast_and_its_rivals(root):
    names = [n for n in list_datasets() if n.startswith(("weather_", "kth", "mmnist", "mfmnist"))]
    for name in [*names, "human", "kitticaltech", "taxibj"]:
        assert published_recipe(name).optimiser.weight_decay == 0.05
        assert published_recipe(name, "convlstm").data.name == name
    for path in (root / "recipes").glob("*.toml"):
        recipe = read_recipe(path)
        assert recipe.data.name in list_datasets() and recipe.model.name in list_models()


def test_the_ablation_differs_in_its_loss_alone():
    whole, ablated = (
        published_recipe("weather_r_5_625", model).model_dump()
        for model in ("wast", "wast-no-hffl")
    )
    assert ablated["model"]["options"].pop("hffl") == "off"
    assert ablated == whole


def test_a_baseline_gets_its_own_optimiser_and_the_published_total_batch():
    recipe = published_recipe("weather_t2m_1_40625", "predrnn++")
    optimiser, training = recipe.optimiser, recipe.training
    assert (optimiser.name, optimiser.weight_decay, optimiser.schedule) == ("adam", 0, "cosine")
    assert (training.batch_size, training.accumulate, training.epochs) == (4, 4, 50)
    assert recipe.model.options == {"patch": 2}


def test_unpublished_pairs_are_refused_with_the_choices():
    with pytest.raises(InputError, match="did you mean 'taxibj'"):
        published_recipe("taxi-bj")
    with pytest.raises(InputError, match="choose from wast, wast-released, convlstm"):
        published_recipe("taxibj", "crevnet")


def test_the_command_writes_a_recipe_that_reads_back_and_overwrites_nothing(tmp_path, monkeypatch):
    path = tmp_path / "mim.toml"
    monkeypatch.setattr(sys, "argv", ["recipe", "human", "mim", "--out", str(path)])
    for expected in (0, 2):
        with pytest.raises(SystemExit) as stop:
            main("recipe")
        assert stop.value.code == expected
    assert read_recipe(path).model_dump() == published_recipe("human", "mim").model_dump()
