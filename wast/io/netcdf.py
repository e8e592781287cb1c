"""Classic NetCDF. NetCDF-4 is HDF5, and is read as that."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import Any

import numpy as np

from wast.io.arrays import ArrayReader
from wast.io.conventions import with_unwritten
from wast.io.files import File
from wast.io.reader import Reader, Request
from wast.io.stored import Index, Stored, plain

_NETCDF_LIBRARY = threading.Lock()  # It is not thread-safe.


def open_classic(file: File, request: Request) -> Reader:
    with _opened(file) as dataset:
        arrays = [
            Stored(
                name,
                tuple(int(size) for size in variable.shape),
                getattr(variable, "data", variable).dtype,
                partial(_load, file, name),
                tuple(variable.dimensions),
                _attributes(variable),
            )
            for name, variable in dataset.variables.items()
        ]
        attributes = _attributes(dataset)
    # The C library would read zeros past the end of a file.
    if sum(prod(array.shape) * array.dtype.itemsize for array in arrays) > file.size():
        raise EOFError
    return ArrayReader(file.name, list(map(with_unwritten, arrays)), request, attributes)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    """SciPy's reader maps the file and notices a missing end, but lacks the 64-bit data format."""
    if file.head().startswith(b"CDF\x05"):
        import netCDF4

        with file.as_path() as path, _NETCDF_LIBRARY, netCDF4.Dataset(path) as dataset:
            dataset.set_auto_maskandscale(False)
            yield dataset
    else:
        from scipy.io import netcdf_file

        with file.open_seekable() as stream, netcdf_file(stream, mmap=file.on_disk) as dataset:
            yield dataset


def _attributes(node: Any) -> dict[str, Any]:
    return {key: plain(value) for key, value in vars(node).get("_attributes", vars(node)).items()}


def _load(file: File, name: str, index: Index) -> np.ndarray:
    with _opened(file) as dataset:
        return np.array(dataset.variables[name][index])
