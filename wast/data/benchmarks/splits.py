"""What the benchmarks share in cutting their splits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wast.data.dataset import Dataset, Windows
from wast.data.windows import ClipWindows, Frames, Span
from wast.errors import InputError


@dataclass(frozen=True)
class Benchmark(Dataset):
    """A data set with published scores, and what it takes to follow their conventions."""

    unit_range: bool = False
    """The values of this field lie in 0..1, so OpenSTL takes SSIM and PSNR as for a picture."""
    variables: tuple[str, ...] | None = None
    """The physical variable of each channel, where OpenSTL scores by variable and per value."""
    as_published: Callable[[], Dataset] | None = None
    """Loads the windows behind the published scores, where these leave out a fault of theirs."""


@dataclass(frozen=True)
class Absent(Windows):
    """A split whose files are missing. It says so once it is used, so that testing a model needs
    no training data."""

    reason: str
    in_frames: int
    out_frames: int

    def __len__(self) -> int:
        raise InputError(self.reason)

    def __getitem__(self, index: int) -> np.ndarray:
        raise InputError(self.reason)


def windows_at(starts: Iterable[tuple[Frames, int]], in_frames: int, out_frames: int) -> Windows:
    """One window for each clip and first frame."""
    length = in_frames + out_frames
    return ClipWindows([Span(clip, at, at + length) for clip, at in starts], in_frames, out_frames)


def starts_from_end(frames: int, length: int, stride: int) -> range:
    """Where windows start if the last one ends with the clip, as the published ones do."""
    return range(frames - length, -1, -stride)[::-1]


def runs(breaks: np.ndarray) -> list[range]:
    """Cut `len(breaks) + 1` items apart wherever `breaks` is true between two neighbours."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [range(start, stop) for start, stop in pairwise(edges)]
