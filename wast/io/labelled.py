"""Clips to and from xarray, and through it to NetCDF."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from wast.clip import Clip, Coordinate
from wast.io.arrays import ArrayReader
from wast.io.reader import Request
from wast.io.source import Source
from wast.io.stored import Index, Stored


def from_xarray(
    data: xarray.DataArray | xarray.Dataset, variable: str | None, axes: str | None
) -> Clip:
    if isinstance(data, xarray.DataArray):
        name = "frames" if data.name is None else str(data.name)
        data, variable = data.to_dataset(name=name), variable or name
    arrays = []
    for key, one in data.variables.items():
        attributes = dict(one.attrs)
        if key in data.data_vars:
            attributes["coordinates"] = " ".join(map(str, data[key].coords))
            attributes.setdefault("grid_mapping", one.encoding.get("grid_mapping"))
            if "scale_factor" in one.encoding:  # The range is of the numbers before unpacking.
                attributes = {k: v for k, v in attributes.items() if not k.startswith("valid_")}
        dimensions = tuple(map(str, one.dims))
        dtype = one.dtype if isinstance(one.dtype, np.dtype) else np.dtype(object)
        load = partial(_load, one)
        arrays.append(Stored(str(key), one.shape, dtype, load, dimensions, attributes))
    name = Path(data.encoding.get("source", "xarray data")).name
    return Source(ArrayReader(name, arrays, Request(variable, axes))).read()


def _load(variable: xarray.Variable, index: Index) -> np.ndarray:
    return variable[index].values


def to_xarray(clip: Clip) -> xarray.DataArray:
    _, channels, height, width = clip.frames.shape
    time = _legal(clip.time_name)
    y, x = _legal(clip.y.name if clip.y else "y"), _legal(clip.x.name if clip.x else "x")
    levels = clip.levels if clip.levels and len(clip.levels.values) == channels else None
    if not levels and clip.channels and len(clip.channels) == channels:
        levels = Coordinate("channel", np.array(clip.channels))
    channel = _legal(levels.name if levels else "channel")
    coordinates: dict[str, Any] = {}
    if clip.times is not None:
        counted = clip.time_units and clip.times.dtype.kind in "iuf"
        coordinates[time] = (time, clip.times, {"units": clip.time_units} if counted else {})
    attributes = dict(clip.attributes.get(clip.variable or "", {}))
    attributes |= {"units": clip.units} if clip.units else {}
    for name, one, size in ((channel, levels, channels), (y, clip.y, height), (x, clip.x, width)):
        if one and len(one.values) == size:
            coordinates[name] = (name, one.values, _described(one))
    for one in clip.auxiliary:
        if one.values.shape in ((), (height, width)):
            dimensions = (y, x) if one.values.ndim else ()
            coordinates.setdefault(_legal(one.name), (dimensions, one.values, _described(one)))
            if "grid_mapping_name" in one.attributes:
                attributes["grid_mapping"] = _legal(one.name)
    name = _legal(clip.variable or "frames")
    array = xarray.DataArray(
        clip.frames,
        coordinates,
        dims=(time, channel, y, x),
        name=f"{name}_frames" if name in (time, channel, y, x, *coordinates) else name,
        attrs=attributes,
    )
    return array.squeeze(channel) if channels == 1 else array


def write_netcdf(clip: Clip, values: np.ndarray, path: Path) -> None:
    """Write `values`, which are the clip's frames as stored, with each variable on its own."""
    names = list(clip.attributes) if len(clip.attributes) > 1 else [clip.variable or "frames"]
    if values.shape[1] % len(names):
        names = ["frames"]
    arrays = []
    for name, part in zip(names, np.split(values, len(names), axis=1), strict=True):
        channels = clip.channels if len(names) == 1 else None
        array = to_xarray(replace(clip, frames=part, variable=name, channels=channels))
        arrays.append(array.astype(part.dtype, keep_attrs=True))
    dataset = xarray.Dataset(
        {array.name: array for array in arrays}, attrs={"Conventions": "CF-1.8"}
    )
    encoding: dict[Any, Any] = {name: {"_FillValue": None} for name in dataset.coords}
    encoding |= {name: {"zlib": True, "complevel": 1} for name in dataset.data_vars}
    dataset.to_netcdf(path, engine="h5netcdf", encoding=encoding)


def _described(coordinate: Coordinate) -> dict[str, Any]:
    units = {"units": coordinate.units} if coordinate.units else {}
    return {key: value for key, value in coordinate.attributes.items() if key} | units


def _legal(name: str) -> str:
    """A name that NetCDF allows: no groups, and nothing odd in it."""
    return re.sub(r"[^\w.+@-]+", "_", name.rpartition("/")[2]).strip("_.+@-") or "frames"
