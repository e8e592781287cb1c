"""From a recipe to what it trains: the data, and a pipeline that suits it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wast.data import Dataset, Windows, list_datasets, load_dataset
from wast.errors import InputError
from wast.forecasters import (
    Card,
    Pipeline,
    Preprocessing,
    find_checkpoint,
    read_checkpoint,
)
from wast.models import feeds_back
from wast.training.evaluation import spread
from wast.training.recipe import PreprocessingSettings, Recipe

# Own data with more pixels a frame than this square trains on crops of the smaller side.
_WHOLE_SIDE = 128
_CROP_SIDE = 96
_VALUES_FOR_STATISTICS = 2**24
_PIXELS_FOR_STATISTICS = 2**15


def is_own_data(recipe: Recipe) -> bool:
    return recipe.data.name not in list_datasets()


def open_data(recipe: Recipe, start: Card | None = None) -> Dataset:
    """Load a recipe's data; a checkpoint to `start` from sets the frame counts."""
    data = recipe.data
    if data.name is None:
        raise InputError("There is no data to train on; give --data, or name under [data].")
    counts = data.in_frames, data.out_frames
    if start:
        counts = start.in_frames, start.out_frames
        if (data.in_frames or counts[0], data.out_frames or counts[1]) != counts:
            raise InputError(
                f"The checkpoint to start from takes {counts[0]} frames and gives {counts[1]}; "
                "leave out the frame counts, or train without init."
            )
    options: dict[str, Any] = {"root": data.root, **_data_options(recipe)}
    dataset = load_dataset(data.name, counts[0], counts[1], **options)
    for split in ("train", "validation"):
        if not len(getattr(dataset, split)):
            raise InputError(
                f"The {split} split of {dataset.name} has no window of "
                f"{dataset.train.in_frames} + {dataset.train.out_frames} frames; ask for fewer."
            )
    return dataset


def _data_options(recipe: Recipe) -> dict[str, Any]:
    given = recipe.data.model_dump(include={"variable", "axes", "max_side"}, exclude_none=True)
    return recipe.data.options | given


def automatic_crop(frame_shape: tuple[int, int, int]) -> int:
    """The side of the crops for frames of this shape, or 0 to take them whole."""
    return _CROP_SIDE if frame_shape[1] * frame_shape[2] > _WHOLE_SIDE**2 else 0


def read_start(recipe: Recipe) -> Pipeline | None:
    """The checkpoint that a recipe fine-tunes, if any."""
    settings = recipe.model
    if settings.init is None:
        return None
    start = read_checkpoint(find_checkpoint(settings.init))
    if settings.name not in (None, start.card.model):
        raise InputError(
            f"{settings.init} is a {start.card.model} model, not {settings.name}; "
            "leave out the model's name, or train without init."
        )
    return start


def build_pipeline(recipe: Recipe, dataset: Dataset, start: Pipeline | None = None) -> Pipeline:
    """A new pipeline for `dataset`, with the weights of `start` if that is given."""
    channels, height, width = dataset.frame_shape
    crop = recipe.data.crop or max(height, width)
    windows = dataset.train
    found = measure(windows)
    card = Card(
        model=recipe.model.name or "wast",
        options=dict(recipe.model.options),
        in_shape=(windows.in_frames, channels, min(height, crop), min(width, crop)),
        out_frames=windows.out_frames,
        preprocessing=_preprocessing(
            recipe.preprocessing, found, dataset.picture, start.card if start else None
        ),
        trained_on={
            "name": dataset.name,
            "dataset": dataset.name,
            "picture": dataset.picture,
            "units": dataset.units,
            "frame_shape": list(dataset.frame_shape),
            "mean": found.mean.tolist(),
            "std": found.std.tolist(),
            "options": _data_options(recipe),
        },
    )
    if start:
        if card.channels not in (None, start.card.channels or 1):
            raise InputError(
                f"{recipe.model.init} takes {start.card.channels or 1}-channel frames but the data "
                f"has {channels}; start from wast-general, which takes any, or train without init."
            )
        # A network may size itself by the shape it was built for, so that stays.
        built = start.card
        options = built.options | card.options
        card = replace(card, model=built.model, options=options, in_shape=built.in_shape)
        card.trained_on["fine_tuned_from"] = {
            "checkpoint": Path(recipe.model.init or "").name,
            **built.trained_on,
        }
    card.trained_on |= recipe.notes
    torch.manual_seed(recipe.seed)
    pipeline = Pipeline(card)
    if start:
        try:
            pipeline.network.load_state_dict(start.network.state_dict())
        except RuntimeError:
            raise InputError(
                f"The weights of {recipe.model.init} do not fit the recipe's model options or "
                "normalisation; leave those out, or train without init."
            ) from None
    elif recipe.preprocessing.base == "auto" and feeds_back(pipeline.network):
        # As published. Changes alone would leave a model that warps frames nothing to warp.
        card.preprocessing = replace(card.preprocessing, base="none")
    return pipeline


