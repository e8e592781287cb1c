"""Draw a sample's picture for the gallery."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from wast.clip import Clip

_SIZE = (240, 160)
_MISSING = (150, 153, 160)


def write_thumbnail(clip: Clip, path: Path) -> None:
    """Save the clip's first frame: a picture as it is, a field in colour and with north up."""
    frame = clip.frames[0]
    if clip.picture:
        pixels = np.rint(255 * np.moveaxis(frame, 0, -1)).astype(np.uint8).squeeze()
    else:
        low, high = np.nanpercentile(frame[0], [1, 99.5])
        levels = np.nan_to_num((frame[0] - low) / (high - low or 1)).clip(0, 1)
        pixels = cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
        pixels[np.isnan(frame[0])] = _MISSING
        if clip.south_up:
            pixels = pixels[::-1]
    coarse = frame.shape[-2] < _SIZE[1] / 2
    method = Image.Resampling.NEAREST if coarse else Image.Resampling.LANCZOS
    ImageOps.contain(Image.fromarray(pixels), _SIZE, method).save(path, quality=90)
