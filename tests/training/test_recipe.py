"""Recipes: what they accept, how they explain a mistake, and the schedules that they name."""

import pytest
import torch

from wast import InputError
from wast.training import Recipe, read_recipe
from wast.training.recipe import OptimiserSettings
from wast.training.schedule import scheduled


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[optimiser]\nlearning_rat = 1e-3", "did you mean 'learning_rate'"),
        ("[optimizer]\nclip = 1", "did you mean 'optimiser'"),
        ("batch_size = 4", r"belongs under \[training\]"),
        ("[training]\nseed = 4", "belongs at the top"),
        ("[training]\nsteps = 4\nminutes = 2", "one budget, not steps and minutes"),
        ("[training]\nsteps = 0", "training.steps = 0"),
        ("[training]\nsteps = true", "training.steps = True"),
        ("[training]\nminutes = nan", "training.minutes = nan"),
        ("[optimiser]\nschedule = 'onecycle'", "'one-cycle'"),
        ("model = 'wast'", r"\[model\]"),
        ("[training]\nminutes = 1,5", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        read_recipe(tmp_path / "recipe.toml")


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, tiny):
    recipe = tiny.overridden(notes={"licence": "© Zoë"}, data={"name": r"C:\data\new.nc"})
    (tmp_path / "recipe.toml").write_text(recipe.to_toml(), "utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "recipe.toml").model_dump() == recipe.model_dump()


def test_flags_win_even_when_zero_and_replace_the_budget():
    recipe = Recipe.of({"seed": 3, "training": {"epochs": 9, "batch_size": 2}, "data": {"crop": 8}})
    recipe = recipe.overridden(seed=0, training={"steps": 5, "batch_size": None}, data={"crop": 0})
    settings = recipe.training
    assert (recipe.seed, recipe.data.crop) == (0, 0)
    assert (settings.steps, settings.epochs, settings.batch_size) == (5, None, 2)


def test_one_cycle_follows_torch():
    steps = 2000
    optimiser = torch.optim.Adam([torch.zeros(1, requires_grad=True)])
    reference = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=steps)
    settings = OptimiserSettings(learning_rate=1e-3, schedule="one-cycle")
    for step in range(steps):
        group = optimiser.param_groups[0]
        rate, momentum = scheduled(settings, (step + 0.5) / steps)
        assert rate == pytest.approx(group["lr"], abs=2e-6)
        assert momentum == pytest.approx(group["betas"][0], abs=2e-4)
        optimiser.step()
        reference.step()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [0.5, 1, 0.775, 0.1]),
        ("cosine", [0.5, 1, 0.1 + 0.9 * (2 + 2**0.5) / 4, 0.1]),
        ("constant", [0.5, 1, 1, 1]),
    ],
)
def test_schedules_by_hand(schedule, expected):
    settings = OptimiserSettings(learning_rate=1, schedule=schedule, warmup=0.2, final_rate=0.1)
    assert [scheduled(settings, at)[0] for at in (0.1, 0.2, 0.4, 1)] == pytest.approx(expected)
