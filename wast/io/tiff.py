"""TIFF stacks and hyperstacks, at their full bit depth."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import tifffile

from wast import limits
from wast.io.arrays import ArrayReader
from wast.io.axes import MOST_TRAILING_CHANNELS
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, RawBytes, Stored, stacked

_DIMENSIONS = {"T": "time", "Z": "z", "C": "channel", "S": "colour", "Y": "y", "X": "x"}
_GDAL_NODATA = 42113

# tifffile logs each flaw that it meets, and Python prints a log that has no handler.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(file: File, request: Request) -> Reader:
    with _opened(file) as tiff:
        series = [one for one in tiff.series if one.keyframe.subfiletype & 1 == 0] or tiff.series
        arrays = [_stored(file, tiff, one, request) for one in series]
        interval = (tiff.imagej_metadata or {}).get("finterval")
        _check_complete(tiff)
    if len(arrays) == 1:
        arrays = [replace(arrays[0], name="")]
    elif (
        len({array.shape for array in arrays}) == 1 and series[0].shape == series[0].keyframe.shape
    ):
        # Pages appended one at a time are a series each.
        labels = ("time", *(_DIMENSIONS[letter] for letter in series[0].keyframe.axes))
        arrays = [replace(stacked("", arrays), dimensions=labels[: len(arrays[0].shape) + 1])]
    else:
        arrays = [replace(one, name=f"series{at}") for at, one in enumerate(arrays, 1)]
    reader = ArrayReader(file.name, arrays, request)
    if isinstance(interval, int | float) and interval > 0:
        reader.meaning = replace(reader.meaning, fps=1 / interval)
    return reader


@contextmanager
def _opened(file: File) -> Iterator[tifffile.TiffFile]:
    # Microscopes' metadata can name further files, which must not be opened.
    alone: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
    with file.open_seekable() as stream, tifffile.TiffFile(stream, name="", **alone) as tiff:
        yield tiff


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """tifffile only logs a missing end, and gives the pages before it."""
    handle, layout = tiff.filehandle, tiff.tiff
    handle.seek(tiff.pages.next_page_offset or 0)
    following = int.from_bytes(
        handle.read(layout.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    last = tiff.pages[-1]
    end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)), default=0)
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    found = sum(one.size for one in tiff.series) // tiff.pages.first.size
    if (
        following > handle.size
        or end > handle.size
        or (len(tiff.pages) == found == 1 < promised and tiff.pages.first.samplesperpixel == 1)
    ):
        raise EOFError


def _stored(file: File, tiff: tifffile.TiffFile, series: Any, request: Request) -> Stored:
    page, shape, axes = series.keyframe, tuple(series.shape), series.axes
    limits.check_frame(quote(file.name), page.samplesperpixel, page.imagelength, page.imagewidth)
    dtype = series.dtype
    load: Callable[[Index], np.ndarray]
    # In ImageJ a palette only says how to show measurements.
    coloured = page.photometric == tifffile.PHOTOMETRIC.PALETTE and series.kind in (
        "generic",
        "uniform",
    )
    if series.dataoffset is not None and not coloured:
        if series.dataoffset + series.nbytes > tiff.filehandle.size:
            raise EOFError
        load = RawBytes(file, series.dataoffset, shape, dtype.newbyteorder(tiff.byteorder))
    else:
        if any(one is None for one in series):
            return Stored.refused("", "keeps some of its planes in other files; export it as one")
        leading = next(at for at in range(len(shape), -1, -1) if prod(shape[at:]) == page.size)
        offsets = np.reshape([one.offset for one in series], shape[:leading])
        if coloured:
            shape, axes, dtype = (*shape, 3), axes + "S", np.dtype("u1")
        load = partial(_load_pages, file, offsets, shape[leading:], coloured)
    nodata = page.tags.valueof(_GDAL_NODATA)
    attributes = {} if nodata is None else {"nodata": nodata}
    said = series.kind != "shaped" or "axes" in (tiff.shaped_metadata or [{}])[0]
    labels = _dimensions(axes, shape, request) if said else None
    if (
        labels
        and axes.endswith("S")
        and page.extrasamples
        and page.photometric == tifffile.PHOTOMETRIC.RGB
    ):
        shape = (*shape[:-1], 3)  # Without alpha.
    return Stored("", shape, dtype, load, labels, attributes)


def _dimensions(axes: str, shape: tuple[int, ...], request: Request) -> tuple[str, ...] | None:
    """Names for tifffile's axis letters."""
    labels = [_DIMENSIONS.get(letter, f"axis {at}") for at, letter in enumerate(axes)]
    if "T" in axes or any(letter not in _DIMENSIONS for letter in axes):
        return tuple(labels)
    # ImageJ calls the planes of any stack slices or channels, and GeoTIFFs have a band a date.
    for letter in "ZCS":
        if letter in axes:
            few = shape[axes.index(letter)] <= MOST_TRAILING_CHANNELS
            if letter == "Z" or not few or (letter == "C" and not request.among_others):
                labels[axes.index(letter)] = "time"
                # These labels are a guess, so they give way to the user's.
                return None if request.axes else tuple(labels)
    return tuple(labels)


def _load_pages(
    file: File, offsets: np.ndarray, page_shape: tuple[int, ...], coloured: bool, index: Index
) -> np.ndarray:
    """Go straight to the pages that are wanted; finding them again would walk the whole file."""
    wanted = np.asarray(offsets[index[: offsets.ndim]])
    planes = []
    with _opened(file) as tiff:
        for offset in wanted.flat:
            tiff.filehandle.seek(int(offset))
            page = tifffile.TiffPage(tiff, index=1)
            limits.check_frame(quote(file.name), 1, 1, max(page.size, prod(page.chunks)) // 4)
            values = page.asarray(maxworkers=1)
            if coloured and page.colormap is not None:
                values = (page.colormap.T >> 8).astype(np.uint8)[values.astype(np.intp)]
            planes.append(values.reshape(page_shape)[index[offsets.ndim :]].copy())
    return np.reshape(planes, (*wanted.shape, *planes[0].shape))
