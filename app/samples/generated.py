"""The samples that are made on the spot."""

from pathlib import Path

import numpy as np
from PIL import Image

from wast.clip import Clip
from wast.data.sprites import moving_sprites


def moving_digits(strip: Path) -> Clip:
    """Two digits from a picture of many, one below another, bouncing as in Moving MNIST."""
    with Image.open(strip) as image:
        digits = np.asarray(image).reshape(-1, 28, 28)
    return Clip.of(moving_sprites(digits, 60, np.random.default_rng(3)))


def subband_patterns() -> Clip:
    """Eight discs, each in exactly one Haar band of the first level: LLL, LLH, LHL and LHH in the
    top row, and below them the same four flickering."""
    side = 32
    t, y, x = np.indices((32, 2 * side, 4 * side))
    flickers, column = y // side, x // side
    sign = (-1) ** (t * flickers + y * (column // 2) + x * (column % 2))
    # An outline that cut through the transform's 2×2 cells would leak into the other bands.
    down, across = ((position % side) // 2 * 2 + 1 - side / 2 for position in (y, x))
    disc = np.hypot(down, across) < 0.4 * side
    return Clip.of((128 + 100 * sign * disc)[:, None].astype(np.uint8))
