"""The CF conventions: packed and missing values, coordinates and times."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from wast.clip import Coordinate
from wast.io.stored import Stored
from wast.timeline import add_months

_FILLS = ("_FillValue", "missing_value", "fill_value", "nodata")
_PACKING = (*_FILLS, "scale_factor", "add_offset", "valid_range", "valid_min", "valid_max")
_DESCRIPTIONS = ("units", "long_name", "standard_name", "axis", "positive", "cell_methods")
_UNWRITTEN = 9.969209968386869e36  # What NetCDF leaves where no float was written.
_MICROSECONDS = {
    r"nano.*|ns": 1e-3,
    r"micro.*|us": 1,
    r"milli.*|ms|msecs?": 1e3,
    r"s|sec.*": 1e6,
    r"min.*": 60e6,
    r"h|hrs?|hours?": 3600e6,
    r"d|days?": 86400e6,
    r"weeks?": 7 * 86400e6,
}


def is_picture(array: Stored) -> bool:
    """uint8 is a picture, unless the file gives it units, packing or a missing value."""
    return array.dtype == np.uint8 and not any(
        key in array.attributes for key in (*_FILLS, "scale_factor", "add_offset", "units")
    )


def with_unwritten(array: Stored) -> Stored:
    """Mark as missing the value that NetCDF leaves in integers that were never written."""
    unwritten = {"int16": -32767, "int32": -2147483647}.get(array.dtype.name)
    # Packing often uses the whole range, so there the same number is a real value.
    if unwritten is None or {"_FillValue", "scale_factor"} & set(array.attributes):
        return array
    return replace(array, attributes={"nodata": unwritten, **array.attributes})


def description(array: Stored) -> dict[str, Any]:
    """The attributes that stay true of unpacked, scaled and forecast values."""
    return {key: str(array.attributes[key]) for key in _DESCRIPTIONS if key in array.attributes}


def unpack(values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """Stored numbers as values in their units, with NaN where they are missing."""
    given = {key: _numbers(attributes[key]) for key in _PACKING if key in attributes}
    given = {key: numbers for key, numbers in given.items() if numbers.size}
    missing = values == _UNWRITTEN if values.dtype.kind == "f" and values.itemsize > 2 else False
    with np.errstate(over="ignore", invalid="ignore"):
        for fill in (fill for key in _FILLS for fill in given.get(key, ())):
            # A fill of 1e20 is often written as a double beside float32 data.
            missing |= values == (values.dtype.type(fill) if values.dtype.kind == "f" else fill)
    if str(attributes.get("_Unsigned")).lower() == "true" and values.dtype.kind == "i":
        unsigned = values.dtype.str.replace("i", "u")
        values = values.view(unsigned)
        given |= {key: given[key].astype(unsigned) for key in given if key.startswith("valid")}
    scale, offset = given.get("scale_factor", [1])[0], given.get("add_offset", [0])[0]
    unpacked = values if (scale, offset) == (1, 0) else values * np.float64(scale) + offset
    for keys, end, beyond in (("valid_min", 0, np.less), ("valid_max", -1, np.greater)):
        if (bounds := given.get(keys, given.get("valid_range"))) is not None:
            # CF states the range in stored numbers, but NCEP and others state it in units.
            in_units = bounds.dtype.kind == "f" and values.dtype.kind != "f"
            if in_units or values.dtype.kind != "f" or "actual_range" not in attributes:
                missing |= beyond(unpacked if in_units else values, bounds[end])
    if np.any(missing):
        return np.where(missing, np.nan, unpacked)
    return unpacked


def _numbers(attribute: Any) -> np.ndarray:
    try:
        numbers = np.atleast_1d(attribute)
        return numbers if numbers.dtype.kind in "iuf" else numbers.astype(np.float64)
    except (TypeError, ValueError):
        return np.empty(0)


def coordinate(array: Stored) -> Coordinate:
    """Load a coordinate variable."""
    values = array.whole()
    if array.numeric:
        # Coordinates have no gaps, and longitudes often break the range that they state.
        packing = {k: v for k, v in array.attributes.items() if k in ("scale_factor", "add_offset")}
        values = unpack(values, packing).astype(values.dtype.name if not packing else float)
    elif values.dtype.kind in "SO":
        texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.flat]
        values = np.array(texts, dtype=str).reshape(values.shape)
    attributes = description(array)
    units = attributes.pop("units", None)
    return Coordinate(array.name.rpartition("/")[2], values, units, attributes)


def decode_times(array: Stored) -> tuple[np.ndarray | None, str | None]:
    """A time variable as dates if it can be, or else as numbers with their units."""
    found = coordinate(array)
    values, units = np.atleast_1d(found.values), found.units
    if array.dtype.kind == "O" and hasattr(array.whole().flat[0], "calendar"):
        return np.atleast_1d(array.whole()), None
    if values.dtype.kind in "Mm":
        return (None if np.isnat(values).any() else values), None
    try:
        if values.dtype.kind == "U":
            texts = ["".join(row) for row in values] if values.ndim == 2 else values
            stamps = [text.replace("_", "T").removesuffix("Z") for text in texts]
            return np.array(stamps, "datetime64[s]"), None
        if not array.numeric or not np.isfinite(values).all():
            return None, None
        if units and " since " in units:
            return _dates(values, units, str(array.attributes.get("calendar", "standard"))), None
    except (ValueError, OverflowError, TypeError):
        if not array.numeric:
            return None, None
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64), units


def duration(values: np.ndarray, unit: str) -> np.ndarray:
    """Numbers of hours, seconds and so on as `timedelta64`."""
    for names, microseconds in _MICROSECONDS.items():
        if re.fullmatch(names, unit.strip().lower()):
            exact = values.astype(np.float64) * microseconds
            # A float holds a twenty-fourth of a day only nearly.
            slack = microseconds * np.spacing(np.abs(values).max()) * (values.dtype.kind == "f")
            for grain in (3600e6, 60e6, 1e6, 1e3, 1):
                rounded = np.round(exact / grain) * grain
                if grain == 1 or np.abs(rounded - exact).max() <= max(slack, microseconds * 1e-6):
                    return rounded.astype("timedelta64[us]")
    raise ValueError(f"{unit} is not a unit of time")


def _dates(values: np.ndarray, units: str, calendar: str) -> np.ndarray:
    import cftime

    unit, _, epoch = units.partition(" since ")
    origin = cftime.num2date(0, f"days since {epoch}", calendar.lower())
    if months := {"month": 1, "year": 12}.get(unit.strip().lower().removesuffix("s")):
        # Whatever UDUNITS says, whoever writes "months since" means calendar months.
        whole, parts = np.divmod(np.round(values.astype(np.float64) * months, 3), 1)
        starts = [add_months(origin, int(count)) for count in whole]
        dates = [
            start + timedelta(days=part * start.daysinmonth)
            for start, part in zip(starts, parts, strict=True)
        ]
        first, since = dates[0], np.array([date - dates[0] for date in dates], "timedelta64[us]")
    else:
        since = duration(values, unit)
        first, since = origin + since[0].item(), since - since[0]
    if first.calendar not in ("standard", "proleptic_gregorian") or not 1582 < first.year < 9000:
        return first + since.astype(object)
    times = np.datetime64(datetime.fromisoformat(first.isoformat()), "us") + since
    return seconds if ((seconds := times.astype("datetime64[s]")) == times).all() else times
