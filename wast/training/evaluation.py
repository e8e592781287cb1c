"""Score forecasters on the same windows of a data set."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from wast.clip import Clip
from wast.data.benchmarks import Benchmark
from wast.data.dataset import Dataset, Windows
from wast.errors import InputError, unknown
from wast.forecasters import Forecaster, load
from wast.metrics import (
    DEFAULT_METRICS,
    Scorer,
    Scoring,
    count_multiply_adds,
    count_parameters,
    skill,
    value_range,
)
from wast.training.report import Cost, Report

SPLITS = ("train", "validation", "test")
_BATCH_VALUES = 1 << 21
_LARGEST_BATCH = 16
_RANGE_WINDOWS = 64


def evaluate(
    forecasters: Sequence[Forecaster | str] | Mapping[str, Forecaster],
    dataset: Dataset,
    split: str = "test",
    protocol: str = "standard",
    *,
    metrics: Sequence[str] = DEFAULT_METRICS,
    thresholds: Sequence[float] = (),
    max_windows: int | None = None,
    batch_size: int | None = None,
    baselines: bool = False,
    cost: bool = False,
    distributed: bool = False,
    workers: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Give each forecaster the history that it asks for, and score all on the same targets.

    `max_windows` spreads that many evenly over the split. `baselines` adds the simple forecasters
    that suit the data, and `cost` adds parameters, multiply-adds and throughput. With
    `distributed`, every process of the group must call this: they share the windows, and all get
    the whole report. `progress` is told the windows done and due in this process.
    """
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    for name, number in (("max_windows", max_windows), ("batch_size", batch_size)):
        if number is not None and number < 1:
            raise InputError(f"{name} must be at least 1, not {number}.")
    if protocol == "openstl" and isinstance(dataset, Benchmark) and dataset.as_published:
        dataset = dataset.as_published()
    windows: Windows = getattr(dataset, split)
    if not len(windows):
        raise InputError(
            f"The {split} split of {dataset.name} has no window of {windows.in_frames} + "
            f"{windows.out_frames} frames; ask for fewer, or use more data."
        )
    scoring = _scoring(dataset, windows, Scoring(metrics, protocol, thresholds, dataset.picture))

    named, notes = _by_name(forecasters), list[str]()
    if not named and not baselines:
        raise InputError("There is nothing to evaluate; name at least one forecaster.")
    available, own_frames = len(windows), windows.in_frames
    windows = _with_history(windows, named)
    if len(windows) < available:
        notes.append(f"{available - len(windows)} windows lack {windows.in_frames} past frames.")
    if baselines:
        windows = _add_baselines(named, dataset, windows, notes)
    reported = list(named)
    if "skill" in metrics:
        named.setdefault("persistence", load("persistence"))
    first = windows[0][: windows.in_frames]
    for name, forecaster in named.items():
        if reason := forecaster.misfit(Clip(first, picture=dataset.picture)):
            raise InputError(f"{name} cannot forecast {dataset.name}: {reason}")

    chosen = spread(len(windows), max_windows)
    distributed = distributed and torch.distributed.is_initialized()
    share = chosen
    if distributed:
        share = chosen[torch.distributed.get_rank() :: torch.distributed.get_world_size()]
    scorers = {name: Scorer(scoring) for name in named}
    seconds = _run(named, scorers, windows, own_frames, share, batch_size, workers, progress)
    if distributed:
        scorers = _gathered(scorers)

    scores = {name: scorer.result() for name, scorer in scorers.items()}
    if "skill" in metrics:
        reference = scores["persistence"]
        for each in scores.values():
            each.overall["skill"] = float(skill(each["mse"], reference["mse"]))
            by_lead = skill(each.by_lead["mse"], reference.by_lead["mse"])
            each.by_lead["skill"] = by_lead.tolist()
    costs = {
        name: _cost(named[name], first, windows.out_frames, len(share), seconds[name])
        for name in (reported if cost else ())
    }
    conventions = scoring.conventions()
    return Report(
        dataset=dataset.name,
        description=dataset.description,
        split=split,
        protocol=protocol,
        windows=len(chosen),
        available_windows=len(windows),
        out_frames=windows.out_frames,
        channels=None if dataset.picture else _channel_names(dataset),
        scores={name: scores[name] for name in reported},
        baselines=[name for name in reported if named[name].network is None],
        costs=costs,
        conventions={key: conventions[key] for key in scores[reported[0]].overall},
        notes=notes,
    )


def spread(length: int, limit: int | None) -> Sequence[int]:
    """At most `limit` indices below `length`, evenly spaced from the first to the last."""
    if limit is None or limit >= length:
        return range(length)
    return np.linspace(0, length - 1, limit).round().astype(int).tolist()


def _by_name(
    forecasters: Sequence[Forecaster | str] | Mapping[str, Forecaster],
) -> dict[str, Forecaster]:
    if isinstance(forecasters, Mapping):
        return dict(forecasters)
    named: dict[str, Forecaster] = {}
    for position, given in enumerate(forecasters, 1):
        forecaster = load(given) if isinstance(given, str) else given
        name = given if isinstance(given, str) else given.name
        named[f"{name} ({position})" if name in named else name] = forecaster
    return named


