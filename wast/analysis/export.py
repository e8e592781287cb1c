"""Write the numbers of any analysis as NPZ, NetCDF or CSV."""

import csv
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from itertools import count, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wast.analysis.comparison import Comparison
from wast.clip import Clip
from wast.errors import InputError

NUMBER_FORMATS = (".npz", ".nc", ".csv")
_SPREADSHEET_ROWS = 1_048_575  # Excel and LibreOffice silently drop those that follow.

Entries = dict[tuple[str, ...], Clip | np.ndarray]


def write_numbers(numbers: Any, path: str | Path) -> Path:
    """Write what an analysis returned, or any nested dict of arrays, clips, numbers and text.

    The suffix picks the format. In NPZ and NetCDF each array is named by its keys, joined with
    dots. In CSV the keys and indices are columns.
    """
    path = Path(path)
    writers = {".npz": _write_npz, ".nc": _write_netcdf, ".csv": _write_csv}
    if path.suffix.lower() not in writers:
        raise InputError(f"Numbers cannot be saved as {path.name!r}; use .npz, .nc or .csv.")
    entries = dict(_flatten(numbers, ()))
    if not entries:
        raise InputError("There are no numbers to save; scores need true frames after the past.")
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, f"partial{path.suffix}")
            writers[path.suffix.lower()](entries, partial)
            partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); choose another.") from error
    return path


def _flatten(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Comparison):
        value = value.clips()
    elif is_dataclass(value) and not isinstance(value, Clip):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, list) and any(map(is_dataclass, value)):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _flatten(part, (*keys, str(key)))
    elif value is not None:
        entry = value if isinstance(value, Clip) else np.asarray(value)
        if _array(entry).dtype == object:
            raise InputError(f"{'.'.join(keys)!r} is neither numbers nor text; leave it out.")
        yield keys or ("values",), entry


def _array(entry: Clip | np.ndarray) -> np.ndarray:
    return entry.frames if isinstance(entry, Clip) else entry


def _named(entries: Entries) -> dict[str, Clip | np.ndarray]:
    """Names that are legal in NetCDF and in an archive, and that stay distinct."""
    named: dict[str, Clip | np.ndarray] = {}
    for keys, entry in entries.items():
        name = re.sub(r"^\W|[^\w.+-]", "_", ".".join(keys))[:60] or "_"
        named[next(free for free in _numbered(name) if free not in named)] = entry
    return named


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _write_npz(entries: Entries, path: Path) -> None:
    # np.savez takes the names as keywords, so an array could not be called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, entry in _named(entries).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _array(entry), allow_pickle=False)


def _write_netcdf(entries: Entries, path: Path) -> None:
    import xarray as xr

    named = _named(entries)
    axes: dict[str, xr.Variable] = {}
    variables = {}
    for name, entry in named.items():
        if isinstance(entry, Clip):
            array = entry.to_xarray().reset_coords(drop=True)
        else:
            array = xr.DataArray(entry, dims=_axis_names(entry.ndim))
        # Past and forecast both have a "time", but not the same one.
        renamed = {}
        for dim in array.dims:
            axis = array[dim].variable.to_base_variable()
            renamed[dim] = next(
                free
                for free in _numbered(str(dim))
                if free not in named and axes.setdefault(free, axis).equals(axis)
            )
        variables[name] = array.rename({old: new for old, new in renamed.items() if old != new})
    xr.Dataset(variables).to_netcdf(path, engine="h5netcdf")


def _axis_names(axes: int) -> list[str]:
    if axes == 4:
        return ["time", "channel", "y", "x"]
    return [f"axis{axis}" for axis in range(axes)]


def _write_csv(entries: Entries, path: Path) -> None:
    # Arrays of one shape under the same keys share their rows, and the last key names the column.
    tables: dict[tuple[tuple[str, ...], tuple[int, ...]], dict[str, np.ndarray]] = {}
    for keys, entry in entries.items():
        array = _array(entry)
        tables.setdefault((keys[:-1], array.shape), {})[keys[-1]] = array
    if (rows := sum(math.prod(shape) for _, shape in tables)) > _SPREADSHEET_ROWS:
        raise InputError(f"{rows:,} rows are more than a spreadsheet holds; use .npz or .nc.")
    labels = list(islice(_numbered("key"), max(len(keys) for keys, _ in tables)))
    axes = list(dict.fromkeys(name for _, shape in tables for name in _axis_names(len(shape))))
    columns = list(dict.fromkeys(name for table in tables.values() for name in table))
    # Without the byte-order mark, Excel takes the file for a legacy code page.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow([*labels, *axes, *map(_as_text, columns)])
        for (keys, shape), table in tables.items():
            names = [*map(_as_text, keys), *[""] * (len(labels) - len(keys))]
            indices = dict(zip(_axis_names(len(shape)), np.indices(shape), strict=True))
            cells = [
                _cells(source[name]) if name in source else repeat("")
                for source, header in ((indices, axes), (table, columns))
                for name in header
            ]
            writer.writerows(zip(*map(repeat, names), *cells, strict=False))


def _cells(array: np.ndarray) -> list[str]:
    if array.dtype.kind in "US":
        return [_as_text(cell) for cell in array.astype(str).flat]
    return np.where(array != array, "", array.astype(str)).ravel().tolist()


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, also one that splits at semicolons."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)
