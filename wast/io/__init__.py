"""Files to `Clip` and back. A format's library is imported only when such a file is opened."""

from wast.io.axes import AmbiguousInputError
from wast.io.formats import READ_SUFFIXES
from wast.io.source import Source, open_source, read_clip
from wast.io.writing import WRITE_SUFFIXES, write_clip

__all__ = [
    "READ_SUFFIXES",
    "WRITE_SUFFIXES",
    "AmbiguousInputError",
    "Source",
    "open_source",
    "read_clip",
    "write_clip",
]
