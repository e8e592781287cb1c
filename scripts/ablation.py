"""Train `wast` with one option changed at a time, and print validation errors as a table."""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from wast.bench.tables import markdown
from wast.data import load_dataset
from wast.forecasters import load, read_card
from wast.training import Recipe, train
from wast.training.evaluation import evaluate

TASKS = {"ncep": "last", "nytaxi": "none"}
"""Each data set, with what the network corrects on it."""
SEEDS = range(3)
STEPS = 200
COMMON = {"first_level": 1, "levels": 1, "width": 16, "hffl": "off"}
VARIANTS: dict[str, dict[str, object]] = {
    "1 level, bottleneck, no HFFL": {},
    "HFFL as released, λ = 0.001": {"hffl": "released", "hffl_weight": 0.001},
    "HFFL as released, λ = 1": {"hffl": "released", "hffl_weight": 1.0},
    "HFFL as in the paper, λ = 0.001": {"hffl": "paper", "hffl_weight": 0.001},
    "HFFL as in the paper, λ = 0.03": {"hffl": "paper", "hffl_weight": 0.03},
    "HFFL as in the paper, λ = 1": {"hffl": "paper", "hffl_weight": 1.0},
    "No bottleneck": {"bottleneck": False},
    "2 levels": {"levels": 2},
    "3 levels": {"levels": 3},
}


def trial(task: str, options: dict[str, object], seed: int) -> tuple[float, float, float]:
    """One run's MSE, its MSE in the three detail bands, and its seconds of processor time."""
    recipe = {
        "seed": seed,
        "model": {"options": COMMON | options},
        "data": {"name": task},
        "preprocessing": {"base": TASKS[task]},
        "optimiser": {"learning_rate": 0.008},
        "training": {"steps": STEPS},
        "validation": {"every": 1.0, "windows": 1, "test_windows": 1},
        "output": {"tensorboard": False, "previews": False},
    }
    with TemporaryDirectory() as folder:
        path = train(Recipe.of(recipe), folder, quiet=True).model
        report = evaluate([load(path)], load_dataset(task), "validation", metrics=["subbands"])
        (scores,) = report.scores.values()
        details = sum(scores[f"mse_{band}"] for band in ("LH", "HL", "HH"))
        return scores["mse"], details, read_card(path).training["cpu_seconds"]


def row(variant: str) -> dict[str, str]:
    cells = {"Variant": variant}
    for task in TASKS:
        *errors, seconds = zip(*(trial(task, VARIANTS[variant], s) for s in SEEDS), strict=True)
        for name, runs in zip(("MSE", "high bands"), errors, strict=True):
            cells[f"{task} {name}"] = f"{statistics.mean(runs):.4g} ± {statistics.stdev(runs):.2g}"
        cells[f"{task} seconds"] = f"{statistics.mean(seconds):.0f}"
    return cells


if __name__ == "__main__":
    for line in markdown(map(row, VARIANTS)):
        print(line, flush=True)
