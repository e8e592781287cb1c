"""Human3.6M (Ionescu et al. 2014): every fifth frame, in windows that two lists give."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import read_picture
from wast.data.benchmarks.splits import Benchmark
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.windows import as_values
from wast.errors import InputError
from wast.metrics.protocol import check_protocol

_SIZE = 256
_STEP = 5
_LISTED_FRAMES = 8
_SUBJECTS = {"validation": ("S8",), "test": ("S9", "S11")}

Entry = tuple[str, int]
"""A video's file prefix, and the number of a window's first frame."""


@dataclass(frozen=True)
class ListedWindows(Windows):
    folder: Path
    entries: list[Entry]
    in_frames: int
    out_frames: int

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> np.ndarray:
        import cv2

        prefix, first = self.entries[index]
        numbers = range(first, first + _STEP * (self.in_frames + self.out_frames), _STEP)
        pictures = (read_picture(_file(self.folder, prefix, number)) for number in numbers)
        frames = [cv2.resize(p, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC) for p in pictures]
        return as_values(np.stack([frame.transpose(2, 0, 1) for frame in frames]))

    def with_history(self, frames: int) -> Windows:
        earlier = [(prefix, at - _STEP * (frames - self.in_frames)) for prefix, at in self.entries]
        present = [entry for entry in earlier if _file(self.folder, *entry).is_file()]
        return ListedWindows(self.folder, present, frames, self.out_frames)


def _file(folder: Path, prefix: str, number: int) -> Path:
    return folder / f"{prefix}{number:06d}.jpg"


def _read_list(path: Path) -> list[Entry]:
    try:
        rows = (line.strip().split(",") for line in path.read_text("utf-8-sig").splitlines())
        return [(row[0], int(row[1])) for row in rows if row != [""]]
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{path} must have lines like images/S1_Directions.54138969_,226,296."
        ) from error


def _by_subject(entries: list[Entry]) -> dict[str, list[Entry]]:
    splits: dict[str, list[Entry]] = {"train": [], "validation": [], "test": []}
    home = {subject: split for split, subjects in _SUBJECTS.items() for subject in subjects}
    for entry in sorted(set(entries)):
        subject = entry[0].rpartition("/")[2].partition("_")[0]
        splits[home.get(subject, "train")].append(entry)
    return splits


def _as_listed(train: list[Entry], test: list[Entry]) -> dict[str, list[Entry]]:
    held_out = set(sorted({prefix for prefix, _ in train})[::-20])
    return {
        "train": [entry for entry in train if entry[0] not in held_out],
        "validation": [entry for entry in train if entry[0] in held_out],
        "test": test,
    }


@register_dataset("human")
def load(
    root: Path, in_frames: int | None, out_frames: int | None, protocol: str = "standard"
) -> Dataset:
    """Split by subject, or with `protocol="openstl"` by the published lists."""
    check_protocol(protocol)
    frames, folder = (in_frames or 4, out_frames or 4), root / "human"
    if not all((folder / name).exists() for name in ("images", "train.txt", "test.txt")):
        raise InputError(
            f"Human3.6M needs images/, train.txt and test.txt in {folder}; get the frames under "
            "licence from http://vision.imar.ro/human3.6m and the lists from "
            "tools/prepare_data/meta/human in https://github.com/chengtan9907/OpenSTL."
        )
    train, test = _read_list(folder / "train.txt"), _read_list(folder / "test.txt")
    if sum(frames) > _LISTED_FRAMES:
        reach = _STEP * (sum(frames) - 1)
        train, test = (
            [(prefix, at) for prefix, at in entries if _file(folder, prefix, at + reach).is_file()]
            for entries in (train, test)
        )
    if protocol == "openstl":
        splits = _as_listed(train, test)
        description = (
            "Human3.6M, split by the published lists, in which most test frames also occur in "
            "training. Every 20th training video validates."
        )
    else:
        splits = _by_subject(train + test)
        description = (
            "Human3.6M, split by subject: S9 and S11 test, S8 validates, and the others train. "
            "Published scores rest on another split."
        )
    return Benchmark(
        "human",
        ListedWindows(folder, splits["train"], *frames),
        ListedWindows(folder, splits["validation"], *frames),
        ListedWindows(folder, splits["test"], *frames),
        frame_shape=(3, _SIZE, _SIZE),
        picture=True,
        description=description,
        as_published=None if protocol == "openstl" else partial(load, root, *frames, "openstl"),
    )
