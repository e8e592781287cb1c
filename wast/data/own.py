"""A user's own file or folder as a data set."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wast import timeline
from wast.clip import Clip
from wast.data.cache import CachedFrames, CachedWindows, FrameCache
from wast.data.dataset import Dataset
from wast.data.splitting import Part, between_gaps, longest_window, split
from wast.data.windows import Span
from wast.errors import InputError
from wast.io import open_source

_USUAL_FRAMES = 4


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

    def windows(chosen: Iterable[Part]) -> CachedWindows:
        spans = [
            Span(CachedFrames(cache, part.clip), part.start, part.stop, earliest=part.earliest)
            for part in chosen
        ]
        return CachedWindows(spans, in_frames, out_frames)

    splits = parts.train, parts.validation, parts.test
    gaps = [timeline.frames_after_gaps(source.times(clip)) for clip in range(len(source.lengths))]
    whole = [windows(chosen) for chosen in splits]
    cut = [
        windows(piece for part in chosen for piece in between_gaps(part, gaps[part.clip]))
        for chosen in splits
    ]
    # Where gaps are the rule, as with satellite passes, they are part of what is to be learnt.
    regular = all(cut) and 2 * len(cut[0]) >= len(whole[0])
    train, validation, test = cut if regular else whole
    lost = sum(map(len, whole)) - sum(map(len, cut)) if regular else 0
    note = f" Left out: {lost} that span a gap in time." if lost else ""
    meaning = source.meaning
    return Dataset(
        name=path.absolute().name,
        train=train,
        validation=validation,
        test=test,
        frame_shape=source.frame_shape,
        picture=source.picture,
        units=meaning.units,
        period=period or timeline.period(source.times()),
        latitudes=_latitudes(meaning),
        channels=meaning.channels,
        description=(
            f"{source.describe()}\n{parts.description}\nWindows of {in_frames} past and "
            f"{out_frames} future frames: {len(train)}, {len(validation)} and {len(test)}.{note}"
        ),
    )


def _frame_counts(in_frames: int | None, out_frames: int | None, most: int) -> tuple[int, int]:
    """Fill in the counts that were not given: the usual, or fewer if the data is short."""
    if in_frames is None:
        room = (most + 1) // 2 if out_frames is None else most - out_frames
        in_frames = max(min(_USUAL_FRAMES, room), 1)
    return in_frames, out_frames or max(min(_USUAL_FRAMES, most - in_frames), 1)


def _latitudes(clip: Clip) -> np.ndarray | None:
    rows = clip.y
    if rows and (rows.name.lower() in ("lat", "latitude") or rows.units == "degrees_north"):
        return rows.values
    return None
