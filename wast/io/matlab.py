"""MATLAB files: plain arrays, and frames kept in structs or cells as `getframe` makes them.

Axes are in the order that MATLAB's `size` shows, whatever the version of the file.
"""

import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from wast import limits
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import Index, RawBytes, Stored
from wast.io.variables import candidates, with_stacks

_HEADER_BYTES = 128
_COMPRESSED = 15
# The codes of numeric types in "MAT-File Format", table 1-1.
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_CLASSES = {"double": "f8", "single": "f4"} | {
    f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}"
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}


def open_matlab(file: File, request: Request) -> Reader:
    hdf5 = file.head()[512:516] == b"\x89HDF"
    arrays = {one.name: one for one in (_version_7_3(file) if hdf5 else _version_5(file))}
    contents: list[Stored] = []
    for variable in dict.fromkeys(name.partition(".")[0] for name in arrays):
        parts = {name: one for name, one in arrays.items() if name.partition(".")[0] == variable}
        parts = with_stacks(parts)
        # A struct with one thing in it that could be frames goes by the struct's own name.
        if len(found := candidates(parts)) == 1:
            parts[found[0]] = replace(parts[found[0]], name=variable)
        contents += parts.values()
    return ArrayReader(file.name, contents, request)


def _version_5(file: File) -> Iterator[Stored]:
    from scipy.io import loadmat, whosmat

    with file.open_seekable() as stream:
        elements = list(_elements(stream))
        listed = whosmat(stream)
        unpacked = 0
        for (name, shape, kind), (offset, size, packed) in zip(listed, elements, strict=False):
            raw = None if packed else _raw_values(stream, offset, kind)
            if raw:
                layout = shape[::-1], raw[1]
                yield Stored(name, *layout, RawBytes(file, raw[0], *layout)).transposed()
            elif kind in (*_CLASSES, "logical", "struct", "cell"):
                unpacked += size
                limits.check_decoded(quote(file.name), unpacked, "save it with -v7.3")
                # MATLAB stores whole doubles as bytes, which would pass for a picture.
                with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
                    try:
                        value = loadmat(stream, variable_names=[name], mat_dtype=True)[name]
                    except np.exceptions.ComplexWarning:
                        value = np.empty(0, complex)
                yield from _flattened(name, value)


def _elements(stream: BinaryIO) -> Iterator[tuple[int, int, bool]]:
    """Each variable's offset, unpacked size and whether it is compressed. SciPy tells none."""
    end, offset = stream.seek(0, 2), _HEADER_BYTES
    while offset < end:
        stream.seek(offset)
        kind, stored = struct.unpack("<II", stream.read(8))
        size = stored
        if kind == _COMPRESSED:
            _, size = struct.unpack("<II", zlib.decompressobj().decompress(stream.read(1024), 8))
        if offset + 8 + stored > end:
            raise EOFError
        yield offset, size, kind == _COMPRESSED
        offset += 8 + stored


def _raw_values(stream: BinaryIO, offset: int, kind: str) -> tuple[int, np.dtype] | None:
    """Where the numbers of an uncompressed real array lie, so that a part can be read alone."""
    stream.seek(offset + 16)
    is_complex = stream.read(8)[1] & 0x08
    if kind not in _CLASSES or is_complex:
        return None
    for last in (False, False, True):  # The dimensions, the name, and then the numbers.
        code, size = struct.unpack("<II", stream.read(8))
        if not last and not code >> 16:  # A short element fits in its own tag.
            stream.seek(size + -size % 8, 1)
    same = _TYPES.get(code) == _CLASSES[kind]
    return (stream.tell(), np.dtype("<" + _TYPES[code])) if same else None


def _flattened(name: str, value: Any) -> Iterator[Stored]:
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.hasobject:
        yield Stored.of(name, value)
        return
    for number, item in enumerate(value.ravel("F"), 1):
        prefix = f"{name}.{number}" if value.size > 1 else name
        for field in value.dtype.names or ():
            yield from _flattened(f"{prefix}.{field}", item[field])
        if not value.dtype.names:
            yield from _flattened(prefix, item)


def _version_7_3(file: File) -> Iterator[Stored]:
    """HDF5 inside, with axes reversed, and the members of cells and structs kept by reference."""
    from wast.io import hdf5

    with hdf5.opened(file) as root:
        arrays = {array.name: array for array in hdf5.contents(file, root)}
        names = {root[name].id: name for name, one in arrays.items() if not one.refusal}
        for path, array in arrays.items():
            name = path.replace("/", ".")
            if array.refusal:
                yield array
            elif path.startswith("#"):
                continue
            elif array.dtype.hasobject:
                for number, reference in enumerate(array.whole().flat, 1):
                    if target := names.get(root[reference].id):
                        yield _as_matlab_shows(f"{name}.{number}", arrays[target])
            elif array.attributes.get("MATLAB_class") != "char":
                yield _as_matlab_shows(name, array)


def _as_matlab_shows(name: str, array: Stored) -> Stored:
    if array.attributes.get("MATLAB_class") == "logical":
        array = replace(array, dtype=np.dtype(bool), load=partial(_load_logical, array))
    return replace(array, name=name, dimensions=None, attributes={}).transposed()


def _load_logical(array: Stored, index: Index) -> np.ndarray:
    return array.load(index).astype(bool)
