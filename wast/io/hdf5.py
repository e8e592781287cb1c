"""HDF5, and with it NetCDF-4. Nothing outside the file itself is ever read."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import Any

import h5py
import numpy as np

from wast import limits
from wast.errors import InputError
from wast.io import radar
from wast.io.arrays import ArrayReader
from wast.io.conventions import with_unwritten
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, Stored, plain

_ELSEWHERE = (
    "keeps its data in other files (external links), which are not opened; save a full copy"
)
_BOOKKEEPING = ("DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS", "_Netcdf4Coordinates")


def open_hdf5(file: File, request: Request) -> Reader:
    with opened(file) as root:
        arrays = contents(file, root)
        groups = partial(_group_attributes, root)
        arrays = radar.knmi(arrays, groups) or radar.odim(arrays, groups) or arrays
        attributes = _attributes(root)
    return ArrayReader(file.name, arrays, request, attributes)


@contextmanager
def opened(file: File) -> Iterator[h5py.File]:
    # Given a path, HDF5 would lock the file, which fails on network drives and while a notebook
    # has it open.
    with file.open_seekable() as stream, h5py.File(stream, "r") as root:
        yield root


def contents(file: File, root: h5py.File) -> list[Stored]:
    """Every dataset that is reached by hard links: any other kind could lead out of the file."""
    links: list[tuple[bytes, int]] = []
    root.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    limits.check_count(quote(file.name), len(links), "arrays", limits.current().files)
    datasets, arrays = {}, []
    for path, kind in links:
        name = path.decode(errors="replace")
        if kind == h5py.h5l.TYPE_EXTERNAL:
            arrays.append(Stored.refused(name, _ELSEWHERE))
        elif kind == h5py.h5l.TYPE_HARD and isinstance(node := root[path], h5py.Dataset):
            # Even asking a virtual dataset for its shape can open the files that it maps.
            if node.is_virtual or node.external:
                arrays.append(Stored.refused(name, _ELSEWHERE))
            elif node.shape is not None:
                datasets[path] = node
    names = {node.id: path.decode(errors="replace") for path, node in datasets.items()}
    for path, node in datasets.items():
        attributes = _attributes(node)
        if str(attributes.get("NAME", "")).startswith("This is a netCDF dimension but not"):
            continue
        name = path.decode(errors="replace").replace("_nc4_non_coord_", "")
        load = partial(_load, file, path)
        dimensions = _dimensions(root, node, attributes, names)
        arrays.append(Stored(name, node.shape, node.dtype, load, dimensions, attributes))
    return list(map(with_unwritten, arrays)) if "_NCProperties" in root.attrs else arrays


def _load(file: File, path: bytes, index: Index) -> np.ndarray:
    with opened(file) as root:
        node = root[path]
        limits.check_decoded(
            f"One compressed chunk of {quote(file.name)}",
            prod(node.chunks or ()) * node.dtype.itemsize,
            "save it in smaller chunks",
        )
        settings = node.id.get_create_plist()
        for number, *_ in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(number):
                raise InputError(
                    f"{quote(file.name)} is compressed with HDF5 plug-in {number}, which is not "
                    "installed; save it with gzip compression."
                )
        return np.asarray(node[index])


def _attributes(node: h5py.HLObject) -> dict[str, Any]:
    attributes = {}
    for key in node.attrs:
        if key not in _BOOKKEEPING:
            try:
                value = plain(node.attrs[key])
            except (OSError, TypeError):  # A type that NumPy lacks describes no frames.
                continue
            if np.asarray(value).dtype.kind in "biufSU":
                attributes[key] = value
    return attributes


def _group_attributes(root: h5py.File, path: str) -> dict[str, Any]:
    node = root
    for name in path.strip("/").split("/"):
        if not isinstance(node, h5py.Group) or not node.id.links.exists(name.encode()):
            return {}
        if not isinstance(node.get(name, getlink=True), h5py.HardLink):
            return {}
        node = node[name]
    return _attributes(node)


def _dimensions(
    root: h5py.File, node: h5py.Dataset, attributes: dict[str, Any], names: dict[Any, str]
) -> tuple[str, ...] | None:
    """Axis names from dimension scales, as NetCDF has them, or from the usual attributes."""
    labels = [""] * node.ndim
    if "DIMENSION_LABELS" in node.attrs:
        labels = [plain(label) for label in node.attrs["DIMENSION_LABELS"]]
    for axis, scales in enumerate(node.attrs.get("DIMENSION_LIST", ())):
        if len(scales) and scales[0]:
            labels[axis] = names.get(root[scales[0]].id, "").rpartition("/")[2]
    if any(labels):
        return tuple(labels)
    for key in ("axes", "dims", "dimensions", "DimensionNames"):
        value = attributes.get(key, "")
        words = value.replace(",", " ").split() if isinstance(value, str) else np.ravel(value)
        letters = words[0] if len(words) == 1 and isinstance(value, str) else words
        if len(letters) == node.ndim > 1:
            return tuple(str(plain(label)) for label in letters)
    return None
