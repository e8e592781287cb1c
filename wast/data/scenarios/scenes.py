"""Videos and radar, split by whole scenes, for the general model and those tuned from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.scenarios.files import locate
from wast.data.scenarios.motion import AugmentedWindows, Footage
from wast.data.windows import ClipWindows, as_values
from wast.io import open_source

# Videos are scored in grey at this longer side, and radar pooled by this factor.
_SIDE = 192
_POOLING = 4
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Scene:
    """A file or folder under the data root, or the frames of it from `start`."""

    path: str
    weight: float = 1.0
    """Its chance in training, relative to the others."""
    start: int = 0
    count: int | None = None

    def scored(self, root: Path) -> np.ndarray:
        """`[time, height, width]` at the resolution that scores are given for."""
        return self._read(root, _SIDE, _POOLING)

    def footage(self, root: Path) -> Footage:
        """The scene for training: around that resolution, finer and coarser."""
        finest = self._read(root, 320, 2)
        if self.path.startswith("weather"):  # A small grid is enlarged instead.
            return [_resized(finest, factor, cv2.INTER_CUBIC) for factor in (3, 2)]
        factors = (0.5, 0.5, 0.35) if self.path.startswith("radar") else (0.6, 0.6, 0.42)
        smaller = {factor: _resized(finest, factor, cv2.INTER_AREA) for factor in set(factors)}
        return [
            finest,
            *(smaller[f] if min(smaller[f].shape[1:]) >= 56 else finest for f in factors),
        ]

    def _read(self, root: Path, side: int, pooling: int) -> np.ndarray:
        radar = self.path.startswith("radar")
        source = open_source(locate(root, self.path), max_side=None if radar else side)
        clip = source.read(self.start, self.count)
        frames = (
            np.tensordot(_LUMA, clip.frames, (0, 1))
            if clip.frames.shape[1] == 3
            else clip.frames[:, 0]
        )
        if not radar:
            return (frames * 255).round().astype(np.uint8) if clip.picture else frames
        if clip.units == "dBZ":  # Marshall and Palmer's Z = 200 R^1.6, to a rain rate.
            frames = (10 ** (frames / 10) / 200) ** (1 / 1.6)
        height, width = (size // pooling for size in frames.shape[1:])
        blocks = frames[:, : height * pooling, : width * pooling]
        return blocks.reshape(-1, height, pooling, width, pooling).mean((2, 4))


@dataclass(frozen=True, eq=False)
class SceneWindows(Windows):
    """Every other window of whole scenes, grouped by scene and read on first use.

    With `balanced`, each scene is scaled so that persistence has an MSE of 1 on it and gives
    equally many windows. A plain MSE then weighs all scenes alike, whatever their units.
    """

    root: Path
    scenes: Sequence[Scene]
    in_frames: int
    out_frames: int
    balanced: bool = False

    @cached_property
    def _windows(self) -> list[tuple[str, ClipWindows, int, float]]:
        found = []
        for scene in self.scenes:
            windows = ClipWindows(
                [scene.scored(self.root)[:, None]], self.in_frames, self.out_frames, 2
            )
            indices, scale = list(range(len(windows))), 1.0
            if self.balanced:
                indices = np.linspace(0, len(windows) - 1, 16).round().astype(int).tolist()
                futures = (windows[i][self.in_frames - 1 :] for i in indices)
                scale = float(np.mean([np.nanmean((f[1:] - f[0]) ** 2) for f in futures]) ** -0.5)
            found += [(Path(scene.path).stem, windows, i, scale) for i in indices]
        return found

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, index: int) -> np.ndarray:
        _, windows, place, scale = self._windows[index]
        return as_values(windows[place] * scale)

    def group(self, index: int) -> str:
        return self._windows[index][0]


def _general(*names: str) -> list[Scene]:
    return [Scene(f"general/{name if '.' in name else name + '.mp4'}") for name in names]


_FMI = [Scene("radar/fmi_20160928", 4), Scene("radar/fmi_20170509", 4)]
_METEOSWISS, _KNMI = Scene("radar/mch_20160711"), Scene("radar/knmi_20100826")
_PEDESTRIANS = Scene("human/vtest.avi")
_MOTORWAY = Scene("driving/udacity/solidYellowLeft.mp4", 3, count=560)
_MOTORWAY_END = replace(_MOTORWAY, start=580, count=None)
_OTHER_MOTORWAY = Scene("driving/udacity/solidWhiteRight.mp4")
_GENERAL_TEST = _general(
    "big_buck_bunny", "city_towers", "football_juggling", "handheld_box", "sign_language.mkv"
)
_GENERAL_VALIDATION = _general("coffee", "carphone", "tractor_aerial", "window_plant")
_PEOPLE = _general(
    "chaplin", "cup_game", "dog_play", "handheld_cup", "letter_blocks", "old_film_office",
    "room_walkers", "street_bikes", "tears_of_steel",
)  # fmt: skip


@register_dataset("general")
def general(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    """Everyday videos, radar and temperature fields."""
    held_out = {scene.path for scene in _GENERAL_TEST + _GENERAL_VALIDATION + _PEOPLE}
    others = _general(*sorted(path.name for path in locate(root, "general").iterdir()))
    train = [replace(scene, weight=2) for scene in _PEOPLE]
    train += [scene for scene in others if scene.path not in held_out]
    train += [
        _PEDESTRIANS,
        _MOTORWAY,
        *_FMI,
        Scene("weather/era5_t2m_uk_2019_03/era5_t2m_uk_2019_03.nc", 1.5),
    ]
    validation = [*_GENERAL_VALIDATION, _METEOSWISS]
    test = [*_GENERAL_TEST, _OTHER_MOTORWAY, _KNMI]
    splits = train, validation, test
    return _dataset("videos, radar and fields", root, in_frames, out_frames, splits, 0.25, False)


@register_dataset("radar")
def radar(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    """Rain over Finland and Switzerland, validated on its last hour and tested over Holland."""
    known = [*_FMI, _METEOSWISS]
    splits = [replace(s, count=28) for s in known], [replace(s, start=28) for s in known], [_KNMI]
    return _dataset("rain radar", root, in_frames, out_frames, splits, 0.15, False)


@register_dataset("people")
def people(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    """KTH's people 1 to 16 and other footage of people, tested on KTH's people 17 to 25."""
    files = sorted(locate(root, "human/kth").glob("person*"))

    def kth(first: int, last: int) -> list[Scene]:
        chosen = [file for file in files if first <= int(file.name[6:8]) <= last]
        return [Scene(f"human/kth/{file.name}", 2.5) for file in chosen]

    splits = (
        [*kth(1, 15), _PEDESTRIANS, *_PEOPLE],
        [*kth(16, 16), *_general("carphone")],
        kth(17, 25),
    )
    return _dataset("people in motion", root, in_frames, out_frames, splits, 0.05, True)


@register_dataset("driving")
def driving(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    """KITTI's streets and one motorway drive, tested on another."""
    drives = sorted(folder.name for folder in locate(root, "driving/kitti").iterdir())
    *train, last = (Scene(f"driving/kitti/{name}", 0.6) for name in drives)
    splits = [*train, _MOTORWAY], [last, _MOTORWAY_END], [_OTHER_MOTORWAY]
    return _dataset("dashboard cameras", root, in_frames, out_frames, splits, 0.0, True)


def _dataset(
    name: str,
    root: Path,
    in_frames: int | None,
    out_frames: int | None,
    splits: Sequence[Sequence[Scene]],
    generated: float,
    upright: bool,
) -> Dataset:
    train, validation, test = splits
    frames = in_frames or 4, out_frames or 4
    return Dataset(
        name,
        AugmentedWindows(partial(_read_footage, root, train), *frames, generated, upright),
        SceneWindows(root, validation, *frames, balanced=True),
        SceneWindows(root, test, *frames),
        frame_shape=(1, _SIDE, _SIDE),
        description=f"Whole scenes: grey videos {_SIDE} pixels long, radar pooled {_POOLING}×.",
    )


def _read_footage(root: Path, scenes: Sequence[Scene]) -> list[tuple[Footage, float]]:
    return [(scene.footage(root), scene.weight) for scene in scenes]


def _resized(frames: np.ndarray, factor: float, method: int) -> np.ndarray:
    return np.stack(
        [cv2.resize(f, None, fx=factor, fy=factor, interpolation=method) for f in frames]
    )
