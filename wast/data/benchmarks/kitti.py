"""Driving: train on KITTI (Geiger et al. 2013), test on Caltech Pedestrian (Dollár et al. 2009)."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wast.data.benchmarks.caltech import HEIGHT, WIDTH, converted
from wast.data.benchmarks.files import Part, check_shape, open_array
from wast.data.benchmarks.splits import Absent, Benchmark, runs, starts_from_end, windows_at
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.errors import InputError
from wast.metrics.protocol import check_protocol

_INDEXED_FRAMES = 11
_TEST_SETS = ("set06", "set07", "set08", "set09", "set10")


@contextmanager
def _hickle(path: Path) -> Iterator[Any]:
    """The content of a `.hkl` file as plain HDF5; the hickle library would run its pickles."""
    import h5py

    try:
        with h5py.File(path) as file:
            yield file["data" if "data" in file else next(iter(file))]
    except OSError as error:
        raise InputError(f"{path} is missing or not a whole HDF5 file; fetch it again.") from error


def _read_hickle(path: Path, span: slice) -> np.ndarray:
    with _hickle(path) as content:
        return content[span]


def _read_array(path: Path, span: slice) -> np.ndarray:
    return np.array(open_array(path)[span])


def _recording_names(path: Path) -> np.ndarray:
    """The name of the recording that each frame is from."""
    import h5py

    with _hickle(path) as content:
        if isinstance(content, h5py.Dataset):
            return content[()]
        items = [content[key][()] for key in sorted(content, key=lambda key: (len(key), key))]
        # A string that comes again is stored as a reference to its first place.
        items = [content[i][()] if isinstance(i, h5py.Reference) else i for i in items]
        return np.array([np.asarray(item).tobytes() for item in items])


def _kitti_recordings(folder: Path, split: str) -> list[Part]:
    path, names = folder / f"X_{split}.hkl", _recording_names(folder / f"sources_{split}.hkl")
    with _hickle(path) as content:
        check_shape(path, getattr(content, "shape", ()), len(names), HEIGHT, WIDTH, 3)
    return [Part(partial(_read_hickle, path), run) for run in runs(names[1:] != names[:-1])]


def _indexed_clips(data: Path, index: Path, length: int, reverse_colours: bool) -> list[Part]:
    """The windows of a frame array that comes with their starts, and no word of its recordings."""
    shape, starts = open_array(data).shape, np.sort(open_array(index))
    check_shape(data, shape, "frames", HEIGHT, WIDTH, 3)
    # The file does not say what length it was cut for, but its windows never overlap.
    room = min(_INDEXED_FRAMES, *np.diff(starts, append=shape[0]).tolist(), length)
    if room < length:
        raise InputError(
            f"{index} marks windows of {room} frames, not {length}; ask for fewer, or provide "
            "kitti_hkl/ and Caltech's .seq files."
        )
    read = partial(_read_array, data)
    return [Part(read, range(at, at + length), reverse_colours) for at in starts.tolist()]


def _training_clips(root: Path, length: int) -> tuple[list[Part], list[Part]]:
    """KITTI's training and validation clips; none if it is absent."""
    folder, arrays = root / "kitti_hkl", root / "kitticaltech_npy"
    if (folder / "X_train.hkl").is_file():
        clips = _kitti_recordings(folder, "train")
        if (folder / "X_val.hkl").is_file():
            return clips, _kitti_recordings(folder, "val")
    elif (arrays / "train_data.npy").is_file():
        clips = _indexed_clips(arrays / "train_data.npy", arrays / "train_idx.npy", length, False)
    else:
        clips = []
    cut = len(clips) - max(1, len(clips) // 20)
    return clips[:cut], clips[cut:]


def _test_clips(root: Path, length: int, rgb: bool) -> list[Part]:
    folder, arrays = root / "caltech", root / "kitticaltech_npy"
    videos = [video for name in _TEST_SETS for video in sorted((folder / name).glob("*.seq"))]
    for data, index in (
        (folder / "data_cache.npy", folder / "indices_cache.npy"),
        (arrays / "test_data.npy", arrays / "test_idx.npy"),
    ):
        if data.is_file():
            try:
                return _indexed_clips(data, index, length, rgb)
            except InputError:
                if not videos:
                    raise
    if not videos:
        raise InputError(
            "Caltech Pedestrian is missing; get set06 to set10 from "
            f"https://data.caltech.edu/records/f6rph-90m20 and unpack them in {folder}."
        )
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    bar = track(
        videos,
        "Preparing Caltech",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    paths = [converted(video) for video in bar]
    return [Part(partial(_read_array, path), range(len(open_array(path))), rgb) for path in paths]


@register_dataset("kitticaltech")
def load(
    root: Path, in_frames: int | None, out_frames: int | None, protocol: str = "standard"
) -> Dataset:
    """All in RGB, or with `protocol="openstl"` the test frames in BGR."""
    check_protocol(protocol)
    frames = (in_frames or 10, out_frames or 1)
    length, rgb = sum(frames), protocol != "openstl"
    train, validation = _training_clips(root, length)

    def windows(clips: list[Part]) -> Windows:
        if not clips:
            reason = (
                "KITTI's recordings are missing; get the .hkl files from "
                "https://figshare.com/articles/dataset/KITTI_hkl_files/7985684 and put them in "
                f"{root / 'kitti_hkl'}."
            )
            return Absent(reason, *frames)
        starts = ((clip, at) for clip in clips for at in starts_from_end(len(clip), length, length))
        return windows_at(starts, *frames)

    colours = "" if rgb else ", whose red and blue are swapped as in the published scores"
    return Benchmark(
        "kitticaltech",
        windows(train),
        windows(validation),
        windows(_test_clips(root, length, rgb)),
        frame_shape=(3, HEIGHT, WIDTH),
        picture=True,
        description=f"Trains and validates on KITTI, and tests on Caltech Pedestrian{colours}.",
        as_published=partial(load, root, *frames, "openstl") if rgb else None,
    )
