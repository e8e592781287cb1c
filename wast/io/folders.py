"""Sequences kept in several files: a folder, a ZIP, or a list."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

from wast import limits
from wast.errors import InputError
from wast.io.files import File, quote, reading
from wast.io.formats import FORMATS, identify, open_file
from wast.io.joining import JoinedReader, arrange
from wast.io.names import series
from wast.io.reader import Reader, Request

_ZARR_MARKERS = {".zgroup", ".zarray", "zarr.json"}
_CLUTTER = r"\.(?!\.?$).*|__MACOSX|@eaDir|(?i:thumbs\.db|desktop\.ini)"
# NetCDF's two formats share suffixes; those count as one kind of file.
_KINDS = {suffix: one.opener for one in FORMATS for suffix in one.suffixes.split()}

Listing = dict[PurePosixPath, File]


def open_paths(paths: list[Path], request: Request) -> Reader:
    """Open what the user named."""
    for path in paths:
        if not os.path.isfile(path) and not os.path.isdir(path):  # noqa: PTH112, PTH113 (never raise)
            raise InputError(f"There is no file or folder {quote(path)}; check the path.")
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))  # noqa: PTH100
    if len(paths) > 1:
        # Uploads arrive in a folder each, so only their names count.
        name = f"{len(paths)} files"
        listing: Listing = {}
        for number, path in enumerate(paths):
            if path.is_dir():
                listing |= _list_folder(path, PurePosixPath(f"{path.name} {number}"))
            elif PurePosixPath(path.name) in listing:
                listing[PurePosixPath(f"{path.stem} {number}{path.suffix}")] = File(path)
            else:
                listing[PurePosixPath(path.name)] = File(path)
        return _open_listing(name, listing, request)
    path = paths[0]
    with reading(path.name):
        if path.is_dir():
            if any((path / marker).is_file() for marker in _ZARR_MARKERS):
                return _open_zarr(path, None, request)
            return _open_listing(path.name, _list_folder(path, PurePosixPath()), request)
    file, format = identify(File(path))
    if not format.signature.startswith(b"PK"):
        return open_file(file, request)
    with reading(file.name, "a ZIP or NumPy archive"):
        return _open_zip(file, request)


def _open_zip(file: File, request: Request) -> Reader:
    listing = {PurePosixPath(str(one.member)): one for one in file.members()}
    if any(name.is_absolute() or ".." in name.parts for name in listing):
        raise InputError(
            f"{quote(file.name)} has entries whose paths lead out of the archive; "
            "make a new ZIP from the folder of frames."
        )
    if stores := [name.parent for name in listing if name.name in _ZARR_MARKERS]:
        return _open_zarr(file.path, min(stores, key=lambda store: len(store.parts)), request)
    if any(name.name == "data.pkl" for name in listing):
        raise InputError(
            f"{quote(file.name)} was saved by torch.save, as a pickle that could run code; "
            "save the frames with numpy.save."
        )
    if file.suffix != ".zip" and listing and all(one.suffix == ".npy" for one in listing.values()):
        return open_file(file, request)
    return _open_listing(file.name, listing, request)


def _open_zarr(path: Path, inside: PurePosixPath | None, request: Request) -> Reader:
    with reading(path.name, "a Zarr store"):
        from wast.io.zarr import open_zarr

        reader = open_zarr(path, inside, request)
    reader.files = (path,)
    return reader


def _list_folder(folder: Path, prefix: PurePosixPath) -> Listing:
    listing: Listing = {}
    most = limits.current().files
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # Data sets are often put together from links, which may go round in a circle.
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not re.fullmatch(_CLUTTER, name))
        inside = prefix / Path(parent).relative_to(folder).as_posix()
        listing |= {inside / name: File(Path(parent, name)) for name in names}
        limits.check_count(quote(folder.name), len(listing), "files", most)
    return listing


def _open_listing(name: str, listing: Listing, request: Request) -> Reader:
    limits.check_count(quote(name), len(listing), "files", limits.current().files)
    visible = {
        path: file
        for path, file in listing.items()
        if not any(re.fullmatch(_CLUTTER, part) for part in path.parts)
    }
    kinds = {path: _KINDS.get(file.suffix) for path, file in visible.items()}
    if not any(kinds.values()):  # Archives often name files by their time alone.
        kinds = {path: _kind_by_content(file) for path, file in visible.items()}
    if not (counts := Counter(filter(None, kinds.values()))):
        example = f" (there is {quote(next(iter(visible)).name)})" if visible else ""
        raise InputError(
            f"{quote(name)} holds no frames{example}; it should hold pictures, videos, or "
            "NumPy, NetCDF, HDF5 or TIFF files."
        )
    kind = max(counts, key=lambda one: (counts[one], one != _KINDS[".png"], one))
    used = series([path for path in visible if kinds[path] == kind], kind == _KINDS[".mp4"])
    if kind == _KINDS[".png"] and max(map(len, used.values())) > 2:
        # A lone preview beside folders of frames.
        used = {label: inside for label, inside in used.items() if len(inside) > 1}
    kept = {path for inside in used.values() for path in inside}
    if len(kept) == 1:
        reader = open_file(visible[next(iter(kept))], request)
    else:
        groups = {label or name: [visible[one] for one in inside] for label, inside in used.items()}
        reader = JoinedReader(name, arrange(groups, replace(request, among_others=True)))
    if left_out := [path for path in visible if kinds[path] and path not in kept]:
        more = f" and {len(left_out) - 1} more" if len(left_out) > 1 else ""
        reader.note(f"Left out as unlike the other files: {quote(left_out[0])}{more}.")
    return reader


def _kind_by_content(file: File) -> str | None:
    try:
        return identify(file)[1].opener
    except InputError:
        return None
