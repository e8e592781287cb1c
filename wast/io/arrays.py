"""Frames from the arrays of any container, labelled or not."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np

from wast import limits
from wast.clip import Coordinate
from wast.errors import InputError
from wast.io import conventions, variables
from wast.io.axes import (
    MOST_CHANNELS,
    MOST_TRAILING_CHANNELS,
    AmbiguousInputError,
    check_axes,
    extent,
    labelled_axes,
    listed,
    unlabelled_axes,
)
from wast.io.files import quote
from wast.io.reader import Reader, Request, Size, meaning_of
from wast.io.stored import BLOCK_BYTES, Stored, plain

_TIME_NAMES = ("valid_time", "time", "times", "Times", "XTIME", "t", "timestamps", "dates", "date")
_TIME_ATTRIBUTES = ("time_coverage_start", "valid_time", "nominal_product_time", "time")


class ArrayReader(Reader):
    """One or more arrays of a file, chosen and laid out as the request and the labels say."""

    def __init__(
        self,
        name: str,
        contents: list[Stored],
        request: Request,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        arrays: variables.Arrays = {array.name: array for array in contents}
        if not request.among_others:
            arrays = variables.with_stacks(arrays)
        self.variables = tuple(filter(None, variables.candidates(arrays)))
        self._arrays, arrays = variables.choose(name, arrays, request.variable)
        first = self._arrays[0]
        self._axes, assumed = _resolve_axes(quote(name), arrays, first, request)
        clips, length, channels, height, width = (
            extent(self._axes, first.shape, role) for role in "ntcyx"
        )
        limits.check_count(quote(name), max(clips, length), "frames", limits.current().frames)
        frame_shape = (channels * len(self._arrays), height, width)
        limits.check_frame(quote(name), *frame_shape)
        self.lengths = (length,) * clips
        self.still = "t" not in self._axes

        described = {array.name: conventions.description(array) for array in self._arrays}
        units = {description.get("units") for description in described.values()}
        self._times, time_units = self._find_times(arrays, attributes or {})
        self._starts = self._find_starts(arrays)
        timed = first.dimensions and not self.still
        self.meaning = meaning_of(
            name,
            frame_shape,
            picture=all(conventions.is_picture(array) for array in self._arrays),
            variable=",".join(described) or None,
            units=units.pop() if len(units) == 1 else None,
            channels=self._channel_names(arrays),
            axes=self._axes,
            y=self._coordinate(arrays, "y"),
            x=self._coordinate(arrays, "x"),
            levels=self._coordinate(arrays, "c"),
            auxiliary=tuple(self._auxiliary(arrays)),
            attributes=described,
            time_name=first.dimensions[self._axes.index("t")] if timed else "time",  # type: ignore[index]
            time_units=time_units,
        )
        if assumed and self._axes == "tyx" and width < min(length, height):
            self.note("The axes have no labels and are taken as tyx; if time is last, set yxt.")
        self._order: np.ndarray | None = None
        times = self._times
        dated = times is not None and times.dtype.kind in "MO"
        if times is not None and dated and (times[1:] < times[:-1]).any():
            self._order = np.argsort(times, kind="stable")
            self._times = times[self._order]
            self.note("The file is not in order of time, so its frames were sorted.")

    def times(self, clip: int) -> np.ndarray | None:
        if self._starts is None or self._times is None:
            return self._times
        axis, starts, leads = self._starts
        return starts[self._clip_position(clip)[axis]] + leads

    def blocks(self, clip: int, start: int, stop: int, size: Size) -> Iterator[np.ndarray]:
        if self._order is not None:
            for frame in self._order[start:stop].tolist():
                yield self._load(clip, frame, frame + 1)
            return
        # Where time is an inner axis, each block costs a pass over the whole file.
        inner = self._axes.find("t") > self._axes.index("y")
        step = max(1, BLOCK_BYTES * (8 if inner else 1) // (4 * prod(self.frame_shape)))
        for first in range(start, stop, step):
            yield self._load(clip, first, min(first + step, stop))

    def _load(self, clip: int, start: int, stop: int) -> np.ndarray:
        index = [slice(0, size) for size in self._arrays[0].shape]
        for axis, position in self._clip_position(clip).items():
            index[axis] = slice(position, position + 1)
        if not self.still:
            index[self._axes.index("t")] = slice(start, stop)
        order = sorted(range(len(index)), key=lambda axis: "ntcyx".index(self._axes[axis]))
        parts = []
        for array in self._arrays:
            values = np.asarray(array.load(tuple(index)))
            if not self.meaning.picture:
                values = conventions.unpack(values, array.attributes)
                values = values.astype(np.float32) if values.dtype == np.uint8 else values
            parts.append(values.transpose(order).reshape(stop - start, -1, *self.frame_shape[1:]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def _with_role(self, role: str) -> list[int]:
        return [axis for axis, letter in enumerate(self._axes) if letter == role]

    def _clip_position(self, clip: int) -> dict[int, int]:
        axes = self._with_role("n")
        position = np.unravel_index(clip, [self._arrays[0].shape[axis] for axis in axes] or [1])
        return {axis: int(at) for axis, at in zip(axes, position, strict=False)}

    def _coordinate(self, arrays: variables.Arrays, role: str) -> Coordinate | None:
        first, axes = self._arrays[0], self._with_role(role)
        axes = [axis for axis in axes if first.shape[axis] > 1] or axes[:1]
        found = variables.along(arrays, first, axes[0]) if len(axes) == 1 else None
        usable = found and (found.numeric or role == "c")
        return conventions.coordinate(found) if found and usable else None

    def _channel_names(self, arrays: variables.Arrays) -> tuple[str, ...] | None:
        first = self._arrays[0]
        labels = [[array.name for array in self._arrays]] if len(self._arrays) > 1 else []
        for axis in self._with_role("c"):
            if first.shape[axis] > 1:
                found = variables.along(arrays, first, axis)
                if not found and len(self._arrays) == 1:
                    return None
                units = found.attributes.get("units", "") if found else ""
                entries = variables.entries(arrays, first, axis)
                labels.append([f"{entry} {units}".strip() for entry in entries])
        return tuple(" ".join(words) for words in product(*labels)) if labels else None

    def _auxiliary(self, arrays: variables.Arrays) -> Iterator[Coordinate]:
        """Latitudes of a curved grid, scalars such as a height, and the map projection."""
        first = self._arrays[0]
        if not first.dimensions:
            return
        grid = tuple(first.dimensions[self._axes.index(role)] for role in "yx")
        for name in str(first.attributes.get("coordinates", "")).split():
            found = variables.beside(arrays, first, name)
            if not found or not found.numeric:
                continue
            if found.dimensions and found.dimensions[-2:] in (grid, grid[::-1]):
                for axis in range(len(found.shape) - 2):  # WRF repeats its grid at every time.
                    found = found.at(axis, 0)
                one = conventions.coordinate(found)
                values = one.values.reshape(found.shape[-2:])
                values = values if found.dimensions and found.dimensions[-2:] == grid else values.T
                yield Coordinate(one.name, values, one.units, one.attributes)
            elif not found.shape and variables.role_of(name, found.attributes) != "t":
                yield conventions.coordinate(found)
        name = str(first.attributes.get("grid_mapping"))
        if found := variables.beside(arrays, first, name):
            settings = {
                key: value
                for key, value in found.attributes.items()
                if key[:1].islower() and np.asarray(value).dtype.kind in "iufU"
            }
            yield Coordinate(name, np.array(0), None, {"grid_mapping_name": "", **settings})

    def _find_times(
        self, arrays: variables.Arrays, attributes: Mapping[str, Any]
    ) -> tuple[np.ndarray | None, str | None]:
        """The times of the frames: dates from any likely variable, or else the axis's numbers."""
        first, length = self._arrays[0], self.lengths[0]
        own = None if self.still else variables.along(arrays, first, self._axes.index("t"))
        others = [variables.beside(arrays, first, name) for name in _TIME_NAMES]
        fallback: tuple[np.ndarray | None, str | None] = (None, None)
        # Where a file has one step, "time" may be the start of the run that made it.
        for found in [others[0], own, *others[1:]]:
            if not found or found is first:
                continue
            spelled = found.dtype.kind == "S" and len(found.shape) == 2
            if (found.shape[:1] if spelled else found.shape or (1,)) != (length,):
                continue
            times, units = conventions.decode_times(found)
            if times is not None and times.dtype.kind in "MO":
                return times, None
            if fallback[0] is None and (found is own or not first.dimensions):
                fallback = times, units
        if length == 1:
            for key in _TIME_ATTRIBUTES:
                if isinstance(stamp := plain(attributes.get(key)), str) and "-" in stamp:
                    times, _ = conventions.decode_times(Stored.of(key, np.array([stamp])))
                    if times is not None:
                        return times, None
        return fallback

    def _find_starts(self, arrays: variables.Arrays) -> tuple[int, np.ndarray, np.ndarray] | None:
        """Where each clip is a forecast run: the axis of runs, their starts, and the lead times."""
        first = self._arrays[0]
        lead = None if self.still else variables.along(arrays, first, self._axes.index("t"))
        if lead is None or self._times is None or self._times.dtype.kind in "MO":
            return None
        for axis in self._with_role("n"):
            found = variables.along(arrays, first, axis)
            starts = conventions.decode_times(found)[0] if found else None
            if starts is None or starts.dtype.kind != "M":
                continue
            if self._times.dtype.kind == "m":
                return axis, starts, self._times
            try:
                unit = str(lead.attributes.get("units"))
                return axis, starts, conventions.duration(self._times, unit)
            except ValueError:
                return None
        return None


