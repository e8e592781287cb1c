"""Zarr stores, as a folder or zipped. Only codecs that decode numbers are allowed to run."""

import base64
import json
import struct
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from math import prod
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.buffer import cpu
from zarr.storage import LocalStore, MemoryStore, StorePath

from wast import limits
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, Stored

# numcodecs also has "pickle", which a store may name as its compressor.
_CODECS = (
    "blosc zstd zlib gzip lz4 shuffle delta fixedscaleoffset quantize bitround packbits "
    "crc32 crc32c adler32 fletcher32 bytes transpose sharding_indexed vlen-utf8"
)


def open_zarr(path: Path, inside: PurePosixPath | None, request: Request) -> Reader:
    """Open the folder `path`, or the store `inside` the ZIP `path`."""
    arrays = []
    for location, metadata in _array_metadata(path, inside):
        name = location.relative_to(inside or "").as_posix().removeprefix(".")
        key = "" if not location.parts else location.as_posix()
        if unknown := set(_codecs(metadata)) - set(_CODECS.split()):
            reason = f"uses the codec {quote(min(unknown))}, which is not allowed; save it as Blosc"
            arrays.append(Stored.refused(name, reason))
            continue
        array = _array(path, key, metadata)
        dtype = array.dtype if array.dtype.kind != "T" else np.dtype(object)
        load = partial(_load, path, key, metadata)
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
    for name in sorted(files):
        if name.name in (".zarray", "zarr.json") and name.is_relative_to(inside or ""):
            metadata = _json(files[name])
            if name.name == ".zarray" and (beside := files.get(name.with_name(".zattrs"))):
                metadata["attributes"] = _json(beside)
            if metadata.get("node_type", "array") == "array":
                yield name.parent, metadata


def _json(file: File) -> Any:
    with file.open() as stream:
        return json.loads(stream.read(2**24))


def _walk(folder: Path) -> Iterator[Path]:
    """The metadata files of a store, without listing an array's chunks."""
    for marker in (folder / ".zattrs", folder / ".zarray", folder / "zarr.json"):
        if marker.is_file():
            yield marker
            if marker.name != ".zattrs" and "shape" in _json(File(marker)):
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


class _ZippedChunks(dict):
    """The members of a ZIP by name, each read when Zarr asks for it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __missing__(self, key: str) -> Any:
        file = File(self._path, key)
        size = file.size()  # A KeyError tells Zarr that this chunk was never written.
        limits.check_decoded(f"One chunk of {quote(self._path.name)}", size, "save smaller chunks")
        with file.open() as stream:
            return cpu.Buffer.from_bytes(stream.read(size))


def _array(path: Path, key: str, metadata: Any) -> zarr.Array:
    """Build the array from the metadata that was checked, and not from a second reading."""
    store: Any = (
        LocalStore(path, read_only=True)
        if path.is_dir()
        else MemoryStore(_ZippedChunks(path), read_only=True)
    )
    return zarr.Array.from_dict(StorePath(store, key), deepcopy(metadata))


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


def _load(path: Path, key: str, metadata: Any, index: Index) -> np.ndarray:
    array = _array(path, key, metadata)
    size = prod(array.chunks) * array.dtype.itemsize
    limits.check_decoded(f"One chunk of {quote(path.name)}", size, "save it in smaller chunks")
    values = np.asarray(array[index])
    return values.astype(object) if values.dtype.kind == "T" else values