def _with_history(windows: Windows, named: Mapping[str, Forecaster]) -> Windows:
    needed = max((forecaster.in_frames for forecaster in named.values()), default=0)
    if needed <= windows.in_frames:
        return windows
    longer = windows.with_history(needed)
    if not len(longer):
        name = next(name for name, each in named.items() if each.in_frames == needed)
        raise InputError(
            f"{name} needs {needed} past frames and no window has so many; use longer sequences."
        )
    return longer


def _add_baselines(
    named: dict[str, Forecaster], dataset: Dataset, windows: Windows, notes: list[str]
) -> Windows:
    """Add each simple forecaster that costs no window, so that it never moves another's score."""
    simple = {name: load(name) for name in ("persistence", "optical-flow")}
    if dataset.period:
        simple["seasonal"] = load("seasonal", period=dataset.period)
    for name, forecaster in simple.items():
        if name in named:
            continue
        try:
            longer = _with_history(windows, {name: forecaster})
        except InputError:
            longer = None
        if longer is not None and len(longer) == len(windows):
            named[name], windows = forecaster, longer
        else:
            notes.append(
                f"{name} is left out: not every window has the {forecaster.in_frames} past frames "
                "it needs. Name it to score all forecasters on the windows that do."
            )
    return windows


def _channel_names(dataset: Dataset) -> list[str]:
    return list(dataset.channels or (f"channel {i}" for i in range(dataset.frame_shape[0])))


def _scoring(dataset: Dataset, windows: Windows, scoring: Scoring) -> Scoring:
    """Complete `scoring` with what the data set knows."""
    benchmark = dataset if isinstance(dataset, Benchmark) else None
    unit_range = dataset.picture or (benchmark and benchmark.unit_range)
    ranged = {"ssim", "psnr"}
    if not unit_range and scoring.openstl:
        # OpenSTL clips to 0..1 for these two, which means nothing in physical units.
        scoring = replace(scoring, metrics=[m for m in scoring.metrics if m not in ranged])
    elif not unit_range and ranged & set(scoring.metrics):
        # A fixed sample of the targets, so that the range is the same whichever windows are scored.
        sample = (windows[i][windows.in_frames :] for i in spread(len(windows), _RANGE_WINDOWS))
        scoring = replace(scoring, data_range=value_range(sample))
    return replace(
        scoring,
        units=dataset.units,
        latitudes=None if dataset.latitudes is None else dataset.latitudes.tolist(),
        variables=benchmark.variables if benchmark else None,
    )


def _run(
    named: Mapping[str, Forecaster],
    scorers: Mapping[str, Scorer],
    windows: Windows,
    own_frames: int,
    indices: Sequence[int],
    batch_size: int | None,
    workers: int,
    progress: Callable[[int, int], None] | None,
) -> dict[str, float]:
    """Feed the scorers, and return the seconds that each forecaster took.

    Forecasters fill gaps from all the past they get. So each gets the data's `own_frames`, and more
    only if it asks: the history fetched for one never changes the score of another.
    """
    seconds, done = dict.fromkeys(named, 0.0), 0
    for batch in _batches(windows, indices, batch_size, workers):
        past, truth = batch[:, : windows.in_frames], batch[:, windows.in_frames :]
        if not batch.sum().isfinite():
            # Nothing forecasts a pixel that the past never shows.
            seen = past[:, -own_frames:].isfinite().any(1, keepdim=True)
            truth = truth.where(seen & truth.isfinite(), torch.nan)
        groups = [windows.group(index) or "" for index in indices[done : done + len(batch)]]
        for name, forecaster in named.items():
            history = past[:, -max(own_frames, forecaster.in_frames) :]
            started = time.perf_counter()
            forecast = forecaster.forecast(history, windows.out_frames)
            seconds[name] += time.perf_counter() - started
            scorers[name].update(forecast, truth, groups if all(groups) else None)
        done += len(batch)
        if progress:
            progress(done, len(indices))
    return seconds


def _batches(
    windows: Windows, indices: Sequence[int], batch_size: int | None, workers: int
) -> Iterator[Tensor]:
    """Stack the windows in order. A batch also ends where the size of the frames changes."""
    loader: DataLoader[Tensor] = DataLoader(
        windows,  # type: ignore[arg-type]
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        prefetch_factor=_LARGEST_BATCH // 2 if workers else None,
        generator=torch.Generator(),  # Else it draws from the global one, and so changes training.
    )
    for shape, alike in groupby(loader, key=Tensor.size):
        size = batch_size or int(np.clip(_BATCH_VALUES // shape.numel(), 1, _LARGEST_BATCH))
        while batch := list(islice(alike, size)):
            yield torch.stack(batch)


def _gathered(scorers: dict[str, Scorer]) -> dict[str, Scorer]:
    shares: list[dict[str, Scorer]] = [{}] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(shares, scorers)
    for share in shares[1:]:
        for name, scorer in share.items():
            shares[0][name].merge(scorer)
    return shares[0]


def _cost(
    forecaster: Forecaster, past: np.ndarray, steps: int, windows: int, seconds: float
) -> Cost:
    rate = windows / seconds if seconds else float("nan")
    if forecaster.network is None:
        return Cost(None, None, rate)
    batch = torch.tensor(past[None, -forecaster.in_frames :])
    multiply_adds = count_multiply_adds(forecaster.forecast, batch, steps)
    return Cost(count_parameters(forecaster.network), multiply_adds, rate)
