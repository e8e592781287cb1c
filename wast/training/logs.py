"""What a run tells: a progress bar, JSON lines, TensorBoard events and preview pictures."""

import json
import math
from contextlib import ExitStack
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from wast.training.folder import RunFolder
from wast.training.loop import Report
from wast.training.recipe import OutputSettings

_CURVES = ("loss", "learning_rate", "step_seconds", "data_share")


class Logs(ExitStack):
    """Continues the logs after `step`, less what a killed run wrote past `length` bytes."""

    def __init__(
        self, folder: RunFolder, settings: OutputSettings, console: Console, step: int, length: int
    ) -> None:
        super().__init__()
        self.folder, self.console = folder, console
        self._lines = self.enter_context(folder.log.open("ab", buffering=0))
        self._lines.truncate(min(length, self.length))
        self._board = None
        if settings.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            board = SummaryWriter(str(folder.path / "tensorboard"), purge_step=step + 1)
            self._board = self.enter_context(board)
        self._bar = Progress(
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=console,
            auto_refresh=False,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)
        if console.is_terminal:
            self.enter_context(self._bar)

    @property
    def length(self) -> int:
        return self.folder.log.stat().st_size

    def record(self, event: str, **fields: Any) -> None:
        self._lines.write(json.dumps({"event": event, **fields}).encode() + b"\n")

    def report(self, report: Report, windows: int | None) -> None:
        """Log a stretch of steps, and its validation on so many `windows` if it had one."""
        fields = asdict(report)
        score, best = fields.pop("validation"), fields.pop("best")
        self.record("train", **fields)
        left = math.ceil(report.seconds * (1 - report.fraction) / (report.fraction or 1))
        status = f"step {report.step}  loss {report.loss:.4g}  {timedelta(seconds=left)} left"
        self._bar.update(self._task, completed=report.fraction, description=status, refresh=True)
        curves = {f"train/{name}": fields[name] for name in _CURVES}
        if score is not None:
            self.record("validation", step=report.step, mse=score, windows=windows, best=best)
            mark = " (best)" if best else ""
            self.console.print(
                f"{report.fraction:4.0%}  {status}  validation MSE {score:.5g}{mark}"
            )
            curves["validation/mse"] = score
        if self._board:
            for name, value in curves.items():
                self._board.add_scalar(name, value, report.step)

    def preview(self, picture: np.ndarray, step: int) -> None:
        folder = self.folder.path / "previews"
        folder.mkdir(exist_ok=True)
        Image.fromarray(picture).save(folder / f"step-{step:07}.png", compress_level=1)
        if self._board:
            self._board.add_image("validation/preview", picture, step, dataformats="HWC")
