"""Read WeatherBench's yearly NetCDF files as one series, a few frames at a time."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from wast.data.benchmarks.splits import runs
from wast.errors import InputError

FOLDERS = {
    "t2m": "2m_temperature",
    "r": "relative_humidity",
    "tcc": "total_cloud_cover",
    "u10": "10m_u_component_of_wind",
    "v10": "10m_v_component_of_wind",
    "t": "temperature",
    "u": "u_component_of_wind",
    "v": "v_component_of_wind",
}
SOURCE = "https://dataserv.ub.tum.de/s/m1524895"


@dataclass(frozen=True, eq=False)
class Series:
    """One variable at some pressure levels, through all its files."""

    variable: str
    levels: tuple[int, ...]
    paths: list[Path]
    times: np.ndarray
    """Ascending."""
    files: np.ndarray
    rows: np.ndarray
    """For each time, the file that holds it and the position there."""
    latitudes: np.ndarray

    def read(self, times: np.ndarray) -> np.ndarray:
        """Some of this series' `times`, ascending, as `[time, level, latitude, longitude]`."""
        found = self.times.searchsorted(times)
        files, rows = self.files[found], self.rows[found]
        parts = []
        for run in runs(np.diff(files) != 0):
            path = self.paths[files[run.start]]
            field = _field(path, self.variable, self.levels, os.getpid())
            parts.append(field[_as_slice(rows[run.start : run.stop])].values)
        frames = np.concatenate(parts, dtype=np.float32)
        return frames if frames.ndim == 4 else frames[:, None]


def _as_slice(rows: np.ndarray) -> slice | np.ndarray:
    """One read of a range is several times faster than one read a row."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


@lru_cache(maxsize=256)
def _field(path: Path, variable: str, levels: tuple[int, ...], process: int) -> Any:
    """A lazy `[time, (level,) lat, lon]` variable. A forked `process` must open its own."""
    return _open(path, variable, levels).variable


def _open(path: Path, variable: str, levels: tuple[int, ...]) -> Any:
    import xarray as xr

    try:
        field = xr.open_dataset(path, engine="netcdf4", cache=False)[variable]
        # A file cut down to one level often keeps it as a scalar, or not at all.
        if "level" in field.dims:
            field = field.sel(level=list(levels))
        elif len(levels) > 1 or ("level" in field.coords and [field.level.item()] != [*levels]):
            raise KeyError("level")
        return field.transpose("time", ..., "lat", "lon")
    except OSError as error:
        raise InputError(f"{path} is not a whole NetCDF file; fetch it again.") from error
    except (KeyError, ValueError) as error:
        at = f" at {', '.join(map(str, levels))} hPa" if levels else ""
        raise InputError(
            f"{path} does not hold {variable} over time, lat and lon{at}; fetch it from {SOURCE}."
        ) from error


def open_series(folder: Path, variable: str, levels: Sequence[int], grid: Sequence[int]) -> Series:
    """Index the files of `variable` under the folder of one resolution."""
    name = FOLDERS[variable]
    paths = sorted((folder / name).glob(f"{name}*.nc"))
    if not paths:
        raise InputError(
            f"WeatherBench's {name} is missing; get it from {SOURCE} and put its yearly .nc files "
            f"in {folder / name}."
        )
    fields = [_open(path, variable, tuple(levels)) for path in paths]
    for path, field in zip(paths, fields, strict=True):
        if field.shape[-2:] != tuple(grid):
            raise InputError(
                f"{path} has a {field.shape[-2]}×{field.shape[-1]} grid, not {grid[0]}×{grid[1]}; "
                "name the data set of its resolution, or move it away."
            )
    times, first = np.unique(np.concatenate([f.time.values for f in fields]), return_index=True)
    files = np.repeat(np.arange(len(paths)), [len(field) for field in fields])[first]
    rows = np.concatenate([np.arange(len(field)) for field in fields])[first]
    return Series(variable, tuple(levels), paths, times, files, rows, fields[0].lat.values)
