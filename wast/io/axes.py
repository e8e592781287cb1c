"""Which axis of an array is which: n (clips), t, c, y or x."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from wast.errors import InputError

MOST_CHANNELS = 16
"""More supposed channels than this may be clips, so the user is asked."""
MOST_TRAILING_CHANNELS = 4

_NAMES = {
    "t": r"t|.*time.*|(lead|forecast)_?(period|hour)?|steps?|frames?|dates?|days?|months?|years?"
    r"|hours?|weeks?|record",
    "y": r"n?y[c\d]?|.*lat(itude)?s?(_.*|\d)?|south_north.*|n?j|n?rows?|northing|eta_.*|.*_y|y_.*",
    "x": r"n?x[c\d]?|.*lon(gitude)?s?(_.*|\d)?|west_east.*|n?i|n?col(umn)?s?|easting|xi_.*|.*_x"
    r"|x_.*|width|w",
    "c": r"c|z|channels?|bands?|rgba?|colou?rs?|.*lev(el)?s?\d?|depth.*|height.*|altitude|layers?"
    r"|isobaric.*|pressure|bottom_top.*|variables?|features?|components?|expver",
    "n": r"n|number|.*members?(_id)?|realization|ens(emble)?|samples?|batch|clips?|sequences?"
    r"|runs?|events?",
}
_TRIED = {
    2: ("yx",),
    3: ("tyx", "yxt", "txy", "xyt"),
    4: ("tcyx", "tyxc", "ntyx", "tnyx", "yxct", "nyxt", "yxtn"),
    5: ("ntcyx", "ntyxc", "tncyx", "tnyxc", "nctyx", "yxctn"),
}


class AmbiguousInputError(InputError):
    """A file can be read in several ways: any of `choices`, given as `option`, settles it."""

    def __init__(self, message: str, option: str = "variable", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)


def listed(choices: Sequence[str], most: int = 24) -> str:
    """Choices for a message, cut short where there are very many."""
    rest = f" and {len(choices) - most} more" if len(choices) > most else ""
    return ", ".join(choices[:most]) + rest


def possible_axes(shape: Sequence[int]) -> tuple[str, ...]:
    """The usual orders that would make sense of `shape`, the likeliest first."""

    def strain(axes: str) -> int:
        channels = shape[axes.index("c")] if "c" in axes else 1
        narrow = min(shape[axes.index("y")], shape[axes.index("x")]) <= MOST_TRAILING_CHANNELS
        return 2 * narrow + (channels > MOST_CHANNELS)

    return tuple(sorted(_TRIED.get(len(shape), ()), key=strain))


def check_axes(axes: str, name: str, shape: Sequence[int]) -> str:
    """Check an order that the user gave."""
    if not {"y", "x"} <= set(axes) <= set("ntcyx") or len(set(axes)) != len(axes):
        raise InputError(
            f"Axes {axes!r} must hold y and x, and may hold n (clips), t (time) and c (channels), "
            "each once, as in 'tyxc'."
        )
    if len(axes) != len(shape):
        choices = possible_axes(shape)
        raise AmbiguousInputError(
            f"Axes {axes!r} name {len(axes)} axes, but {name} has shape {tuple(shape)}; "
            f"give one letter for each{f', as in {choices[0]!r}' if choices else ''}.",
            "axes",
            choices,
        )
    return axes


def unlabelled_axes(name: str, shape: Sequence[int], among_others: bool = False) -> str:
    """The order of an array that says nothing about itself."""
    if len(shape) > max(_TRIED):
        raise InputError(f"{name} has shape {tuple(shape)}; save it with at most five axes.")
    channels_last = shape[-1] <= MOST_TRAILING_CHANNELS
    if len(shape) == 2:
        return "yx"
    if len(shape) == 3:
        if shape[-1] in (3, 4) or (among_others and channels_last):
            return "yxc"
        return "cyx" if among_others and shape[0] <= MOST_TRAILING_CHANNELS else "tyx"
    axes = "n" * (len(shape) - 4) + ("tyxc" if channels_last else "tcyx")
    if (channels := shape[axes.index("c")]) > MOST_CHANNELS:
        choices = possible_axes(shape)
        raise AmbiguousInputError(
            f"{name} has shape {tuple(shape)}, where {channels} would be very many channels; set "
            f"axes to one of {listed(choices)} (n clips, t time, c channels, y rows, x columns).",
            "axes",
            choices,
        )
    return axes


def role_of(dimension: str, attributes: Mapping[str, Any]) -> str:
    """The letter for a named dimension, from its coordinate's CF attributes or its name, or ?."""
    units = str(attributes.get("units", "")).lower()
    standard = str(attributes.get("standard_name", ""))
    if role := {"T": "t", "Y": "y", "X": "x", "Z": "c"}.get(str(attributes.get("axis")).upper()):
        return role
    if " since " in units:
        return "t"
    if re.fullmatch(r"degrees?_?n(orth)?", units) or standard == "projection_y_coordinate":
        return "y"
    if re.fullmatch(r"degrees?_?e(ast)?", units) or standard == "projection_x_coordinate":
        return "x"
    name = dimension.lower()
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, name)), "?")


def labelled_axes(dimensions: Sequence[str], roles: str, shape: Sequence[int]) -> str | None:
    """Complete the known `roles` by position. None if frames have no two axes to lie on.

    n and c may occur several times; those axes are flattened together.
    """
    letters = list(roles)
    names = [name.lower() for name in dimensions]
    if "y" not in letters and "height" in names and "width" in names:
        letters[names.index("height")] = "y"
    for role in "xy":
        if role not in letters:
            free = [axis for axis, letter in enumerate(letters) if letter == "?"]
            if not free:
                return None
            # A short last axis, with enough others left, holds channels.
            if role == "x" and len(free) > 2 and shape[free[-1]] <= MOST_TRAILING_CHANNELS:
                letters[free.pop()] = "c"
            letters[free[-1]] = role
    if letters.count("y") > 1 or letters.count("x") > 1:
        return None
    if "t" not in letters and "?" in letters:
        letters[letters.index("?")] = "t"
    # Of a forecast's start times and lead times, each start is a clip.
    clocks = [axis for axis, letter in enumerate(letters) if letter == "t"]
    for axis in sorted(clocks, key=lambda axis: (shape[axis] > 1, axis))[:-1]:
        letters[axis] = "n"
    return "".join(letters).replace("?", "c")


def extent(axes: str, shape: Sequence[int], role: str) -> int:
    """The number of entries along all the axes that have this role."""
    return prod(size for letter, size in zip(axes, shape, strict=True) if letter == role)
