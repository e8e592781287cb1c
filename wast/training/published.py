"""The recipe of any model on any benchmark, with the settings behind its published score."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from wast.data import list_datasets
from wast.errors import InputError, unknown
from wast.resources import bundled
from wast.training.recipe import Recipe, read_recipe

# Settings of the run, among a baseline's; the others are options of its model.
_OPTIMISER_KEYS = ("learning_rate", "schedule", "warmup")
_WINDOWS_A_STEP = 16
_COSINE_FLOOR = 1e-6


def published_recipe(benchmark: str, model: str = "wast") -> Recipe:
    """A model's recipe for a named data set. One without settings of its own borrows those of its
    nearest relative: the same variable at 5.625°, or the shorter horizon."""
    recipes, relatives = bundled("recipes"), _relatives(benchmark)
    files = [path for name in relatives if (path := recipes / f"{name}.toml").is_file()]
    if benchmark not in list_datasets() or not files:
        known = [name for name in list_datasets() if (recipes / f"{name}.toml").is_file()]
        raise unknown("benchmark", benchmark, known)
    variants = {
        "wast" + path.stem.removeprefix(files[0].stem).replace("_", "-"): path
        for path in sorted(recipes.glob(f"{files[0].stem}_*.toml"))
        if path.stem not in list_datasets()
    }
    recipe = read_recipe(variants.get(model, files[0])).overridden(data={"name": benchmark})
    if model in ("wast", *variants):
        return recipe

    tables = (recipes / "baselines" / f"{name}.toml" for name in relatives)
    table = next(path for path in tables if path.is_file())
    baselines = dict(_entries(tomllib.loads(table.read_text(encoding="utf-8")), {}))
    if model not in baselines:
        raise InputError(
            f"No settings were published for {model!r} on {benchmark}; choose from "
            f"{', '.join(['wast', *variants, *baselines])}."
        )
    options = baselines[model]
    optimiser = {key: options.pop(key) for key in _OPTIMISER_KEYS}
    batch = options.pop("batch_size")
    adam = {"name": "adam", "weight_decay": 0.0, "final_rate": _COSINE_FLOOR}
    return recipe.overridden(
        model={"name": model, "options": options},
        optimiser=optimiser | adam,
        # Smaller batches were published for up to four GPUs, which accumulation stands in for.
        training={"batch_size": batch, "accumulate": min(4, _WINDOWS_A_STEP // batch)},
    )


def _relatives(benchmark: str) -> list[str]:
    coarse = re.sub(r"(2_8125|1_40625)$", "5_625", benchmark)
    short = re.sub(r"^kth(40)?$", "kth20", coarse).replace("mv_4_28", "mv_4_4")
    return [benchmark, coarse, short]


def _entries(table: Mapping[str, Any], inherited: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each innermost table by name, with the plain values of the tables around it."""
    shared = inherited | {k: v for k, v in table.items() if not isinstance(v, dict)}
    for name, inner in table.items():
        if isinstance(inner, dict):
            yield from list(_entries(inner, shared)) or [(name, shared | inner)]
