"""Training windows with more kinds of motion than a few scenes have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wast.data.dataset import Windows, random_crop
from wast.data.windows import as_values

Footage = Sequence[np.ndarray]
"""One scene as `[time, height, width]` at several resolutions, the largest first."""

_EPOCH = 10_000
_DEFAULT_SIDE = 64


@dataclass(frozen=True, eq=False)
class AugmentedWindows(Windows):
    """Square crops of one channel, varied in speed, scale and direction.

    `read` gives each scene with its chance of being drawn. It is called on first use, so that
    testing a model does not decode its training videos. `generated` is the share of windows that
    get a moving camera, and half as many get moving objects. `upright` keeps gravity and the
    direction of time, which a model of people or roads should learn.
    """

    read: Callable[[], Sequence[tuple[Footage, float]]]
    in_frames: int
    out_frames: int
    generated: float
    upright: bool

    @cached_property
    def _scenes(self) -> tuple[Sequence[Footage], np.ndarray]:
        scenes, weights = zip(*self.read(), strict=True)
        return scenes, np.divide(weights, sum(weights))

    def __len__(self) -> int:
        return _EPOCH

    def __getitem__(self, index: int) -> np.ndarray:
        return self.draw(index, np.random.default_rng(range(_EPOCH)[index]))

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        return self.draw_crop(index, rng, _DEFAULT_SIDE)

    def draw_crop(self, index: int, rng: np.random.Generator, side: int) -> np.ndarray:
        scenes, chances = self._scenes
        scene = scenes[rng.choice(len(scenes), p=chances)]
        picture = scene[0].dtype == np.uint8
        if rng.random() < self.generated:
            # Drawn at twice the size and scaled down, so that moves by part of a pixel look real.
            window = _filmed(self._run(scene[0], rng), rng, 2 * side)
            if picture and rng.random() < 0.5:
                window = _with_objects(window, self._run(scene[0], rng)[0], rng)
            window = np.stack(
                [cv2.resize(f, (side, side), interpolation=cv2.INTER_AREA) for f in window]
            )
        else:
            window = self._lively_crop(scene[int(rng.integers(len(scene)))], rng, side)
        window = self._varied(window.astype(np.float32), picture, rng)
        return (self._edited(window, scene[0], rng) if picture else window)[:, None]

    def _run(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A window at a random time, up to four times as fast."""
        length = self.in_frames + self.out_frames
        fastest = max(1, (len(frames) - 1) // (2 * length))
        speed = min(fastest, rng.choice([1, 2, 3, 4], p=[0.65, 0.2, 0.1, 0.05]))
        start = rng.integers(len(frames) - speed * (length - 1))
        return frames[start::speed][:length]

    def _lively_crop(self, frames: np.ndarray, rng: np.random.Generator, side: int) -> np.ndarray:
        """Of a few crops, the one whose past changes most. Choosing by the future would teach the
        model to expect more change than there is."""

        def change(crop: np.ndarray) -> float:
            before, last = crop[[0, self.in_frames - 1], ::4, ::4].astype(np.float32)
            return np.nansum(np.abs(last - before))

        crops = (random_crop(self._run(frames, rng), rng, side) for _ in range(rng.integers(1, 6)))
        crop = max(crops, key=change)
        return np.pad(crop, [(0, 0), *((0, side - size) for size in crop.shape[1:])], "symmetric")

    def _edited(
        self, window: np.ndarray, frames: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Now and then, a past that holds a cut or a repeated frame, as edited footage does."""
        chance, at = rng.random(), rng.integers(1, max(2, self.in_frames))
        if chance < 0.02:
            other = self._lively_crop(frames, rng, window.shape[1])
            return np.concatenate([as_values(other[:at]), window[at:]])
        if chance < 0.035:
            return np.concatenate([window[:at], window[at - 1 : -1]])
        return window

    def _varied(self, window: np.ndarray, picture: bool, rng: np.random.Generator) -> np.ndarray:
        mirror, topple, transpose, reverse, retone = rng.random(5) < [0.5, 0.5, 0.5, 0.3, 0.3]
        window = window[:, :, ::-1] if mirror else window
        if not self.upright:
            window = window[:, ::-1] if topple else window
            window = window.swapaxes(1, 2) if transpose else window
            window = window[::-1] if reverse and picture else window
            if retone:  # A negative of a picture; a field such as rain on a more even scale.
                window = 255 - window if picture else np.abs(window) ** rng.uniform(0.3, 0.8)
        if picture:  # Tone and grain would otherwise tell the network which scene it is in.
            window = 255 * (window / 255).clip(0) ** np.float32(rng.lognormal(0, 0.25))
            if rng.random() < 0.25:
                window = window + rng.uniform(0, 2.5) * rng.standard_normal(
                    window.shape, np.float32
                )
        return np.ascontiguousarray(window / 255 if picture else window, np.float32)


def _path(frames: int, rng: np.random.Generator, speed: float) -> np.ndarray:
    """Right and down in pixels, angle and log zoom for each frame, from steady to shaky."""
    velocity = rng.lognormal(np.log(speed), 0.9) * rng.normal(size=4) * [1, 1, 0.002, 0.002]
    velocity[2:] *= rng.random(2) < 0.4
    scale = np.hypot(*velocity[:2]) * np.array([1, 1, 0.001, 0.001])
    unsteadiness = rng.choice([0, 0.03, 0.1, 0.25])
    jolts = rng.normal(size=(frames, 4)) * 0.6 + rng.normal(size=4) * 0.6
    path = (velocity + unsteadiness * scale * jolts.cumsum(0)).cumsum(0)
    return path - path[frames // 2]


def _tremor(frames: int, rng: np.random.Generator) -> np.ndarray:
    """What a hand adds to a camera's path: it sways back, so its speed is no guide for long."""
    periods = np.exp(rng.uniform(np.log(3), np.log(24), (2, 4)))
    phases = 2 * np.pi * (np.arange(frames)[:, None, None] / periods + rng.random((2, 4)))
    velocity = (rng.normal(size=(2, 4)) * np.sin(phases)).sum(1) * [1, 1, 0.002, 0.0005]
    return rng.lognormal(np.log(0.5), 0.8) * velocity.cumsum(0)


def _viewed(
    frame: np.ndarray, centre: np.ndarray, pose: np.ndarray, side: int, border: int
) -> np.ndarray:
    """The square of `side` pixels that a camera at `pose` sees around `centre`."""
    right, down, angle, zoom = pose
    turn = np.exp(zoom) * np.array(
        [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    )
    matrix = np.column_stack([turn, centre + (right, down) - turn.sum(1) * side / 2])  # noqa: RUF005
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, matrix, (side, side), flags=flags, borderMode=border)


def _filmed(window: np.ndarray, rng: np.random.Generator, side: int) -> np.ndarray:
    """The window, or at times its first frame alone, through a moving camera."""
    if rng.random() < 0.25:
        window = np.broadcast_to(window[0], window.shape)
    centre = rng.uniform(0.3, 0.7, 2) * window.shape[:0:-1]
    poses = _path(len(window), rng, speed=1.6)
    if rng.random() < 0.6:
        poses = poses * rng.random() + _tremor(len(window), rng)
    views = zip(window, poses, strict=True)
    return np.stack(
        [_viewed(frame, centre, pose, side, cv2.BORDER_REFLECT) for frame, pose in views]
    )


def _with_objects(window: np.ndarray, texture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Let hard or soft shapes pass in front of the window, of its first frame or of a blank."""
    side = window.shape[1]
    backdrops = (window, window[:1], np.zeros_like(window[:1]))
    scene = np.broadcast_to(backdrops[rng.integers(3)], window.shape).astype(np.float32)
    middle = np.full(2, side / 2)
    for _ in range(rng.integers(1, 4)):
        outline = rng.uniform(0.1, 0.9, 2) + rng.uniform(0.04, 0.2) * rng.normal(size=(8, 2))
        mask = np.zeros((side, side), np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull((outline * side).astype(np.int32)), 255)
        mask = cv2.GaussianBlur(mask, (0, 0), rng.choice([0.6, 0.6, 4]))  # type: ignore[assignment]
        paint = cv2.resize(random_crop(texture, rng, side), (side, side))
        layer = np.dstack(
            [paint if rng.random() < 0.6 else np.full_like(paint, rng.integers(256)), mask]
        )
        for frame, pose in zip(scene, _path(len(window), rng, speed=3), strict=True):
            seen = _viewed(layer, middle, pose, side, cv2.BORDER_CONSTANT)
            frame += (seen[..., 0] - frame) * (seen[..., 1] * np.float32(1 / 255))
    return scene
