"""TaxiBJ (Zhang et al. 2017): taxi flows in Beijing, published as ready-cut windows."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import check_shape, derived, open_array
from wast.data.benchmarks.splits import Benchmark
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.errors import InputError

_HALF = 4
_FRAME = (2, 32, 32)
_VALIDATION_WINDOWS = 500


@dataclass(frozen=True)
class CutWindows(Windows):
    """Rows of two `[window, 4, 2, 32, 32]` arrays in −1..1: the past, and what follows it."""

    halves: tuple[Path, ...]
    rows: range
    in_frames: int
    out_frames: int
    first: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> np.ndarray:
        frames = np.concatenate([open_array(half)[self.rows[index]] for half in self.halves])
        window = frames[self.first : self.first + self.in_frames + self.out_frames]
        return ((window + 1) / 2).astype(np.float32)

    def with_history(self, frames: int) -> Windows:
        first = self.first - (frames - self.in_frames)
        if first < 0:
            return super().with_history(frames)
        return CutWindows(self.halves, self.rows, frames, self.out_frames, first)


def _unpack(archive: Path, key: str, target: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as arrays:
            arrays.extract(f"{key}.npy", target.parent)
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise InputError(f"{archive} has no whole array {key}; fetch it again.") from error


def _halves(archive: Path, split: str) -> tuple[tuple[Path, ...], range]:
    """An archive cannot be read row by row, so its arrays are unpacked once."""
    keys = (f"X_{split}", f"Y_{split}")
    halves = tuple(derived(archive, f"{key}.npy", partial(_unpack, archive, key)) for key in keys)
    shapes = [open_array(half).shape for half in halves]
    check_shape(archive, shapes[0], "windows", _HALF, *_FRAME)
    check_shape(archive, shapes[1], *shapes[0])
    return halves, range(shapes[0][0])


@register_dataset("taxibj")
def load(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    past, future = in_frames or _HALF, out_frames or _HALF
    archive = root / "taxibj/dataset.npz"
    if past + future > 2 * _HALF:
        raise InputError(
            f"TaxiBJ comes in windows of {2 * _HALF} frames, too few for {past}→{future}; "
            "ask for fewer."
        )
    if not archive.is_file():
        raise InputError(
            f"TaxiBJ is missing; put dataset.npz in {archive.parent}, from taxibj_dataset.zip at "
            "https://github.com/chengtan9907/OpenSTL/releases/tag/v0.1.0."
        )
    first = min(max(_HALF - past, 0), 2 * _HALF - past - future)  # Keeps the published targets.
    training, rows = _halves(archive, "train")
    cut = len(rows) - min(_VALIDATION_WINDOWS, max(1, len(rows) // 10))
    # Neighbouring windows overlap, so a gap keeps validation frames out of training.
    return Benchmark(
        "taxibj",
        CutWindows(training, rows[: max(0, cut - 2 * _HALF + 1)], past, future, first),
        CutWindows(training, rows[cut:], past, future, first),
        CutWindows(*_halves(archive, "test"), past, future, first),
        frame_shape=_FRAME,
        units="flow scaled to 0..1",
        channels=("inflow", "outflow"),
        description="TaxiBJ, every 30 minutes. The last training windows validate.",
        unit_range=True,
    )
