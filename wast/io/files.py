"""Where bytes come from: a file or a member of a ZIP, either of which may be gzipped.

Members are read in place and never extracted under their names, so a name can lead nowhere.
"""

import gzip
import io
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from wast import limits
from wast.errors import InputError

HEAD_BYTES = 4096


class LengthChangedError(Exception):
    """Decoding showed that a file has other frames than it seemed to; `lengths` is now right."""


def quote(name: object) -> str:
    """A name from a user's file, fit for a one-line message."""
    text = "".join(letter if letter.isprintable() else "?" for letter in str(name))
    return f"'{text if len(text) <= 120 else text[:117] + '...'}'"


@contextmanager
def reading(name: str, kind: str = "") -> Iterator[None]:
    """Turn whatever a decoder raises on bad bytes into one sentence."""
    try:
        yield
    except (InputError, LengthChangedError):
        raise
    except MemoryError as error:
        raise InputError(
            f"{quote(name)} needs more memory than there is; read fewer frames or a smaller size."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{quote(name)} is no longer there; open it again.") from error
    except PermissionError as error:
        raise InputError(f"{quote(name)} may not be read; check its permissions.") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading {quote(name)} needs another package: pip install {error.name}."
        ) from error
    except Exception as error:
        # Decoders share no exception type, and their messages can hold paths on the server.
        raise InputError(
            f"{quote(name)} is {kind and kind + ' that is '}cut off or damaged; "
            "copy or save it again."
        ) from error


@dataclass(frozen=True)
class File:
    """The bytes of one file."""

    path: Path
    member: str | None = None
    gzipped: bool = False

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @property
    def on_disk(self) -> bool:
        """Whether `path` holds these very bytes."""
        return self.member is None and not self.gzipped

    @property
    def compressed(self) -> bool:
        """Whether seeking means unpacking all that comes before."""
        return self.gzipped or (self.member is not None and bool(self._entry().compress_type))

    def size(self) -> int:
        """The number of bytes once unpacked; gzip records it only modulo 4 GB."""
        if self.gzipped:
            with replace(self, gzipped=False).open() as stream:
                stream.seek(-4, io.SEEK_END)
                return int.from_bytes(stream.read(4), "little")
        return self.path.stat().st_size if self.member is None else self._entry().file_size

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A stream of its own, so that threads and forked workers never share a position."""
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                stream = stack.enter_context(self._open_member(stream))
            if self.gzipped:
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        """A stream for decoders that jump about: compressed bytes are unpacked into memory."""
        with self.open() as stream:
            if not self.compressed:
                yield stream
                return
            limits.check_decoded(quote(self.name), size := self.size(), "unpack it first")
            unpacked = io.BytesIO(stream.read(size))
            if stream.read(1):
                raise InputError(f"{quote(self.name)} is larger than it says; unpack it first.")
            yield unpacked

    @contextmanager
    def as_path(self) -> Iterator[Path]:
        """A path to these bytes, for libraries that take nothing else."""
        if self.on_disk:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "unpacked"
            with self.open_seekable() as stream, copy.open("wb") as target:
                shutil.copyfileobj(stream, target)
            yield copy

    def members(self) -> list["File"]:
        """The files in this ZIP."""
        if not self.on_disk:
            raise InputError(f"{quote(self.name)} is an archive in an archive; unpack it first.")
        entries = self._entries()
        limits.check_count(quote(self.name), len(entries), "files", limits.current().files)
        limits.check_unpacked(quote(self.name), sum(one.file_size for one in entries.values()))
        if any(entry.flag_bits & 1 for entry in entries.values()):
            raise InputError(f"{quote(self.name)} has a password; unpack it first.")
        # Other methods have no bound on what a single read expands to.
        methods = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        if any(entry.compress_type not in methods for entry in entries.values()):
            raise InputError(f"{quote(self.name)} uses an unusual compression; unpack it first.")
        return [File(self.path, name) for name in entries]

    def _entries(self) -> dict[str, zipfile.ZipInfo]:
        status = self.path.stat()
        return _zip_entries(self.path, status.st_mtime_ns, status.st_size)

    def _entry(self) -> zipfile.ZipInfo:
        return self._entries()[str(self.member)]

    def _open_member(self, archive: BinaryIO) -> Any:
        # ZipFile.open would parse the whole directory again for every frame, and before Python
        # 3.12 it seeks in an uncompressed member by reading through it.
        entry = self._entry()
        archive.seek(entry.header_offset + 26)  # Where the local header gives its two lengths.
        start = entry.header_offset + 30 + sum(struct.unpack("<HH", archive.read(4)))
        stored = io.BufferedReader(_Stretch(archive, start, entry.compress_size))
        return zipfile.ZipExtFile(stored, "r", entry) if entry.compress_type else stored


@lru_cache(maxsize=16)
def _zip_entries(path: Path, modified: int, size: int) -> dict[str, zipfile.ZipInfo]:
    with zipfile.ZipFile(path) as archive:
        entries = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}
    return {name: entry for name, entry in entries.items() if not name.endswith("/")}


class _Stretch(io.RawIOBase):
    """A stretch of a stream, as a stream."""

    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        self._stream, self._start, self._size, self._position = stream, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._start + self._position)
        room = memoryview(buffer)[: max(0, self._size - self._position)]
        count = self._stream.readinto(room)  # type: ignore[attr-defined]
        self._position += count
        return count
