"""Files to time with: a drifting texture, as videos and as fields."""

from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from wast.clip import Clip
from wast.io import write_clip

WORKING_SIDE = 256
"""Large frames are scaled down to this, as the explorer does."""


@dataclass(frozen=True)
class Input:
    name: str
    path: Path


def write_inputs(folder: Path, large: bool) -> list[Input]:
    """A small field and a small video, and if `large` a global field and ten seconds of 1080p."""
    inputs = [_field(folder, 120, 32, 64), _video(folder, 100, 120, 160)]
    if large:
        inputs += [_field(folder, 120, 360, 720), _video(folder, 250, 1080, 1920)]
    return inputs


def _texture(height: int, width: int, channels: int) -> np.ndarray:
    """Noise in 0..1 with both coarse and fine structure, as `[height, width, channel]`."""
    rng = np.random.default_rng(0)
    layers = (
        cv2.resize(rng.random((cells, cells, channels), np.float32), (width, height))
        for cells in (8, 64)
    )
    return np.mean(list(layers), 0).reshape(height, width, channels)


def _field(folder: Path, frames: int, height: int, width: int) -> Input:
    texture = 260 + 40 * _texture(height, width, 1).transpose(2, 0, 1)
    values = np.stack([np.roll(texture, frame, -1) for frame in range(frames)])
    times = np.datetime64("2020-01-01", "ns") + np.timedelta64(6, "h") * np.arange(frames)
    path = folder / f"field-{height}.nc"
    write_clip(Clip(values, variable="temperature", units="K", times=times), path)
    return Input(f"NetCDF {frames}×{height}×{width}", path)


def _video(folder: Path, frames: int, height: int, width: int) -> Input:
    # Frame by frame: as a Clip, the large video would take 6 GB.
    texture = (255 * _texture(height, width, 3)).astype(np.uint8)
    path = folder / f"video-{height}.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=25, options={"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = height, width, "yuv420p"
        for frame in range(frames):
            moved = np.roll(texture, frame * width // 160, 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, format="rgb24")))
        container.mux(stream.encode())
    return Input(f"MP4 {frames}×{height}×{width}", path)
