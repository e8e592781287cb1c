"""GRIB, through ecCodes (the `grib` extra). Each message is one field, found again by offset."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wast import limits
from wast.errors import InputError
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, Stored

_ECCODES = threading.Lock()  # Not every build of it is thread-safe.
_MISSING = 3e38
_AXES = ("number", "time", "level")
_GRID_KEYS = ("cfVarName", "shortName", "paramId", "typeOfLevel", "Nx", "Ny")


class Message(NamedTuple):
    number: int
    time: datetime
    level: float
    offset: int
    size: int


def open_grib(file: File, request: Request) -> Reader:
    try:
        import eccodes
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{quote(file.name)} is GRIB, which needs another package: pip install eccodes."
        ) from error
    fields: dict[tuple, list[Message]] = defaultdict(list)
    with file.as_path() as path, path.open("rb") as stream, _ECCODES:
        while (handle := eccodes.codes_grib_new_from_file(stream)) is not None:
            try:
                fields[tuple(_get(handle, key) for key in _GRID_KEYS)].append(_listed(handle))
            finally:
                eccodes.codes_release(handle)
    arrays: list[Stored] = []
    names = [_name(*key[:3]) for key in fields]
    for name, (key, messages) in zip(names, fields.items(), strict=True):
        name = name if names.count(name) == 1 else f"{name}_{key[3]}"
        arrays += _field(file, name, messages, key[5], key[4])
    return ArrayReader(file.name, arrays, request)


def _name(cf_name: str | None, short_name: str | None, parameter: int) -> str:
    known = [name for name in (cf_name, short_name) if name not in (None, "unknown", "~")]
    return str(known[0]) if known else f"parameter{parameter}"


def _get(handle: Any, key: str) -> Any:
    import eccodes

    absent = not eccodes.codes_is_defined(handle, key) or eccodes.codes_is_missing(handle, key)
    return None if absent else eccodes.codes_get(handle, key)


def _listed(handle: Any) -> Message:
    get = partial(_get, handle)
    time = datetime.strptime(f"{get('validityDate'):08d}{get('validityTime'):04d}", "%Y%m%d%H%M")
    return Message(
        get("number") or 0, time, get("level") or 0, int(get("offset")), get("totalLength")
    )


@contextmanager
def _message(file: File, offset: int, size: int) -> Iterator[Any]:
    import eccodes

    with file.open() as stream:
        stream.seek(offset)
        encoded = stream.read(size)
    with _ECCODES:
        handle = eccodes.codes_new_from_message(encoded)
        try:
            sizes = (_get(handle, key) or 0 for key in ("numberOfDataPoints", "numberOfValues"))
            limits.check_frame(quote(file.name), 1, 1, max(sizes))
            yield handle
        finally:
            eccodes.codes_release(handle)


def _field(
    file: File, name: str, messages: list[Message], height: int | None, width: int | None
) -> list[Stored]:
    """One variable and its coordinates, filed under its name since each has its own."""
    import eccodes

    if not height or not width:
        reason = "is on a reduced or spectral grid; regrid it, as with cdo setgridtype,regular"
        return [Stored.refused(name, reason)]
    positions = {axis: sorted({getattr(one, axis) for one in messages}) for axis in _AXES}
    places = [{value: at for at, value in enumerate(positions[axis])} for axis in _AXES]
    shape = tuple(len(place) for place in places)
    limits.check_count(
        quote(file.name), shape[0] * shape[1] * shape[2], "fields", limits.current().frames
    )
    table = np.zeros((*shape, 2), np.int64)
    for message in messages:
        at = tuple(place[value] for place, value in zip(places, message, strict=False))
        if table[at].any():
            reason = f"has several fields for {message.time}; keep one forecast run, with grib_copy"
            return [Stored.refused(name, reason)]
        table[at] = message.offset, message.size
    with _message(file, messages[0].offset, messages[0].size) as handle:
        attributes = {"units": _get(handle, "units"), "long_name": _get(handle, "name")}
        latitudes, longitudes = (
            _on_grid(handle, eccodes.codes_get_array(handle, key), height, width)
            for key in ("latitudes", "longitudes")
        )
    regular = not np.ptp(latitudes, axis=1).any() and not np.ptp(longitudes, axis=0).any()
    grid = ("latitude", "longitude") if regular else ("y", "x")
    coordinates = [
        ("number", np.array(positions["number"]), ("number",), {}),
        ("time", np.array(positions["time"], "datetime64[s]"), ("time",), {}),
        ("level", np.array(positions["level"]), ("level",), {}),
        (
            "latitude",
            latitudes[:, 0] if regular else latitudes,
            grid[:1] if regular else grid,
            {"units": "degrees_north"},
        ),
        (
            "longitude",
            longitudes[0] if regular else longitudes,
            grid[1:] if regular else grid,
            {"units": "degrees_east"},
        ),
    ]
    # Axes of one entry are left out, except time.
    kept = [at for at, axis in enumerate(_AXES) if axis == "time" or shape[at] > 1]
    table = table.reshape(*(shape[at] for at in kept), 2)
    field = Stored(
        name,
        (*table.shape[:-1], height, width),
        np.dtype("f4"),
        partial(_load, file, table, height, width),
        (*(_AXES[at] for at in kept), *grid),
        {**attributes, "coordinates": "latitude longitude"},
    )
    return [field] + [
        Stored.of(f"{name}/{axis}", values, dimensions=dimensions, attributes=described)
        for axis, values, dimensions, described in coordinates
    ]


def _on_grid(handle: Any, values: np.ndarray, height: int, width: int) -> np.ndarray:
    if _get(handle, "jPointsAreConsecutive"):
        return values.reshape(width, height).T
    return values.reshape(height, width)


def _load(file: File, table: np.ndarray, height: int, width: int, index: Index) -> np.ndarray:
    import eccodes

    wanted = table[index[:-2]]
    fields = np.full((*wanted.shape[:-1], height, width), np.nan, np.float32)
    for at in np.ndindex(wanted.shape[:-1]):
        offset, size = wanted[at].tolist()
        if size:
            with _message(file, offset, size) as handle:
                # The default of 9999 is a real height or pressure.
                eccodes.codes_set(handle, "missingValue", _MISSING)
                values = _on_grid(handle, eccodes.codes_get_values(handle), height, width)
                fields[at] = np.where(values == _MISSING, np.nan, values)
                if _get(handle, "alternativeRowScanning"):
                    fields[at][1::2] = fields[at][1::2, ::-1]
    return fields[..., index[-2], index[-1]]
