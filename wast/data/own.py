"""A user's own file or folder as a data set."""

from pathlib import Path

import numpy as np

from wast.clip import Clip
from wast.data.cache import CachedFrames, CachedWindows, FrameCache
from wast.data.dataset import Dataset
from wast.data.splitting import longest_window, split
from wast.data.windows import Span
from wast.errors import InputError
from wast.io import open_source

_USUAL_FRAMES = 4
_DAY = np.timedelta64(1, "D")


def open_dataset(
    path: Path,
    in_frames: int | None = None,
    out_frames: int | None = None,
    variable: str | None = None,
    axes: str | None = None,
    max_side: int | None = None,
    period: int | None = None,
) -> Dataset:
    """Split anything that `open_source` opens. Frames stay on disk until a window needs them.

    `period` is the number of frames in a natural cycle; time stamps give a day or a year.
    """
    if period is not None and not (isinstance(period, int) and period > 0):
        raise InputError(f"The period must be a whole number of frames, not {period!r}.")
    source = open_source(path, variable=variable, axes=axes, max_side=max_side)
    in_frames, out_frames = _frame_counts(in_frames, out_frames, longest_window(source.lengths))
    parts = split(source.lengths, in_frames, out_frames)
    cache = FrameCache(source)
    train, validation, test = (
        CachedWindows(
            [Span(CachedFrames(cache, part.clip), part.start, part.stop) for part in chosen],
            in_frames,
            out_frames,
        )
        for chosen in (parts.train, parts.validation, parts.test)
    )
    head = source.read(0, 2, clip=parts.train[0].clip)
    return Dataset(
        name=path.absolute().name,
        train=train,
        validation=validation,
        test=test,
        frame_shape=source.frame_shape,
        picture=source.picture,
        units=head.units,
        period=period or _period(head),
        latitudes=_latitudes(head),
        channels=head.channels,
        description=(
            f"{source.describe()}\n{parts.description}\nWindows of {in_frames} past and "
            f"{out_frames} future frames: {len(train)}, {len(validation)} and {len(test)}."
        ),
    )


def _frame_counts(in_frames: int | None, out_frames: int | None, most: int) -> tuple[int, int]:
    """Fill in the counts that were not given: the usual, or fewer if the data is short."""
    if in_frames is None:
        room = (most + 1) // 2 if out_frames is None else most - out_frames
        in_frames = max(min(_USUAL_FRAMES, room), 1)
    return in_frames, out_frames or max(min(_USUAL_FRAMES, most - in_frames), 1)


def _period(clip: Clip) -> int | None:
    """The frames in a day, or in a year of monthly frames."""
    if clip.times is None or clip.times.dtype.kind not in "MO":
        return None
    days = np.timedelta64(clip.times[1] - clip.times[0], "ms") / _DAY
    if 28 <= days <= 31:
        return 12
    # At under a minute a frame, a day of history is too much to hold for a baseline.
    if 1 / 1440 <= days < 1 and abs(1 / days - round(1 / days)) < 1e-6:
        return round(1 / days)
    return None


def _latitudes(clip: Clip) -> np.ndarray | None:
    rows = clip.y
    if rows and (rows.name.lower() in ("lat", "latitude") or rows.units == "degrees_north"):
        return rows.values
    return None
