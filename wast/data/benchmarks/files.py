"""Frames that stay on disk until a window needs them, and fetching what can be fetched."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wast.errors import InputError


def open_array(path: Path) -> np.ndarray:
    """Map a `.npy` file. Map it anew for each read: the pages of a kept map count as memory."""
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole NumPy array file; fetch it again.") from error


def check_shape(path: Path, shape: Sequence[int], *expected: int | str) -> None:
    """Refuse an array of another shape; a name among `expected` stands for any length."""
    fits = len(shape) == len(expected) and all(
        isinstance(wanted, str) or size == wanted
        for size, wanted in zip(shape, expected, strict=True)
    )
    if not fits:
        raise InputError(
            f"{path} holds an array of shape {tuple(shape)}, but this benchmark's is "
            f"({', '.join(map(str, expected))}); give other data to --data by its path."
        )


@dataclass(frozen=True)
class Part:
    """Some of the frames of a `[frame, height, width, colour]` array, read by `read(slice)`."""

    read: Callable[[slice], np.ndarray]
    frames: range
    reverse_colours: bool = False

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice, /) -> np.ndarray:
        wanted = self.frames[span]
        frames = self.read(slice(wanted.start, wanted.stop)).transpose(0, 3, 1, 2)
        return np.ascontiguousarray(frames[:, ::-1] if self.reverse_colours else frames)


def read_picture(path: Path) -> np.ndarray:
    """One image file as uint8 RGB `[height, width, 3]`."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB"))
    except OSError as error:
        raise InputError(f"The frame {path} is missing or damaged; fetch it again.") from error


def download(url: str, md5: str, folder: Path) -> Path:
    """Fetch a file into `folder`, unless it is there and whole."""
    import pooch

    try:
        return Path(pooch.retrieve(url, f"md5:{md5}", url.rpartition("/")[2], folder))
    except (OSError, ValueError) as error:
        raise InputError(f"Could not download {url}; fetch it and put it in {folder}.") from error


def derived(source: Path, name: str, write: Callable[[Path], object]) -> Path:
    """A file that `write` makes from `source`, once, in the user's cache folder.

    The data folder may be read-only or shared. A changed source gets a new file.
    """
    import pooch

    status = source.stat()
    identity = f"{source.resolve()} {status.st_size} {status.st_mtime_ns}"
    key = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    path = Path(os.environ.get("WAST_CACHE") or pooch.os_cache("wast"), "benchmarks", key, name)
    if not path.is_file():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as folder:
                write(Path(folder, name))
                Path(folder, name).replace(path)
        except OSError as error:
            raise InputError(
                f"Could not unpack {source} into {path.parent} ({error.strerror}); set WAST_CACHE "
                "to a folder with room."
            ) from error
    return path
