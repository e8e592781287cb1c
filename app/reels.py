"""One clip of an entry at the working resolution, and the controls that choose it."""

from dataclasses import dataclass

import numpy as np

from wast import timeline
from wast.clip import Clip
from wast.errors import InputError
from wast.io import AmbiguousInputError, Source

from .entries import Entry
from .hosting import LIMITS
from .memo import Memo
from .viewer.form import Form

_SIDES = (64, 128, 192, 256, 384, 512, 768, 1024)
_DEFAULT_VALUES = 3 * 256 * 144
"""A frame of this many values is forecast without a wait that one would notice."""
_MARGIN = 8
"""Frames read on either side of a window, so that nudging it needs no decoding."""


@dataclass(eq=False)
class Reel:
    """Reads windows of a clip, keeping the last stretch of frames that it decoded."""

    key: tuple
    entry: Entry
    source: Source
    clip: int
    _kept: tuple[int, Clip] | None = None

    def __len__(self) -> int:
        return self.source.lengths[self.clip]

    @property
    def frame_values(self) -> int:
        return int(np.prod(self.source.frame_shape))

    def read(self, start: int, stop: int) -> Clip:
        start, stop, kept = max(start, 0), min(stop, len(self)), self._kept
        if kept is None or not kept[0] <= start <= stop <= kept[0] + len(kept[1]):
            first = max(start - _MARGIN, 0)
            kept = self._kept = first, self.source.read(first, stop + _MARGIN - first, self.clip)
        return kept[1][start - kept[0] : stop - kept[0]]

    def period(self) -> int | None:
        """Frames in the natural cycle: a day, or a year of months, where the times show one."""
        if self.entry.sample:
            return self.entry.sample.period
        return timeline.period(self.source.times(self.clip))


def choose_reel(entry: Entry, form: Form, opened: Memo) -> Reel:
    """Declare the controls for variable, axes, clip and resolution, and open what they name."""
    variable, axes = ("", "") if entry.sample else _reading(entry, form)
    key = (entry.key, variable, axes)
    try:
        source = opened.get(key, lambda: entry.open(variable, axes))
    except AmbiguousInputError as error:
        label = error.option.capitalize()
        form.menu(error.option, label, {"": "Choose…"} | {name: name for name in error.choices})
        if error.option != "axes":
            _axes(form, axes)
        raise
    except InputError:
        if axes:
            _axes(form, axes)
        raise
    if not entry.sample:
        names = dict.fromkeys([variable or source.meaning.variable or "", *source.variables])
        form.menu("variable", "Variable", [name for name in names if name] or [""])
        if source.meaning.axes and not source.meaning.fps:
            _axes(form, axes, source.meaning.axes)
    clip = form.integer("clip", "Clip", (0, len(source.lengths) - 1), 0)
    side = _side(entry, source, form)
    chosen = (*key, clip, side)
    return opened.get(chosen, lambda: Reel(chosen, entry, source.scaled(side), clip))


def _reading(entry: Entry, form: Form) -> tuple[str, str]:
    variable = form.settings.get("variable", entry.variable)
    return variable, form.settings.get("axes", entry.axes).strip()


def _axes(form: Form, axes: str, understood: str = "tyxc") -> None:
    form.text("axes", "Axes (n clips, t time, c channels, y, x)", understood, axes)


def _side(entry: Entry, source: Source, form: Form) -> int:
    full = max(source.stored_shape[1:])
    largest = min(full, LIMITS.side)
    offered = {*_SIDES, entry.max_side or largest, largest}
    shapes = {side: source.scaled(side).frame_shape for side in sorted(offered) if side <= largest}
    affordable = [side for side, shape in shapes.items() if np.prod(shape) <= _DEFAULT_VALUES]
    default = min(entry.max_side or max(affordable, default=min(shapes)), largest)
    labels = {
        str(side): f"{width} × {height}" + (" (as stored)" if side == full else "")
        for side, (_, height, width) in shapes.items()
    }
    return int(form.menu("side", "Working resolution", labels, str(default)))
