from dataclasses import replace

import pytest

import wast
from wast import analysis
from wast.forecasters import Card, Preprocessing


def card(model="wast", shape=(4, 2, 12, 20), mean=(280, 5), **trained_on):
    scale = Preprocessing("dataset", list(mean), [3, 0.5])
    return Card(model, {}, shape, 2, scale, {"name": "air", "picture": False} | trained_on)


@pytest.fixture
def models():
    return {
        "grey": card(shape=(4, 1, 12, 20), name="digits"),
        "long": card(shape=(12, 2, 12, 20)),
        "sea": card(shape=(4, 2, 30, 30), name="sea"),
        "persistence": wast.load("persistence"),
        "general": Card("wast", {}, (4, 1, 64, 64), 4, Preprocessing("clip"), {"general": True}),
        "baseline": card("simvp"),
        "air": card(units="degK"),
    }


def test_a_model_of_such_data_beats_a_general_one_and_misfits_say_why(clip, models):
    ranking = {each.name: each for each in analysis.assess(clip, models)}
    assert list(ranking)[:5] == ["air", "baseline", "general", "persistence", "sea"]
    assert "1-channel" in ranking["grey"].misfit
    assert "12 past frames" in ranking["long"].misfit
    assert [name for name, each in ranking.items() if each.other_data] == ["sea", "grey"]


@pytest.mark.parametrize(
    "other",
    [
        lambda clip: replace(clip, frames=clip.frames - 273.15),
        lambda clip: replace(clip, frames=clip.frames[..., :16]),
        lambda clip: replace(clip, units="m/s"),
        lambda clip: replace(clip, picture=True),
    ],
)
def test_other_data_gets_the_general_model(clip, models, other):
    del models["baseline"]
    assert analysis.assess(other(clip), models)[0].name == "general"


def test_a_preferred_model_leads_unless_it_does_not_fit(clip, models):
    best = analysis.assess(clip, models, prefer="sea")[0]
    assert (best.name, best.other_data) == ("sea", False)
    assert analysis.assess(clip, models, prefer="grey")[0].name == "air"


def test_a_run_on_this_very_file_suits_it_at_any_working_resolution(clip, models):
    small = replace(clip, frames=clip.frames[..., ::2, ::2], name="sea")
    assert analysis.assess(small, models)[0].name == "sea"
