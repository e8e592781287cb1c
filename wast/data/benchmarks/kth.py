"""KTH actions (Schuldt, Laptev and Caputo 2004), from OpenSTL's frames or the original videos."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import read_picture
from wast.data.benchmarks.splits import Absent, runs, starts_from_end, windows_at
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.windows import Frames, SourceFrames
from wast.errors import InputError

_SIZE = 128
_LAST_TRAINING_PERSON = 16
_RECORDINGS = 599
_NAME = re.compile(r"person(\d\d)_(boxing|handclapping|handwaving|jogging|running|walking)(_d\d)?")
_SOURCE = "https://www.csc.kth.se/cvap/actions/"


def _resized(frames: Iterator[np.ndarray]) -> np.ndarray:
    import cv2

    return np.stack([cv2.resize(frame, (_SIZE, _SIZE)) for frame in frames])[:, None]


@dataclass(frozen=True)
class FrameFiles:
    """A run of consecutive frames, one file each."""

    folder: Path
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, span: slice, /) -> np.ndarray:
        pictures = (read_picture(self.folder / name) for name in self.names[span])
        return _resized(picture[..., 0].astype(np.float32) / 255 for picture in pictures)


@dataclass(frozen=True)
class VideoRun:
    """A run of consecutive frames in a video."""

    video: SourceFrames
    frames: range

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice, /) -> np.ndarray:
        wanted = self.frames[span]
        return _resized(frame[0] for frame in self.video[wanted.start : wanted.stop])


def _recordings(folder: Path) -> dict[str, Path]:
    """Each recording by its name, such as person01_boxing_d1; frames win over a video."""
    found: dict[str, Path] = {}
    for path in sorted([*folder.glob("person*"), *folder.glob("*/person*")]):
        if match := _NAME.match(path.name):
            if path.is_dir():
                found[match[0]] = path
            elif path.suffix.lower() in (".avi", ".mp4"):
                found.setdefault(match[0], path)
    return dict(sorted(found.items()))


def _action_frames(folder: Path) -> dict[str, list[int]]:
    """The frames in which each recording's person is in view, from the publisher's list."""
    path = folder / "00sequences.txt"
    lines = path.read_text(encoding="latin-1").splitlines() if path.is_file() else []
    return {
        match[0]: sorted(
            {i for a, b in re.findall(r"(\d+)-(\d+)", line) for i in range(int(a) - 1, int(b))}
        )
        for line in lines
        if (match := _NAME.match(line))
    }


def _clips(path: Path, in_view: list[int] | None) -> list[Frames]:
    """The unbroken runs of one recording."""
    if path.is_dir():
        matches = (re.fullmatch(r"image\D*(\d+)\.\w+", file.name) for file in path.iterdir())
        names = dict(sorted((int(match[1]), match[0]) for match in matches if match))
        files = list(names.values())
        unbroken = runs(np.diff(list(names)) != 1)
        return [FrameFiles(path, files[run.start : run.stop]) for run in unbroken]

    from wast.io import open_source

    video = SourceFrames(open_source(path))
    kept = [frame for frame in in_view or range(len(video)) if frame < len(video)]
    unbroken = runs(np.diff(kept) != 1) if kept else []
    return [VideoRun(video, range(kept[run[0]], kept[run[-1]] + 1)) for run in unbroken]


def load(
    name: str, horizon: int, root: Path, in_frames: int | None, out_frames: int | None
) -> Dataset:
    frames = (in_frames or 10, out_frames or horizon)
    folder = next((f for f in (root / "kth", root / "human/kth") if f.is_dir()), root / "kth")
    recordings, in_view = _recordings(folder), _action_frames(folder)
    person = {recording: int(recording[6:8]) for recording in recordings}
    trained = sorted({p for p in person.values() if p <= _LAST_TRAINING_PERSON})
    tested = sorted({p for p in person.values() if p > _LAST_TRAINING_PERSON})
    advice = f"unpack the six archives of videos from {_SOURCE} there, with 00sequences.txt."
    if not tested:
        raise InputError(f"{folder} holds no KTH recordings of the test people, 17–25; {advice}")

    def windows(people: list[int]) -> Windows:
        if not people:
            return Absent(f"{folder} holds too few of KTH's people 1–16; {advice}", *frames)
        starts = []
        for recording, path in recordings.items():
            # Runners cross the view so quickly that the benchmark lets their windows overlap.
            stride = 3 if "jogging" in recording or "running" in recording else sum(frames)
            for clip in _clips(path, in_view.get(recording)) if person[recording] in people else ():
                starts += [(clip, at) for at in starts_from_end(len(clip), sum(frames), stride)]
        return windows_at(starts, *frames)

    held_out = trained[-max(1, len(trained) // 8) :]
    description = (
        f"KTH actions, {len(recordings)} of {_RECORDINGS} recordings. People 17–25 test, "
        f"{' and '.join(map(str, held_out)) or 'none'} validate, and the others train."
    )
    if not in_view and any(path.is_file() for path in recordings.values()):
        description += " Without 00sequences.txt, frames with nobody in view are used too."
    return Dataset(
        name,
        windows(trained[: -len(held_out)]),
        windows(held_out),
        windows(tested),
        frame_shape=(1, _SIZE, _SIZE),
        picture=True,
        description=description,
    )


for _name, _horizon in (("kth", 20), ("kth20", 20), ("kth40", 40)):
    register_dataset(_name)(partial(load, _name, _horizon))
