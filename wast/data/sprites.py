"""Sprites that drift and bounce on a canvas: the generator behind Moving MNIST."""

import math

import numpy as np

_STEP = 0.1  # Of the free width of the canvas, per frame (Srivastava et al. 2015).


def bouncing_path(frames: int, rng: np.random.Generator) -> list[tuple[float, float]]:
    """Positions `(y, x)` in the unit square, from a random start and heading."""
    y, x, turn = rng.random(3).tolist()
    down, right = _STEP * math.sin(math.tau * turn), _STEP * math.cos(math.tau * turn)
    path = []
    for _ in range(frames):
        y, x = y + down, x + right
        # The benchmark stops a sprite at the wall rather than mirroring its overshoot.
        if not 0 < y < 1:
            y, down = float(y >= 1), -down
        if not 0 < x < 1:
            x, right = float(x >= 1), -right
        path.append((y, x))
    return path


def moving_sprites(
    sprites: np.ndarray, frames: int, rng: np.random.Generator, *, count: int = 2, size: int = 64
) -> np.ndarray:
    """Set `count` of the uint8 `[n, height, width]` sprites moving on a black square.

    Returns uint8 `[frames, 1, size, size]`. Where sprites overlap, the brighter pixel shows. With
    the same `rng`, a longer clip begins with the shorter one.
    """
    clip = np.zeros((frames, 1, size, size), np.uint8)
    height, width = sprites.shape[1:]
    for sprite in sprites[rng.integers(len(sprites), size=count)]:
        for frame, (y, x) in zip(clip[:, 0], bouncing_path(frames, rng), strict=True):
            top, left = int(y * (size - height)), int(x * (size - width))
            patch = frame[top : top + height, left : left + width]
            np.maximum(patch, sprite, out=patch)
    return clip
