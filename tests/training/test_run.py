"""Whole runs: what they leave, and how they resume, stop and fail."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import wast
from wast import InputError
from wast.cli import main
from wast.data import load_dataset
from wast.forecasters import read_card
from wast.training import Diverged, Recipe, read_recipe, train
from wast.training.folder import RunFolder
from wast.training.loop import Loop


def events(folder, kind):
    lines = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == kind]


def assert_same_weights(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), rtol=0, atol=0)


def plain_mse(model, windows):
    errors = [model.predict(window[:2], 2).frames - window[2:] for window in windows]
    return np.nanmean(np.square(errors, dtype="float64"))


@pytest.fixture(scope="module")
def done(tiny, tmp_path_factory):
    recipe = tiny.overridden(
        training={"steps": 30},
        optimiser={"learning_rate": 0.02},
        output={"tensorboard": True, "previews": True, "half": True},
        notes={"licence": "CC0"},
    )
    return train(recipe, tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(("asked", "used"), [("auto", "none"), ("last", "last")])
def test_a_recurrent_model_beats_persistence_on_a_smooth_field(tiny, tmp_path, asked, used):
    recipe = tiny.overridden(
        model={"name": "convlstm", "options": {"width": 16, "layers": 1, "kernel": 3, "patch": 2}},
        preprocessing={"base": asked},
        optimiser={"learning_rate": 0.02},
        training={"steps": 80},
    )
    card = read_card(train(recipe, tmp_path, quiet=True).model)
    assert card.preprocessing.base == used
    assert card.scores["test"]["skill"] > 0.5


def test_a_run_learns_and_leaves_its_record(done):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    scores = json.loads((done.folder / "scores.json").read_text())["test"]["scores"]
    assert scores["model"]["mse"] < scores["persistence"]["mse"] / 2
    assert "optical-flow" in scores
    card = read_card(done.model)
    assert card.scores["test"]["mse"] == scores["model"]["mse"]
    assert (card.training["steps"], card.trained_on["licence"]) == (30, "CC0")
    assert read_recipe(done.folder / "run.toml").training.steps == 30
    assert Image.open(done.folder / "previews" / "step-0000030.png").mode == "RGB"
    curve = EventAccumulator(str(done.folder / "tensorboard")).Reload().Scalars("validation/mse")
    logged = [line["mse"] for line in events(done.folder, "validation")]
    assert [point.value for point in curve] == pytest.approx(logged)


def test_the_saved_model_scores_what_the_log_says(done, tiny):
    score = plain_mse(wast.load(done.model), load_dataset(tiny.data.name, 2, 2).validation)
    assert events(done.folder, "end")[0]["validation"]["mse"] == pytest.approx(score, 1e-5)
    assert read_card(done.model).scores["validation"]["mse"] == pytest.approx(score, 1e-5)


def test_a_longer_forecast_begins_with_the_shorter(done, waves):
    model = wast.load(done.model)
    np.testing.assert_array_equal(
        model.predict(waves, 30).frames[:20], model.predict(waves, 20).frames
    )


class Killed(BaseException):
    pass


def test_a_run_killed_at_any_write_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch):
    recipe = tiny.overridden(
        data={"crop": 6},
        validation={"every": 0.7},
        training={"steps": 3, "average": 0.9, "accumulate": 2, "precision": "auto"},
        output={"save_seconds": 0},
    )
    monkeypatch.setattr("wast.training.loop._STRETCH_SECONDS", 1e-9)
    move, moves, fatal = Path.replace, [], None

    def move_or_die(source, target):
        moves.append(target)
        if len(moves) == fatal:
            source.write_bytes(source.read_bytes()[:100])
            raise Killed
        return move(source, target)

    monkeypatch.setattr(Path, "replace", move_or_die)
    unbroken = train(recipe, tmp_path / "unbroken")
    for fatal in range(1, len(moves) + 1):
        moves.clear()
        folder = tmp_path / str(fatal)
        with pytest.raises(Killed):
            train(recipe, folder, resume=True)
        for path in folder.glob("*.safetensors"):
            load_file(path)
        train(recipe, folder, resume=True)
        for name in ("model.safetensors", "state.safetensors"):
            assert_same_weights(folder / name, unbroken.folder / name)
        assert [line["step"] for line in events(folder, "train")] == [1, 2, 3]
        assert events(folder, "validation") == events(unbroken.folder, "validation")


def test_a_stopped_run_resumes_from_its_folder_alone(tiny, tmp_path):
    stop = Event()
    stop.set()
    assert not train(tiny, tmp_path / "a", stop=stop).finished
    resumed = train(Recipe(), tmp_path / "a", resume=True)
    assert_same_weights(resumed.model, train(tiny, tmp_path / "b").model)


def test_resuming_takes_a_longer_budget_but_no_other_recipe_or_data(done, waves, tmp_path):
    folder = shutil.copytree(done.folder, tmp_path / "run")
    with pytest.raises(InputError, match="batch_size 4, not 2"):
        train(Recipe.of({"training": {"batch_size": 2}}), folder, resume=True)
    np.save(tmp_path / "other.npy", waves + 1)
    with pytest.raises(InputError, match="not the data"):
        train(Recipe.of({"data": {"name": str(tmp_path / "other.npy")}}), folder, resume=True)
    longer = train(Recipe.of({"training": {"steps": 32}}), folder, resume=True)
    assert read_card(longer.model).training["steps"] == 32


def test_a_run_never_replaces_another(done, tiny, tmp_path, monkeypatch):
    before = {path: path.read_bytes() for path in done.folder.rglob("*.*")}
    with pytest.raises(InputError, match="--resume"):
        train(tiny, done.folder)
    assert before == {path: path.read_bytes() for path in done.folder.rglob("*.*")}

    with RunFolder(tmp_path / "busy").claimed(), pytest.raises(InputError, match="Another run"):
        train(tiny, tmp_path / "busy", resume=True)

    monkeypatch.chdir(tmp_path)
    brief = tiny.overridden(training={"steps": 1})
    names = [train(brief, resume=resume).folder.name for resume in (False, False, True)]
    assert names == ["waves-wast", "waves-wast-2", "waves-wast-2"]


def test_bad_input_leaves_no_folder(tiny, tmp_path):
    with pytest.raises(InputError, match="did you mean 'convlstm'"):
        train(tiny.overridden(model={"name": "convlsmt"}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_diverging_run_keeps_its_last_good_weights(tiny, waves, tmp_path, monkeypatch):
    def too_fast_later(settings, fraction):
        return (1e-3 if fraction < 0.5 else 1e30), 0.9

    monkeypatch.setattr("wast.training.learner.scheduled", too_fast_later)
    with pytest.raises(Diverged, match=r"those of step 3\. Try a learning_rate"):
        train(tiny, tmp_path)
    assert np.isfinite(wast.load(tmp_path).predict(waves).frames).all()


def test_diverging_at_once_leaves_finite_weights(tiny, waves, tmp_path):
    with pytest.raises(Diverged, match="step 0"):
        train(
            tiny.overridden(optimiser={"learning_rate": 1e20}, output={"save_seconds": 0}), tmp_path
        )
    assert np.isfinite(wast.load(tmp_path).predict(waves).frames).all()


def test_patience_stops_a_run_and_the_best_is_kept(tiny, tmp_path, monkeypatch):
    scores = iter([3.0, 1.0, 2.0, 1.5])
    monkeypatch.setattr(Loop, "score", lambda *_: next(scores))
    outcome = train(tiny.overridden(validation={"every": 0.1, "patience": 2}), tmp_path)
    record = read_card(outcome.model).training
    assert (outcome.finished, record["steps"], record["best_step"]) == (True, 4, 2)


def test_budgets_in_epochs_and_minutes(tiny, tmp_path):
    windows = len(load_dataset(tiny.data.name, 2, 2).train)
    outcome = train(tiny.overridden(training={"epochs": 2, "batch_size": 32}), tmp_path / "a")
    assert read_card(outcome.model).training["steps"] == -(-2 * windows // 32)
    outcome = train(tiny.overridden(training={"minutes": 0.002}), tmp_path / "b")
    assert read_card(outcome.model).training["seconds"] >= 0.12


def test_fine_tuning_never_ends_worse_than_it_began(done, tiny, tmp_path):
    recipe = tiny.overridden(
        model={"init": str(done.folder)}, optimiser={"learning_rate": 1.0}, training={"steps": 2}
    )
    card, start = read_card(train(recipe, tmp_path).model), read_card(done.model)
    assert card.training["best_step"] == 0
    assert card.preprocessing == start.preprocessing
    assert card.scores["validation"]["mse"] == pytest.approx(start.scores["validation"]["mse"])
    assert card.trained_on["fine_tuned_from"]["licence"] == "CC0"


def test_fine_tuning_on_other_units_normalises_afresh(done, tiny, waves, tmp_path):
    np.save(tmp_path / "celsius.npy", waves - 273)
    recipe = tiny.overridden(model={"init": str(done.model)}, training={"steps": 1})
    outcome = train(recipe.overridden(data={"name": str(tmp_path / "celsius.npy")}), tmp_path / "a")
    assert read_card(outcome.model).preprocessing.mean == pytest.approx([7], abs=0.5)
    np.save(tmp_path / "two.npy", np.concatenate([waves, waves], 1))
    with pytest.raises(InputError, match="1-channel"):
        train(recipe.overridden(data={"name": str(tmp_path / "two.npy")}), tmp_path / "b")


def test_normalisation_comes_from_the_training_split_and_gaps_are_masked(tiny, waves, tmp_path):
    frames = waves.copy()
    frames[-20:] += 1000
    frames[:, :, :2] = frames[::7, :, 4] = frames[30] = np.nan
    np.save(tmp_path / "gaps.npy", frames)
    outcome = train(tiny.overridden(data={"name": str(tmp_path / "gaps.npy")}), tmp_path / "run")
    card = read_card(outcome.model)
    assert card.preprocessing.mean == pytest.approx([280], abs=0.5)
    windows = load_dataset(tmp_path / "gaps.npy", 2, 2).validation
    assert card.scores["validation"]["mse"] == pytest.approx(
        plain_mse(wast.load(outcome.model), windows), 1e-4
    )


@pytest.mark.parametrize(("value", "words"), [(0, None), (np.nan, "is missing")])
def test_blank_data(tiny, tmp_path, value, words):
    np.save(tmp_path / "blank.npy", np.full((30, 8, 12), value, "float32"))
    recipe = tiny.overridden(data={"name": str(tmp_path / "blank.npy")})
    if words:
        with pytest.raises(InputError, match=words):
            train(recipe, tmp_path / "run")
    else:
        assert train(recipe, tmp_path / "run").scores["validation"]["mse"] < 1


@pytest.mark.parametrize(
    ("shape", "frames"),
    [((3, 17, 3, 59, 59), (12, 4)), ((3, 15, 20, 17, 1), (4, 10)), ((14, 140, 150), (2, 2))],
)
def test_any_shape_trains(tiny, tmp_path, shape, frames):
    np.save(
        tmp_path / "clips.npy", np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
    )
    data = {"name": str(tmp_path / "clips.npy"), "in_frames": frames[0], "out_frames": frames[1]}
    card = read_card(
        train(tiny.overridden(data=data, training={"steps": 1}), tmp_path / "run").model
    )
    assert (card.in_frames, card.out_frames) == frames
    assert max(card.in_shape[2:]) <= 96


def test_a_short_run_validates_once_and_float16_trains(tiny, tmp_path):
    recipe = Recipe.of(tiny.model_dump(exclude={"validation": {"every"}}))
    train(recipe.overridden(training={"precision": "float16"}), tmp_path)
    assert [line["step"] for line in events(tmp_path, "validation")] == [6]
    assert np.isfinite([line["loss"] for line in events(tmp_path, "train")]).all()


def test_two_commands_lead_from_a_video_to_a_forecast(waves, tmp_path, monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["wast", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code

    monkeypatch.chdir(tmp_path)
    wast.write_clip(wast.Clip((waves[:30] - 268) / 24, picture=True, fps=10), "[b]clip.mp4")
    training = "train", "--data", "[b]clip.mp4", "--steps", "1", "--out", "run"
    assert command(*training) == 0
    assert "[b]clip.mp4: 30 frames" in capsys.readouterr().out
    assert command("predict", "[b]clip.mp4", "--model", "run", "--out", "next.npy") == 0
    assert len(wast.read_clip("next.npy")) == 4
    assert command(*training) == 2
    assert "--resume" in capsys.readouterr().err


def test_two_processes_train_one_model(tiny, root, tmp_path):
    """Without batch norm or random depth, two batches of 2 make the same step as one of 4."""
    options = {"width": 4, "hidden": 16, "levels": 1, "blocks": 2}
    recipe = tiny.overridden(model={"name": "simvp", "options": options}, optimiser={"clip": 0})
    (tmp_path / "recipe.toml").write_text(recipe.overridden(training={"batch_size": 2}).to_toml())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    command = [root / "scripts/train.py", "recipe.toml", "--device", "cpu"]
    subprocess.run([sys.executable, *launcher, *command], cwd=tmp_path, check=True, timeout=300)

    (folder,) = (tmp_path / "runs").iterdir()
    alone = train(recipe, tmp_path / "alone")
    assert read_card(folder / "model.safetensors").training["processes"] == 2
    together, single = ([e["mse"] for e in events(f, "validation")] for f in (folder, alone.folder))
    assert together == pytest.approx(single, rel=1e-4)
    windows = load_dataset(tiny.data.name, 2, 2).validation
    assert min(together) == pytest.approx(plain_mse(wast.load(folder), windows), rel=1e-5)
