"""Zarr stores, as a folder or zipped. Only codecs that decode numbers are allowed to run."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr

from wast import limits
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, Stored

# numcodecs also has "pickle", which a store may name as its compressor.
_CODECS = (
    "blosc zstd zlib gzip lz4 bz2 lzma shuffle delta fixedscaleoffset quantize bitround packbits "
    "crc32 crc32c adler32 fletcher32 bytes transpose sharding_indexed vlen-utf8"
)


def open_zarr(path: Path, inside: PurePosixPath | None, request: Request) -> Reader:
    """Open the folder `path`, or the store `inside` the ZIP `path`."""
    arrays = []
    for location, metadata in _array_metadata(path, inside):
        name = location.relative_to(inside or "").as_posix().removeprefix(".")
        key = "" if not location.parts else location.as_posix()
        if unknown := set(_codecs(metadata)) - set(_CODECS.split()):
            reason = f"uses the codec {quote(min(unknown))}, which could run code; save it as Blosc"
            arrays.append(Stored.refused(name, reason))
            continue
        version = metadata["zarr_format"]
        with _opened(path, key, version) as array:
            dtype = array.dtype if array.dtype.kind != "T" else np.dtype(object)
            load = partial(_load, path, key, version)
            arrays.append(Stored(name, array.shape, dtype, load, *_labels(array)))
    return ArrayReader(path.name, arrays, request)


def _array_metadata(
    path: Path, inside: PurePosixPath | None
) -> Iterator[tuple[PurePosixPath, Any]]:
    """Each array's place and metadata, read as plain JSON before Zarr builds any codec from it."""
    if inside is None:
        files = {PurePosixPath(one.relative_to(path).as_posix()): File(one) for one in _walk(path)}
    else:
        files = {PurePosixPath(str(one.member)): one for one in File(path).members()}
    for name, file in sorted(files.items()):
        if name.name in (".zarray", "zarr.json") and name.is_relative_to(inside or ""):
            with file.open() as stream:
                metadata = json.loads(stream.read(2**24))
            if metadata.get("node_type", "array") == "array":
                # The file's name decides which of two metadata files Zarr will read.
                yield name.parent, {**metadata, "zarr_format": 2 if name.name == ".zarray" else 3}


def _walk(folder: Path) -> Iterator[Path]:
    """The metadata files of a store, without listing an array's chunks."""
    for marker in (folder / ".zarray", folder / "zarr.json"):
        if marker.is_file():
            yield marker
            if "shape" in json.loads(marker.read_bytes()):
                return
    for child in folder.iterdir():
        if child.is_dir() and not child.is_symlink():
            yield from _walk(child)


def _codecs(metadata: Any, within: bool = False) -> Iterator[str]:
    """The name of every codec, however deeply it is nested."""
    if isinstance(metadata, list):
        for item in metadata:
            yield from _codecs({"name": item} if isinstance(item, str) else item, within)
    elif isinstance(metadata, dict):
        for key, value in metadata.items():
            if within and key in ("id", "name"):
                yield str(value).removeprefix("numcodecs.")
            elif within or key in ("compressor", "filters", "codecs"):
                yield from _codecs(value, True)


@contextmanager
def _opened(path: Path, key: str, version: Any) -> Iterator[zarr.Array]:
    stores = zarr.storage
    store = stores.LocalStore(path, read_only=True) if path.is_dir() else stores.ZipStore(path)
    with store:
        yield zarr.open_array(store, path=key, mode="r", zarr_format=version)


def _labels(array: zarr.Array) -> tuple[tuple[str, ...] | None, dict[str, Any]]:
    """The axis names and attributes, where xarray puts them in either version of the format."""
    attributes: dict[str, Any] = dict(array.attrs)
    names = attributes.pop("_ARRAY_DIMENSIONS", None)
    if names is not None and array.fill_value is not None and array.metadata.fill_value is not None:
        attributes.setdefault("_FillValue", array.fill_value)
    elif isinstance(fill := attributes.get("_FillValue"), str) and array.dtype.kind == "f":
        attributes["_FillValue"] = struct.unpack("<d", base64.b64decode(fill))[0]
    names = names or getattr(array.metadata, "dimension_names", None)
    labelled = names and len(names) == array.ndim
    return (tuple(str(name) for name in names or ()) if labelled else None), attributes


def _load(path: Path, key: str, version: int, index: Index) -> np.ndarray:
    with _opened(path, key, version) as array:
        size = prod(array.chunks) * array.dtype.itemsize
        limits.check_decoded(f"One chunk of {quote(path.name)}", size, "save it in smaller chunks")
        values = np.asarray(array[index])
        return values.astype(object) if values.dtype.kind == "T" else values