def _resolve_axes(
    name: str, arrays: variables.Arrays, array: Stored, request: Request
) -> tuple[str, bool]:
    """The role of each axis, and whether it rests on the shape alone."""
    shape, roles = array.shape, variables.roles(arrays, array)
    axes = labelled_axes(array.dimensions or (), roles, shape) if roles.strip("?") else None
    if request.axes:
        # Labels come first where they leave nothing to choose.
        settled = roles.count("t") == 1 and set(roles) <= set("tyx")
        if axes and settled:
            return axes, False
        if request.among_others and len(request.axes) == len(shape) + 1:
            return check_axes(request.axes.replace("t", ""), name, shape), False
        return check_axes(request.axes, name, shape), False
    if not roles.strip("?"):
        axes = unlabelled_axes(name, shape, request.among_others)
        if axes == "yxc" and not request.among_others:
            raise AmbiguousInputError(
                f"{name} has shape {shape}, which is one still picture in colour, not a sequence; "
                "if it does hold frames, set axes to tyx or yxt.",
                "axes",
                ("tyx", "yxt"),
            )
        return axes, True
    if axes is None or not array.dimensions:
        raise InputError(
            f"{name} has axes {listed([quote(one) for one in array.dimensions or ()])}, which are "
            "not one grid of rows and columns; regrid it, or set axes."
        )
    if extent(axes, shape, "c") > MOST_CHANNELS:
        axis = max((a for a, role in enumerate(axes) if role == "c"), key=lambda a: shape[a])
        dimension = array.dimensions[axis]
        limits.check_count(name, shape[axis], "channels", MOST_TRAILING_CHANNELS * 1024)
        asked = (request.variable or array.name).replace("]", ",")
        asked += "" if asked.endswith(",") else "["
        choices = [f"{asked}{dimension}={at}]" for at in variables.entries(arrays, array, axis)]
        raise AmbiguousInputError(
            f"{name} has {shape[axis]} entries along {quote(dimension)}; set variable to one of "
            f"{listed([quote(choice) for choice in choices], 4)}, or set axes to read them all.",
            "variable",
            choices,
        )
    return axes, False
