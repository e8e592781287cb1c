"""The end of a run: score the saved model on the test split, beside the simple baselines."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from wast.forecasters import load
from wast.training.evaluation import evaluate
from wast.training.loop import Loop
from wast.training.preparation import is_own_data

# Own data is tested on as many windows as hold this many values, from 4 to 512.
_TEST_VALUES = 2**25


@dataclass(frozen=True)
class FinalScores:
    brief: dict[str, Any]
    """Overall figures, for the checkpoint's card."""
    full: dict[str, Any]
    """With the whole test report, in which the trained model is called `model`."""


def final_scores(checkpoint: Path, loop: Loop, console: Console) -> FinalScores:
    dataset, recipe, tally = loop.dataset, loop.recipe, loop.tally
    model = load(checkpoint, device=str(loop.processes.device))
    validation = {"mse": tally.best_score, "windows": tally.validation_windows}
    if recipe.output.half:
        validation["mse"] = loop.score(model, together=False)
    brief: dict[str, Any] = {"validation": validation}
    if not len(dataset.test):
        console.print(f"{dataset.name} has no test windows.")
        return FinalScores(brief, brief)

    count = recipe.validation.test_windows
    if count is None and is_own_data(recipe):
        count = int(np.clip(_TEST_VALUES // dataset.test[0].size, 4, 512))
    with console.status("Testing"):
        report = evaluate({"model": model}, dataset, max_windows=count or None, baselines=True)
    console.print(replace(report, description="").table())
    full = report.to_dict()
    figures = {
        name: {key: value for key, value in scores.items() if not isinstance(value, dict | list)}
        for name, scores in full["scores"].items()
    }
    own = figures.pop("model")
    brief["test"] = own | {"windows": report.windows, "baselines": figures}
    if better := [
        name for name in figures if report.scores[name]["mse"] < report.scores["model"]["mse"]
    ]:
        console.print(
            f"The model does not yet beat {' or '.join(better)}; train for longer, on more data, "
            "or from a checkpoint with --init."
        )
    return FinalScores(brief, {"validation": validation, "test": full})
