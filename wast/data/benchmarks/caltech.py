"""Turn Caltech Pedestrian's `.seq` videos into frames like KITTI's, as PredNet's authors did."""

from functools import partial
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import derived
from wast.errors import InputError

HEIGHT, WIDTH = 128, 160
_KEEP_EVERY = 3  # From 30 frames a second to KITTI's 10.


def converted(video: Path) -> Path:
    """The cached `.npy` file of a video's frames: uint8 BGR `[frame, 128, 160, 3]`."""
    return derived(video, f"{video.stem}.npy", partial(_convert, video))


def _convert(video: Path, target: Path) -> None:
    import cv2

    capture, frames, seen = cv2.VideoCapture(str(video)), [], 0
    while capture.grab():
        seen += 1
        if seen % _KEEP_EVERY == 0:
            frames.append(shrink(capture.retrieve()[1]))
    capture.release()
    if not frames:
        raise InputError(f"{video} holds no frames that can be read; fetch it again.")
    np.save(target, np.stack(frames))


def shrink(frame: np.ndarray) -> np.ndarray:
    """Scale a uint8 `[height, width, 3]` frame to 128 rows and keep the middle 160 columns.

    The smoothing and sampling are those of scikit-image's `resize`, which the benchmark uses.
    """
    import cv2

    height, width = frame.shape[:2]
    scaled = max(WIDTH, round(width * HEIGHT / height))
    spreads = [max((ratio - 1) / 2, 1e-3) for ratio in (width / scaled, height / HEIGHT)]
    taps = [2 * int(4 * spread + 0.5) + 1 for spread in spreads]
    smooth = cv2.GaussianBlur(frame.astype(np.float32), taps, spreads[0], sigmaY=spreads[1])
    left = (scaled - WIDTH) // 2
    return cv2.resize(smooth, (scaled, HEIGHT))[:, left : left + WIDTH].round().astype(np.uint8)
