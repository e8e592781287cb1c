"""Run one page's Fit in the background, keeping what its tab shows."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING

from wast import analysis as an
from wast.clip import Clip
from wast.errors import InputError
from wast.forecasters import load, save_checkpoint

from .hosting import LIMITS, ZERO_GPU, on_gpu
from .reels import Reel
from .shelf import Checkpoint, Shelf

if TYPE_CHECKING:
    from wast.training.fitting import FitUpdate

_POINTS = 400
"""Updates kept for the curves; a longer Fit keeps every other one, and every validation."""


class _StopFile(Event):
    """An event that another process sees too: set while a file is gone."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def is_set(self) -> bool:
        return not self._path.exists()


@dataclass(eq=False)
class FitJob:
    model: str
    checkpoint: Checkpoint
    reel: Reel
    around: int
    """The frame to centre on, where the sequence is too long to train on whole."""
    seconds: int
    folder: Path
    started: bool = False
    finished: bool = False
    updates: list["FitUpdate"] = field(default_factory=list)
    error: str = ""
    after: float | None = None
    """The test error of the checkpoint at `path`, once that is saved."""
    comparison: an.Comparison | None = None
    now: int = 0
    _lock: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        self._permit.touch()

    @property
    def name(self) -> str:
        return f"{self.model.removesuffix('-fitted')}-fitted"

    @property
    def title(self) -> str:
        return self.reel.entry.title

    @property
    def path(self) -> Path:
        return self.folder / "fitted.safetensors"

    @property
    def _permit(self) -> Path:
        return self.folder / "running"

    def stop(self) -> None:
        """End the training and keep the best so far; a job that still waits never starts."""
        with self._lock:
            self._permit.unlink(missing_ok=True)
            self.finished |= not self.started

    def run(self, shelf: Shelf) -> None:
        with self._lock:
            if self.started or self.finished:
                return
            self.started = True
        try:
            self._train(shelf)
        except InputError as error:
            self.error = str(error)
        except Exception as error:
            # ZeroGPU's refusals, such as a spent quota, carry a message for the visitor.
            self.error = getattr(error, "message", "The fit failed; the server's log says why.")
            if self.folder.exists():  # Otherwise its page has closed, and took the files along.
                logging.getLogger(__name__).exception("A fit failed")
        finally:
            self.finished = True

    def _train(self, shelf: Shelf) -> None:
        count = min(len(self.reel), max(LIMITS.read_values // self.reel.frame_values, 16))
        start = min(max(self.around - count // 2, 0), len(self.reel) - count)
        clip = self.reel.source.read(start, count, self.reel.clip)
        device = None if ZERO_GPU else shelf.device
        paths = self.checkpoint.path, self.path, self._permit
        for update in _fine_tune(clip, *paths, device, seconds=self.seconds):
            if isinstance(update, InputError):
                raise update
            if len(self.updates) >= _POINTS:
                kept = enumerate(self.updates)
                self.updates = [u for i, u in kept if i % 2 or u.validation is not None]
            self.updates.append(update)
        before, after = shelf.load(self.checkpoint), shelf.load(Checkpoint.at(self.path))
        # A copy, so that the comparison does not keep the whole clip in memory.
        end = clip[-before.in_frames - before.out_frames :]
        end = replace(end, frames=end.frames.copy())
        self.now = start + len(clip) - before.out_frames
        self.comparison = an.compare(end, {"before": before, "after": after})
        self.after = self.updates[-1].after


@on_gpu
def _fine_tune(
    clip: Clip, source: Path, target: Path, permit: Path, device: str | None, *, seconds: int
) -> Iterator["FitUpdate | InputError"]:
    """Yield the updates without their forecasters, and save the best one before the last."""
    from wast.training.fitting import fit  # Accelerate is slow to import, and few visitors fit.

    try:
        for update in fit(load(source, device), clip, seconds, stop=_StopFile(permit)):
            if update.done:
                save_checkpoint(target, update.forecaster.pipeline)
            yield replace(update, forecaster=None)  # type: ignore[arg-type]
    except InputError as error:
        yield error  # Of an exception, ZeroGPU would pass on only the name.
