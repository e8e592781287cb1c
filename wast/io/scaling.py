"""Scaling frames down by area, without letting missing values spread or count."""

from dataclasses import replace

import numpy as np

from wast.clip import Clip, Coordinate
from wast.io.reader import Size


def fitted(height: int, width: int, max_side: int | None) -> Size:
    """The size with the same proportions whose longer side is at most `max_side`."""
    if max_side is None or max(height, width) <= max_side:
        return height, width
    factor = max_side / max(height, width)
    return max(1, round(height * factor)), max(1, round(width * factor))


def resize(frames: np.ndarray, size: Size) -> np.ndarray:
    """Scale `[..., height, width]` to `size`; a pixel is missing if most of its area is."""
    if frames.shape[-2:] == size:
        return frames
    planes = [_resize_plane(frames[index], size) for index in np.ndindex(frames.shape[:-2])]
    return np.reshape(planes, (*frames.shape[:-2], *size))


def _resize_plane(plane: np.ndarray, size: Size) -> np.ndarray:
    import cv2

    def average(values: np.ndarray) -> np.ndarray:
        return cv2.resize(np.ascontiguousarray(values), size[::-1], interpolation=cv2.INTER_AREA)

    if plane.dtype == np.uint8:
        return average(plane)
    plane = plane.astype(np.float32, copy=False)
    if (present := np.isfinite(plane)).all():
        return average(plane)
    share = average(present.astype(np.float32))
    total = average(np.where(present, plane, np.float32(0)))
    return np.divide(total, share, out=np.full_like(total, np.nan), where=share >= 0.5)


def resize_meaning(meaning: Clip, size: Size) -> Clip:
    """Move the coordinates of a clip of no frames to the centres of the scaled pixels."""
    _, channels, height, width = meaning.frames.shape
    if (height, width) == size:
        return meaning
    return replace(
        meaning,
        frames=np.empty((0, channels, *size), np.float32),
        y=meaning.y and _resample(meaning.y, size[:1]),
        x=meaning.x and _resample(meaning.x, size[1:]),
        auxiliary=tuple(
            _resample(one, size) if one.values.ndim else one for one in meaning.auxiliary
        ),
        notes=(*meaning.notes, f"Frames are scaled down from {height} × {width}."),
    )


def _resample(coordinate: Coordinate, size: tuple[int, ...]) -> Coordinate:
    values = coordinate.values.astype(np.float64)
    longitude = "lon" in coordinate.name.lower() or "east" in (coordinate.units or "")
    for axis, count in enumerate(size):
        old = np.moveaxis(values, axis, -1)
        centres = (np.arange(count) + 0.5) * old.shape[-1] / count - 0.5
        before = centres.astype(int)
        step = old[..., np.minimum(before + 1, old.shape[-1] - 1)] - old[..., before]
        if longitude:  # Halfway from 179 to -179 is not 0.
            step = (step + 180) % 360 - 180
        values = np.moveaxis(old[..., before] + step * (centres - before), -1, axis)
    return replace(coordinate, values=values)
