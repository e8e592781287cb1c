"""Saving a clip. The suffix picks the format, and a file appears whole or not at all."""

import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from wast.clip import Clip
from wast.errors import InputError
from wast.io.axes import MOST_TRAILING_CHANNELS
from wast.io.files import quote

Range = tuple[float, float] | None

WRITE_SUFFIXES = (".mp4", ".gif", ".png", ".zip", ".tif", ".tiff", ".npy", ".npz", ".nc")
_FRAME_NAME = "frame_{:04d}.png"


def write_clip(clip: Any, path: str | os.PathLike[str], value_range: Range = None) -> Path:
    """Save a clip, or a `tcyx` array, and return where it went.

    Arrays (.npy, .npz, .tif, .nc) are in the scale of the file that the clip came from. Pictures
    (.mp4, .gif, PNG frames) show `value_range` from black to white; by default that is 0..1 for a
    picture and a field's own range. PNG frames go into a .zip, or into a folder: `out/` and
    `out.png` both mean the folder `out`.
    """
    clip, target = Clip.of(clip), destination(path)
    if not clip.frames.size:
        raise InputError(f"The clip has shape {clip.frames.shape}, so there is nothing to save.")
    if value_range is not None and not value_range[0] < value_range[1]:
        raise InputError(f"value_range must go from low to high, but is {value_range}.")
    as_folder = _is_folder(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, since a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=".wast-", dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            write = _write_frames if as_folder else _WRITERS[Path(path).suffix.lower()]
            write(clip, draft, value_range)
            if as_folder and target.is_dir():
                _replace_frames(draft, target)
            else:
                draft.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else "writing failed"
        raise InputError(f"{quote(path)} cannot be saved ({cause}); try another place.") from error
    return target


def destination(path: str | os.PathLike[str]) -> Path:
    """The file or folder that `write_clip` would make, or an error that says why it cannot."""
    target = Path(path).expanduser()
    if not _is_folder(path):
        if target.suffix.lower() not in WRITE_SUFFIXES:
            raise InputError(
                f"{quote(target.name)} has no suffix that can be written; "
                f"use one of {', '.join(WRITE_SUFFIXES)}."
            )
        if target.is_dir():
            raise InputError(f"{quote(path)} is a folder; name a file inside it or beside it.")
        return target.resolve() if target.is_symlink() else target
    target = target.with_suffix("") if target.suffix.lower() == ".png" else target
    if target.exists() and not (target.is_dir() and all(map(_is_ours, target.iterdir()))):
        raise InputError(
            f"{quote(target)} exists and holds other things than saved frames; "
            "name a new folder for the PNG frames."
        )
    return target


def _is_folder(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).endswith(("/", os.sep)) or Path(path).suffix.lower() in ("", ".png")


def _is_ours(path: Path) -> bool:
    """Whether a file may be replaced: a user's own frames can well have the same names."""
    from wast.io.pictures import PNG_MARK

    if path.name.startswith("."):
        return True
    if not path.is_file() or not re.fullmatch(r"frame_\d+\.png", path.name):
        return False
    with path.open("rb") as stream:
        return PNG_MARK.encode() in stream.read(128)


def _replace_frames(draft: Path, target: Path) -> None:
    """Swap the folders, keeping hidden files, so that old and new frames never mix."""
    old = draft.with_name("old")
    target.rename(old)
    try:
        draft.rename(target)
    except OSError:
        old.rename(target)
        raise
    for hidden in old.glob(".*"):
        hidden.rename(target / hidden.name)


def _stored(clip: Clip) -> np.ndarray:
    """The frames in their file's scale: bytes again for an 8-bit picture, if none is missing."""
    if clip.scale == 1:
        return clip.frames
    values = clip.frames * np.float32(clip.scale)
    if clip.scale == 255 and not np.isnan(values).any():
        return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)
    return values


def _laid_out(clip: Clip) -> tuple[np.ndarray, str]:
    """The stored frames, time first, with channels where their file had them."""
    values, axes = _stored(clip), clip.axes or "tcyx"
    if values.shape[1] == 1 and "c" not in axes:
        return values[:, 0], "tyx"
    # Any other layout would be misread on opening, since a plain array has no labels.
    if axes.find("c") > axes.find("x") and values.shape[1] <= MOST_TRAILING_CHANNELS:
        return np.ascontiguousarray(values.transpose(0, 2, 3, 1)), "tyxc"
    return values, "tcyx"


def _write_npy(clip: Clip, path: Path, value_range: Range) -> None:
    with path.open("wb") as stream:
        np.save(stream, _laid_out(clip)[0])


def _write_npz(clip: Clip, path: Path, value_range: Range) -> None:
    values, axes = _laid_out(clip)
    extras: dict[str, Any] = {"axes": axes, "units": clip.units}
    extras |= {"y": clip.y and clip.y.values, "x": clip.x and clip.x.values}
    if clip.times is not None:  # Dates of an odd calendar would be pickled.
        extras["times"] = clip.times.astype(str) if clip.times.dtype.hasobject else clip.times
    with path.open("wb") as stream:
        np.savez(stream, frames=values, **{k: v for k, v in extras.items() if v is not None})


def _write_tiff(clip: Clip, path: Path, value_range: Range) -> None:
    """An ImageJ hyperstack, which Fiji and napari open with time as time."""
    import tifffile

    values = _stored(clip)
    colour = values.dtype == np.uint8 and values.shape[1] == 3
    metadata: dict[str, Any] = {"axes": "TYXS" if colour else "TCYX"}
    metadata |= {"finterval": 1 / clip.fps} if clip.fps else {}
    values = values.transpose(0, 2, 3, 1) if colour else values
    tifffile.imwrite(path, values, imagej=True, metadata=metadata)


def _write_netcdf(clip: Clip, path: Path, value_range: Range) -> None:
    from wast.io.labelled import write_netcdf

    write_netcdf(clip, _stored(clip), path)


def _write_mp4(clip: Clip, path: Path, value_range: Range) -> None:
    from wast.io.pictures import write_mp4

    write_mp4(clip, path, value_range)


def _write_gif(clip: Clip, path: Path, value_range: Range) -> None:
    from wast.io.pictures import write_gif

    write_gif(clip, path, value_range)


def _write_frames(clip: Clip, path: Path, value_range: Range) -> None:
    from wast.io.pictures import png_frames

    path.mkdir()
    for number, encoded in enumerate(png_frames(clip, value_range)):
        (path / _FRAME_NAME.format(number)).write_bytes(encoded)


def _write_zip(clip: Clip, path: Path, value_range: Range) -> None:
    from wast.io.pictures import png_frames

    with zipfile.ZipFile(path, "w") as archive:
        for number, encoded in enumerate(png_frames(clip, value_range)):
            archive.writestr(_FRAME_NAME.format(number), encoded)


_WRITERS: dict[str, Callable[[Clip, Path, Range], None]] = {
    ".mp4": _write_mp4,
    ".gif": _write_gif,
    ".zip": _write_zip,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".nc": _write_netcdf,
}
