"""A picture of one forecast, to see at a glance how training goes."""

import math

import numpy as np

_SIDE = 128
_FRAMES = 10
_BORDER = 2


def preview(past: np.ndarray, truth: np.ndarray, forecast: np.ndarray, picture: bool) -> np.ndarray:
    """Rows of past, truth, forecast and absolute error, as uint8 RGB `[height, width, 3]`.

    Each argument is `[time, channel, height, width]`. A field shows its first channel, on the range
    of the past and the truth. Missing values are blue.
    """
    stride = math.ceil(max(past.shape[-2:]) / _SIDE)
    channels = [0, 1, 2] if picture and past.shape[1] == 3 else [0, 0, 0]
    later = np.linspace(0, len(truth) - 1, min(len(truth), _FRAMES)).round().astype(int)
    past, truth, forecast = (
        frames[..., ::stride, ::stride][:, channels]
        for frames in (past[-_FRAMES:], truth[later], forecast[later])
    )
    known = np.concatenate([past, truth])
    known = known[np.isfinite(known)]
    low, high = (0, 1) if picture or not known.size else (known.min(), known.max())
    with np.errstate(invalid="ignore"):
        rows = [past - low, truth - low, forecast - low, np.abs(forecast - truth)]

    height, width = (side + _BORDER for side in past.shape[-2:])
    sheet = np.full((len(rows) * height, max(map(len, rows)) * width, 3), 255, np.uint8)
    for row, frames in enumerate(rows):
        for column, frame in enumerate(frames.transpose(0, 2, 3, 1)):
            levels = np.clip(frame / ((high - low) or 1), 0, 1) * 255
            cell = sheet[row * height :, column * width :][: height - _BORDER, : width - _BORDER]
            cell[:] = np.where(np.isfinite(frame), levels.round(), (70, 110, 180))
    zoom = max(_SIDE // max(height, width), 1)
    return sheet.repeat(zoom, 0).repeat(zoom, 1)
