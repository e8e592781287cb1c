"""Recipes: every setting of a training run, checked on the way in from TOML."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from wast.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]

BUDGETS = ("steps", "epochs", "minutes")
# The data may have moved; the run checks that it is the same.
_FREE_ON_RESUME = (
    *(f"training.{key}" for key in (*BUDGETS, "workers", "compile")),
    *("data.name", "data.root", "validation.patience", "validation.test_windows"),
    *("output.", "notes."),
)


class Table(BaseModel):
    """A table of a recipe. Unknown keys and values of the wrong type are errors."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class ModelSettings(Table):
    name: str | None = None
    """A name that `create_model` takes; `wast` unless `init` says otherwise."""
    options: dict[str, JsonValue] = {}
    init: str | None = None
    """A checkpoint to fine-tune, by path or shipped name."""


class DataSettings(Table):
    name: str | None = None
    """A named data set, or the path of a file or folder."""
    root: str | None = None
    in_frames: Count | None = None
    out_frames: Count | None = None
    crop: Natural | None = None
    """The side of the random crops to train on; 0 for whole frames. Unset, own data with large
    frames is cropped and named data sets are not."""
    mixup: Amount = 0.0
    """Blend each training window with another, in shares drawn from Beta(mixup, mixup)."""
    variable: str | None = None
    axes: str | None = None
    max_side: Count | None = None
    options: dict[str, JsonValue] = {}


class PreprocessingSettings(Table):
    normalisation: Literal["auto", "dataset", "clip", "none"] = "auto"
    base: Literal["auto", "none", "last", "flow"] = "auto"
    minimum: float | None = None
    maximum: float | None = None
    """Bounds to which forecasts are clipped; 0 and 1 for pictures normalised by `dataset`."""


class OptimiserSettings(Table):
    name: Literal["adamw", "adam", "muon"] = "adamw"
    learning_rate: Positive = 2e-3
    weight_decay: Amount = 0.01
    betas: Annotated[list[Share], Field(min_length=2, max_length=2)] = [0.9, 0.999]
    schedule: Literal["linear", "cosine", "one-cycle", "constant"] = "linear"
    warmup: Share | None = None
    """The share of the budget over which the rate rises: 0.3 for one-cycle, else 0.05."""
    final_rate: Amount = 0.0
    """Where the linear and cosine schedules end."""
    clip: Amount = 1.0
    """The largest gradient norm; 0 for no clipping."""


class TrainingSettings(Table):
    steps: Count | None = None
    epochs: Count | None = None
    minutes: Positive | None = None
    batch_size: Count = 16
    """Windows in one forward pass of one process."""
    accumulate: Count = 1
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    average: Share = 0.0
    """The decay of the moving average of the weights, such as 0.999; 0 for none."""
    compile: bool = False
    workers: Natural | None = None
    """Threads that prepare batches; unset, none on a CPU and a few beside a GPU."""

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        given = [key for key in BUDGETS if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give one budget, not {' and '.join(given)}")
        return self


class ValidationSettings(Table):
    every: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the budget between two validations. Unset, a tenth, or more in a run so short
    that validating would take much of it."""
    windows: Natural | None = None
    """At most this many evenly spaced windows; 0 for all. Unset, a number that suits the budget."""
    test_windows: Natural | None = None
    """The same for the test at the end. Unset, a named data set is tested whole."""
    patience: Count | None = None
    """Stop after this many validations in a row without a new best."""


class OutputSettings(Table):
    half: bool = False
    """Save the model in half precision."""
    tensorboard: bool = True
    previews: bool = True
    save_seconds: Amount = 60.0
    """The time between two saves of the state that `--resume` continues from."""


class Recipe(Table):
    """Everything that decides what a run trains."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    preprocessing: PreprocessingSettings = PreprocessingSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    training: TrainingSettings = TrainingSettings()
    validation: ValidationSettings = ValidationSettings()
    output: OutputSettings = OutputSettings()
    notes: dict[str, JsonValue] = {}
    """Free text for the checkpoint's card, such as `description` and `licence`."""

    @classmethod
    def of(cls, tables: Mapping[str, Any]) -> "Recipe":
        """Check nested tables, as TOML gives them."""
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise _explain(error.errors()[0]) from None

    def overridden(self, **tables: Any) -> "Recipe":
        """A copy with some keys replaced, as in `training={"steps": 10}`; `None` keeps a key."""
        merged = self.model_dump(exclude_unset=True)
        for name, table in tables.items():
            if isinstance(table, Mapping):
                given = {key: value for key, value in table.items() if value is not None}
                replaced = BUDGETS if given.keys() & set(BUDGETS) else ()
                kept = {k: v for k, v in merged.get(name, {}).items() if k not in replaced}
                merged[name] = kept | given
            elif table is not None:
                merged[name] = table
        return Recipe.of(merged)

    def continued_as(self, given: "Recipe") -> "Recipe":
        """This recipe of a saved run, with those changes in `given` that a run can take."""
        merged = self.overridden(**given.model_dump(exclude_unset=True))
        before, after = _flat(self), _flat(merged)
        for key, value in after.items():
            if value != before.get(key) and not key.startswith(_FREE_ON_RESUME):
                was = "unset" if before.get(key) is None else repr(before[key])
                raise InputError(
                    f"The run to resume has {key} {was}, not {value!r}; leave that as it was, or "
                    "start a new run from its model with --init."
                )
        return merged

    def to_toml(self) -> str:
        return tomlkit.dumps(self.model_dump(exclude_none=True))


def read_recipe(path: str | Path) -> Recipe:
    """Read and check a TOML recipe."""
    try:
        return Recipe.of(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The recipe {path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The recipe {path} is not valid TOML: {error}.") from None


def _flat(recipe: Recipe) -> dict[str, Any]:
    tables = recipe.model_dump()
    flat = {"seed": tables.pop("seed")}
    return flat | {f"{name}.{k}": v for name, table in tables.items() for k, v in table.items()}


def _explain(error: Mapping[str, Any]) -> InputError:
    location = [str(part) for part in error["loc"]]
    if error["type"] == "model_type":
        return InputError(f"Write {location[0]} as a table: a line [{location[0]}], then its keys.")
    if error["type"] != "extra_forbidden":
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        found = "" if isinstance(error["input"], dict) else f" = {error['input']!r}"
        return InputError(f"The setting {'.'.join(location)}{found} cannot be used: {cause}.")
    *table, key = location
    tables = {name: type(value) for name, value in Recipe() if isinstance(value, Table)}
    homes = [f"[{name}]" for name, kind in tables.items() if key in kind.model_fields]
    if homes:
        return InputError(f"The recipe key {key!r} belongs under {' or '.join(homes)}.")
    if not table:
        return unknown("recipe key or table", key, Recipe.model_fields)
    if key in Recipe.model_fields:
        return InputError(f"The recipe key {key!r} belongs at the top, before any table.")
    return unknown(f"[{table[0]}] key", key, tables[table[0]].model_fields)
