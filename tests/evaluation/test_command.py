"""`wast evaluate`, on a model that was really trained."""

import json
import subprocess
import sys

import numpy as np
import pytest

from wast import load
from wast.cli import main
from wast.training import train
from wast.training.recipe import Recipe


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder with a time-last array, and a short run on it."""
    folder = tmp_path_factory.mktemp("evaluate")
    walk = np.random.default_rng(0).normal(size=(8, 9, 200)).cumsum(-1).astype(np.float32)
    walk[0, 0] = np.nan
    np.save(folder / "walk.npy", walk)
    recipe = {
        "model": {"options": {"width": 2, "blocks": 1}},
        "data": {"name": str(folder / "walk.npy"), "axes": "yxt", "in_frames": 3, "out_frames": 2},
        "training": {"steps": 2, "batch_size": 2},
        "validation": {"every": 1.0, "windows": 5},
        "output": {"tensorboard": False, "previews": False},
    }
    train(Recipe.of(recipe), folder / "run", device="cpu", quiet=True)
    return folder


@pytest.fixture
def command(run, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.chdir(run)
        monkeypatch.setattr(sys, "argv", ["evaluate", *arguments, "--data", "walk.npy"])
        with pytest.raises(SystemExit) as stop:
            main("evaluate")
        printed = capsys.readouterr()
        return stop.value.code, printed.err if stop.value.code else printed.out

    return call


def test_a_checkpoint_reproduces_the_scores_of_its_run(command, run):
    saved = json.loads((run / "run/scores.json").read_text())
    assert str(saved["validation"]["mse"]) in (run / "run/log.jsonl").read_text()
    validation = json.loads(command("run", "--split", "validation", "--json")[1])
    assert validation["scores"]["run"]["mse"] == pytest.approx(saved["validation"]["mse"], rel=1e-6)
    test = json.loads(command("run", "--json")[1])["scores"]
    assert test["run"]["mse"] == pytest.approx(saved["test"]["scores"]["model"]["mse"], rel=1e-6)


def test_the_table_shows_the_baselines_unless_told_not_to(command):
    _, table = command("run", "--period", "4", "--threshold", "2")
    for word in ("persistence", "optical-flow", "seasonal", "CSI 2", "lead time", "mult-adds"):
        assert word in table
    assert "optical-flow" not in command("run", "--no-baselines")[1]


def test_a_longer_horizon_stays_inside_the_frames_held_out_in_training(command):
    assert json.loads(command("run", "--out-frames", "17", "--json")[1])["windows"] == 1
    code, message = command("run", "--out-frames", "40")
    assert (code, "no window of 3 + 40 frames" in message) == (2, True)


def test_seasonal_asks_for_a_period(command):
    code, message = command("seasonal", "--axes", "yxt")
    assert (code, "--period" in message) == (2, True)


def test_two_processes_give_the_scores_of_one(command, run, root):
    arguments = ["run", "--windows", "7", "--json", "--device", "cpu"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr"]
    script = ["127.0.0.1", "--nproc-per-node", "2", root / "scripts/evaluate.py"]
    launched = subprocess.run(
        [*launcher, *script, *arguments, "--data", "walk.npy"],
        cwd=run,
        capture_output=True,
        text=True,
    )
    assert launched.returncode == 0, launched.stderr
    two, one = json.loads(launched.stdout), json.loads(command(*arguments)[1])
    for name, scores in one["scores"].items():
        for key in ("mse", "mae", "ssim", "psnr", "skill"):
            assert two["scores"][name][key] == pytest.approx(scores[key], rel=1e-5, abs=1e-6)


def test_the_taxi_model_is_validated_only_on_the_days_that_it_held_out(shared, monkeypatch, capsys):
    flags = ["--data", "nytaxi", "--data-root", str(shared / "data"), "--split", "validation"]
    monkeypatch.setattr(sys, "argv", ["evaluate", "wast-traffic", *flags, "--json"])
    with pytest.raises(SystemExit, match="0"):
        main("evaluate")
    found = json.loads(capsys.readouterr().out)["scores"]["wast-traffic"]["mse"]
    recorded = load("wast-traffic").card.scores["validation"]["mse"]
    assert found == pytest.approx(recorded, rel=0.01)