@dataclass(frozen=True)
class Statistics:
    """Per channel, over the values that are present."""

    mean: np.ndarray
    std: np.ndarray
    persistence: np.ndarray
    """The mean squared error of repeating the last past frame."""


def measure(windows: Windows) -> Statistics:
    """Measure evenly spaced windows: as many as hold some 16 million values, from 8 to 512."""
    first = windows[0]
    # Sums are taken about a value of each channel, or a small spread would drown in a large mean.
    origin = np.full(first.shape[1], np.nan)
    sums = np.zeros((5, first.shape[1]))
    count = int(np.clip(_VALUES_FOR_STATISTICS // first.size, 8, 512))
    for index in spread(len(windows), count):
        window = windows[index].reshape(*first.shape[:2], -1)
        # Every so many pixels of a large frame say as much as all of them.
        window = window[..., :: window.shape[-1] // _PIXELS_FOR_STATISTICS | 1]
        window = np.where(np.isfinite(window), window, np.nan).astype(np.float64)
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), np.fmax.reduce(window, (0, 2)), origin)
        values = window - origin[:, None]
        change = window[windows.in_frames :] - window[windows.in_frames - 1]
        parts = ~np.isnan(values), values, values**2, ~np.isnan(change), change**2
        sums += [np.nansum(part, (0, 2)) for part in parts]
    if np.isnan(origin).all():
        raise InputError("Every value in the training frames is missing; use data with values.")
    shift, square = sums[1:3] / np.maximum(sums[0], 1)
    std = np.sqrt(np.maximum(square - shift**2, 0))
    mean = np.nan_to_num(origin) + shift
    return Statistics(mean, np.where(std > 0, std, 1), sums[4] / np.maximum(sums[3], 1))


def _preprocessing(
    settings: PreprocessingSettings, found: Statistics, picture: bool, start: Card | None
) -> Preprocessing:
    before = start.preprocessing if start else None
    normalisation: str = settings.normalisation
    base: str = settings.base
    if before and base == "auto":
        base = before.base
    elif base == "auto":
        # Start from the last frame unless even the mean is a better guess, as it is for small
        # objects that move fast.
        base = "last" if (found.persistence / found.std**2).mean() < 1 else "none"
    if normalisation == "auto":
        normalisation = before.normalisation if before else "clip" if base == "flow" else "dataset"

    mean: list[float] = []
    std: list[float] = []
    if normalisation == "dataset":
        mean, std = found.mean.tolist(), found.std.tolist()
        if before and settings.normalisation == "auto" and _alike(found, before):
            mean, std = before.mean, before.std

    low, high = (0.0, 1.0) if picture and normalisation == "dataset" else (None, None)
    return replace(
        before or Preprocessing(splatting=base == "flow"),
        normalisation=normalisation,
        mean=mean,
        std=std,
        base=base,
        minimum=low if settings.minimum is None else settings.minimum,
        maximum=high if settings.maximum is None else settings.maximum,
    )


def _alike(found: Statistics, before: Preprocessing) -> bool:
    """Whether data is on the scale that a checkpoint knows, so that its normalisation can stay."""
    if len(before.mean) != len(found.mean):
        return False
    distance = np.abs(found.mean - before.mean) / before.std
    return bool((distance < 2).all() and (np.abs(np.log2(found.std / before.std)) < 2).all())
