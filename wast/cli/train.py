"""`wast train`: train a model on your own data or a named data set."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Argument, Exit, Option

from wast.cli.options import Axes, DataRoot, Device, MaxSide, Variable


def main(
    recipe: Annotated[Path | None, Argument(help="A TOML recipe; flags win over it.")] = None,
    data: Annotated[str | None, Option(help="A file, a folder, or a data set's name.")] = None,
    model: Annotated[str | None, Option(help="The kind of model; wast by default.")] = None,
    in_frames: Annotated[int | None, Option(min=1, help="Past frames that it sees.")] = None,
    out_frames: Annotated[int | None, Option(min=1, help="Frames that it forecasts.")] = None,
    steps: Annotated[int | None, Option(min=1, help="A budget in optimiser steps.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="A budget in passes over the data.")] = None,
    minutes: Annotated[float | None, Option(help="A budget in minutes; 5 by default.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Decides weights and batches.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder; a new one under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in that folder.")] = False,
    init: Annotated[str | None, Option(help="A checkpoint to fine-tune: name or path.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Windows in a batch.")] = None,
    learning_rate: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    crop: Annotated[int | None, Option(min=0, help="Side of training crops; 0 for none.")] = None,
    data_root: DataRoot = None,
    variable: Variable = None,
    axes: Axes = None,
    max_side: MaxSide = None,
    device: Device = None,
) -> None:
    """Train a model, and test it beside the simple baselines."""
    from wast.training.recipe import Recipe, read_recipe

    settings = (read_recipe(recipe) if recipe else Recipe()).overridden(
        seed=seed,
        model={"name": model, "init": init},
        data={
            "name": data,
            "root": data_root,
            "in_frames": in_frames,
            "out_frames": out_frames,
            "crop": crop,
            "variable": variable,
            "axes": axes,
            "max_side": max_side,
        },
        optimiser={"learning_rate": learning_rate},
        training={"steps": steps, "epochs": epochs, "minutes": minutes, "batch_size": batch_size},
    )

    from wast.training import Diverged, train

    try:
        with _stop_on_signal() as stop:
            outcome = train(settings, out, resume=resume, device=device, stop=stop)
    except Diverged as error:
        print(error, file=sys.stderr)
        raise Exit(1) from None
    if not outcome.finished:
        raise Exit(130)


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    """Let Ctrl-C, or a scheduler's notice, end the run with its state saved. A second is final."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def ask_to_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, usual[signal.Signals(number)])

    for number in usual:
        signal.signal(number, ask_to_stop)
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
