"""`wast evaluate`: compare checkpoints and classical forecasters on the same windows."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wast.cli.options import Axes, DataRoot, Device, MaxSide, Variable
from wast.errors import InputError

if TYPE_CHECKING:
    from wast.data import Dataset
    from wast.forecasters import Card


def main(
    data: Annotated[str, Option(help="A file, a folder, or a data set's name.")],
    models: Annotated[
        list[str] | None, Argument(help="Checkpoints, run folders, or classical forecasters.")
    ] = None,
    split: Annotated[str, Option(help="test, validation or train.")] = "test",
    protocol: Annotated[
        str, Option(help="standard, or openstl for the conventions of the published tables.")
    ] = "standard",
    metrics: Annotated[
        str | None,
        Option(help="Some of mse,mae,rmse,ssim,psnr,skill,subbands,latitude_rmse,lpips."),
    ] = None,
    threshold: Annotated[
        list[float] | None, Option(help="Take the CSI at this value; may be repeated.")
    ] = None,
    windows: Annotated[
        int | None, Option(min=0, help="Score this many evenly spaced windows; 0 for all.")
    ] = None,
    in_frames: Annotated[int | None, Option(min=1, help="Past frames in a window.")] = None,
    out_frames: Annotated[int | None, Option(min=1, help="Frames to forecast.")] = None,
    baselines: Annotated[
        bool, Option(help="Add persistence, optical flow and, given a period, seasonal.")
    ] = True,
    period: Annotated[int | None, Option(min=1, help="Frames in a cycle, such as a day.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    batch_size: Annotated[int | None, Option(min=1, help="Changes speed, not scores.")] = None,
    workers: Annotated[int, Option(min=0, help="Processes that read the data.")] = 0,
    data_root: DataRoot = None,
    variable: Variable = None,
    axes: Axes = None,
    max_side: MaxSide = None,
    device: Device = None,
) -> None:
    """Score forecasters in one table, overall and by lead time."""
    from rich.console import Console
    from rich.progress import Progress

    from wast.forecasters import CLASSICAL, load
    from wast.metrics import DEFAULT_METRICS
    from wast.training.evaluation import evaluate
    from wast.training.processes import joined

    chosen = [name.strip().lower() for name in metrics.split(",")] if metrics else DEFAULT_METRICS
    names = list(dict.fromkeys(models or []))
    with joined(device) as processes:
        trained = {n: load(n, str(processes.device)) for n in names if n not in CLASSICAL}
        cards = [model.card for model in trained.values() if model.card]
        given = {"root": data_root, "variable": variable, "axes": axes, "max_side": max_side}
        dataset = _open(data, cards, in_frames, out_frames, given)
        dataset = replace(dataset, period=period or dataset.period)
        if "seasonal" in names and not dataset.period:
            raise InputError(f"{dataset.name} has no known period for seasonal; give --period.")
        options: dict[str, Any] = {"seasonal": {"period": dataset.period}}
        named = {n: trained.get(n) or load(n, **options.get(n, {})) for n in names}
        if windows is None and split == "validation" and (own := _trained_on(data, cards)):
            windows = own.training.get("validation_windows")  # Gives the figure in the run's log.

        console = Console(stderr=True)
        hidden = not (console.is_terminal and processes.main)
        with Progress(console=console, transient=True, disable=hidden) as bar:
            task = bar.add_task("Scoring", total=None)
            report = evaluate(
                named,
                dataset,
                split,
                protocol,
                metrics=chosen,
                thresholds=threshold or (),
                max_windows=windows or None,
                batch_size=batch_size,
                baselines=baselines,
                cost=True,
                distributed=True,
                workers=workers,
                progress=lambda done, due: bar.update(task, completed=done, total=due),
            )
    if processes.main:
        print(json.dumps(report.to_dict(), indent=2) if as_json else report.table())


def _trained_on(data: str, cards: "list[Card]") -> "Card | None":
    """A checkpoint that was trained on data of this name. Of several, the one with the shortest
    windows: its test split starts latest, so that none of the others has trained on it."""
    names = data, Path(data).absolute().name
    # A recipe's notes may replace "name" with words for people.
    own = [c for c in cards if c.trained_on.get("dataset", c.trained_on.get("name")) in names]
    return min(own, key=lambda card: card.in_frames + card.out_frames, default=None)


def _open(
    data: str,
    cards: "list[Card]",
    in_frames: int | None,
    out_frames: int | None,
    given: dict[str, Any],
) -> "Dataset":
    """Read and split the data as a checkpoint's training did, wherever no flag says otherwise."""
    from wast.data import ClipWindows, list_datasets, load_dataset
    from wast.training.evaluation import SPLITS

    own, named = _trained_on(data, cards), data in list_datasets()
    options = dict(own.trained_on.get("options", {})) if own else {}
    if data == "nytaxi":  # Validate only on days that none of the checkpoints has trained on.
        days = (card.trained_on.get("options", {}).get("validation_days") for card in cards)
        options["validation_days"] = min(filter(None, days), default=None)
    options |= {key: value for key, value in given.items() if value is not None}
    # A benchmark has frame counts of its own, which suit a checkpoint from elsewhere.
    card = own or (cards[0] if cards and not named else None)
    if card is None:
        return load_dataset(data, in_frames, out_frames, **options)
    usual = card.in_frames, card.out_frames
    frames = in_frames or usual[0], out_frames or usual[1]
    if named or not own or frames == usual:
        return load_dataset(data, *frames, **options)
    # Where a file is split depends on the frame counts. Others could move trained frames into the
    # test, so the windows are cut anew inside the splits of the training.
    dataset = load_dataset(data, *usual, **options)
    recut: dict[str, Any] = {s: ClipWindows(getattr(dataset, s).spans, *frames) for s in SPLITS}
    note = f"Those splits are cut anew into windows of {frames[0]} and {frames[1]} frames."
    return replace(dataset, description=f"{dataset.description}\n{note}", **recut)
