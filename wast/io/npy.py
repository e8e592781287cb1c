"""NumPy's .npy and .npz. Only headers are parsed by NumPy, so nothing is ever unpickled."""

from dataclasses import replace
from math import prod

import numpy as np

from wast import limits
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request
from wast.io.stored import RawBytes, Stored


def open_npy(file: File, request: Request) -> Reader:
    return ArrayReader(file.name, [_stored("", file, request)], request)


def open_npz(file: File, request: Request) -> Reader:
    if file.on_disk:
        members = [one for one in file.members() if one.suffix == ".npy"]
        arrays = [_stored(str(one.member)[:-4], one, request) for one in members]
    else:
        with file.as_path() as path:  # Inside a ZIP: unpack it now, while the copy exists.
            arrays = [
                _in_memory(_stored(str(one.member)[:-4], one, request))
                for one in File(path).members()
                if one.suffix == ".npy"
            ]
    return ArrayReader(file.name, _labelled(arrays), request)


def _in_memory(array: Stored) -> Stored:
    return array if array.refusal else Stored.of(array.name, array.whole())


def _labelled(arrays: list[Stored]) -> list[Stored]:
    """Apply the `axes` and `units` that `write_clip` saves beside `frames`."""
    texts = {
        array.name: str(array.whole())
        for array in arrays
        if array.name in ("axes", "units") and array.dtype.kind == "U" and not array.shape
    }
    axes = tuple(texts.pop("axes", ""))
    return [
        replace(array, dimensions=axes, attributes=texts)
        if array.name == "frames" and len(axes) == len(array.shape) > 0
        else array
        for array in arrays
    ]


def _stored(name: str, file: File, request: Request) -> Stored:
    header = np.lib.format
    with file.open() as stream:
        first = header.read_magic(stream) == (1, 0)
        read = header.read_array_header_1_0 if first else header.read_array_header_2_0
        shape, fortran, dtype = read(stream)
        offset = stream.tell()
    if dtype.hasobject:
        return Stored.refused(
            name,
            "holds pickled Python objects, which could run code; "
            "save the frames as one numeric array, with numpy.stack",
        )
    size = prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or (not file.gzipped and offset + size > file.size()):
        raise EOFError
    if file.compressed:
        limits.check_unpacked(quote(file.name), size)
    shape = shape[::-1] if fortran else shape
    keep = file.compressed and not request.among_others
    array = Stored(name, shape, dtype, RawBytes(file, offset, shape, dtype, keep))
    return array.transposed() if fortran else array
