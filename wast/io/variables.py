"""Which of a file's arrays holds the frames."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from natsort import natsorted

from wast.errors import InputError
from wast.io import conventions
from wast.io.axes import MOST_TRAILING_CHANNELS, AmbiguousInputError, listed, role_of
from wast.io.files import quote
from wast.io.stored import Stored, stacked

Arrays = Mapping[str, Stored]

_POINTERS = ("bounds", "climatology", "coordinates", "grid_mapping", "ancillary_variables")
_NOT_DATA = r"(x|nav_|grid_)?(lat(itude)?|lon(g|gitude)?)s?|.*_(bnds|bounds|vertices)"


class UnknownVariableError(AmbiguousInputError):
    """The variable that was asked for is not in this file, though it may be in one beside it."""


def beside(arrays: Arrays, array: Stored, name: str) -> Stored | None:
    """The array called `name` under `array`, in its group, or in a group above."""
    groups = array.name.split("/")
    for depth in range(len(groups), -1, -1):
        found = arrays.get("/".join([*groups[:depth], name]))
        if found and not found.refusal:
            return found
    return None


def along(arrays: Arrays, array: Stored, axis: int) -> Stored | None:
    """The coordinate variable of one axis."""
    found = beside(arrays, array, array.dimensions[axis]) if array.dimensions else None
    return found if found and found.shape == (array.shape[axis],) else None


def roles(arrays: Arrays, array: Stored) -> str:
    """What the labels say of each axis: one of n, t, c, y, x and ?."""
    if not array.dimensions:
        return "?" * len(array.shape)
    letters = ""
    for axis, dimension in enumerate(array.dimensions):
        found = along(arrays, array, axis)
        dated = found is not None and found.dtype.kind == "M"
        letters += "t" if dated else role_of(dimension, found.attributes if found else {})
    return letters


def with_stacks(arrays: Arrays) -> dict[str, Stored]:
    """Join frames that were saved as an array each, such as `frame_1`, `frame_2` and so on."""
    families = defaultdict(list)
    for name, array in arrays.items():
        flat = len(array.shape) == 2 or (
            len(array.shape) == 3 and array.shape[-1] <= MOST_TRAILING_CHANNELS
        )
        if flat and array.numeric and not array.dimensions and min(array.shape[:2]) > 1:
            families[re.sub(r"\d+", "*", name), array.shape].append(name)
    joined = dict(arrays)
    for (pattern, _), names in families.items():
        if len(names) > 2:
            joined[pattern] = stacked(pattern, [joined.pop(name) for name in natsorted(names)])
    return joined


def candidates(arrays: Arrays) -> list[str]:
    """The arrays most like frames: sequences if there are any, or else single fields."""
    pointed_at = {
        word
        for array in arrays.values()
        for key in _POINTERS
        for word in str(array.attributes.get(key, "")).split()
    }
    ranks = {}
    for name, array in arrays.items():
        leaf, known = name.rpartition("/")[2], roles(arrays, array)
        spatial = [size for size, role in zip(array.shape, known, strict=True) if role in "yx?"]
        if not array.numeric or len(spatial) < 2 or 0 in array.shape:
            continue
        helper = leaf in pointed_at or bool(re.fullmatch(_NOT_DATA, leaf.lower()))
        gridded = sum(size > 1 for size in spatial) > 1
        ranks[name] = (not helper, gridded, len(array.shape) > 2, "t" in known)
    best = max(ranks.values(), default=None)
    return [name for name, rank in ranks.items() if rank == best]


def choose(file_name: str, arrays: Arrays, variable: str | None) -> tuple[list[Stored], Arrays]:
    """The arrays that `variable` asks for, and all arrays with any chosen level applied."""
    file, choices = quote(file_name), candidates(arrays)
    if variable is None or list(arrays) == [""]:
        if len(choices) > 1:
            raise AmbiguousInputError(
                f"{file} holds several variables; set variable to one of "
                f"{listed([quote(name) for name in choices])}.",
                "variable",
                choices,
            )
        refused = any(array.refusal for array in arrays.values())
        if not choices or (refused and len(arrays[choices[0]].shape) < 3):
            raise _no_frames(file, arrays)
        return [arrays[choices[0]]], arrays
    names, selections = variable, ""
    if variable not in arrays and (match := re.fullmatch(r"(.*)\[(.*)\]\s*", variable)):
        names, selections = match.groups()
    wanted = [names] if names in arrays else [name.strip() for name in names.split(",")]
    chosen = [_named(file, arrays, name, choices) for name in dict.fromkeys(wanted)]
    if len({(array.shape, array.dimensions) for array in chosen}) > 1:
        raise InputError(f"The variables {quote(names)} of {file} differ in shape; choose one.")
    for selection in filter(None, selections.split(",")):
        chosen, arrays = _select(arrays, chosen, selection)
    return chosen, arrays


def entries(arrays: Arrays, array: Stored, axis: int) -> list[str]:
    """A label for each entry of an axis: its coordinate, or else its number."""
    found = along(arrays, array, axis)
    values = conventions.coordinate(found).values if found else np.arange(array.shape[axis])
    return [f"{value:g}" if values.dtype.kind == "f" else str(value) for value in values]


def _named(file: str, arrays: Arrays, name: str, choices: list[str]) -> Stored:
    path = name.strip("/")
    near = [one for one in choices if path.lower() in (one.lower(), *re.split("[/.]", one.lower()))]
    array = arrays.get(path) or (arrays[near[0]] if len(near) == 1 else None)
    if array and array.refusal:
        raise InputError(f"{file} {array.refusal}.")
    if array and array.numeric and len(array.shape) > 1 and 0 not in array.shape:
        return array
    if not choices:
        raise _no_frames(file, arrays)
    raise UnknownVariableError(
        f"{file} has no frames called {quote(name)}; set variable to one of "
        f"{listed([quote(one) for one in choices])}.",
        "variable",
        choices,
    )


def _select(arrays: Arrays, chosen: list[Stored], selection: str) -> tuple[list[Stored], Arrays]:
    dimension, _, value = (part.strip() for part in selection.partition("="))
    first = chosen[0]
    if not first.dimensions or dimension not in first.dimensions:
        known = listed([quote(one) for one in first.dimensions or ()]) or "none with a name"
        raise InputError(f"{quote(first.name)} has no axis {quote(dimension)}; it has {known}.")
    axis = first.dimensions.index(dimension)
    labels = entries(arrays, first, axis)
    if value not in labels and re.fullmatch(r"-?\d+\.?\d*", value):
        value = f"{float(value):g}"
    if value not in labels:
        raise AmbiguousInputError(
            f"{quote(first.name)} has no {quote(dimension)} of {quote(value)}; "
            f"choose from {listed([quote(label) for label in labels])}.",
            "variable",
            [f"{first.name}[{dimension}={label}]" for label in labels],
        )
    position = labels.index(value)
    if found := along(arrays, first, axis):
        arrays = {**arrays, found.name: found.at(0, position)}
    return [array.at(axis, position) for array in chosen], arrays


def _no_frames(file: str, arrays: Arrays) -> InputError:
    if refusal := next((array.refusal for array in arrays.values() if array.refusal), None):
        return InputError(f"{file} {refusal}.")
    if any(array.dtype.kind == "c" for array in arrays.values()):
        return InputError(f"{file} holds complex numbers; save their magnitude or real part.")
    held = [
        f"{quote(name) if name else 'an array'} of {array.dtype.name} with shape {array.shape}"
        for name, array in arrays.items()
    ]
    return InputError(
        f"{file} holds no frames, only {listed(held, 4) or 'an empty structure'}; frames are "
        "numbers on a grid, such as an array of time × height × width."
    )
