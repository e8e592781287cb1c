"""Telling a file's format by its first bytes, and handing it to the module that reads it."""

import re
from dataclasses import dataclass, replace
from importlib import import_module

from wast.errors import InputError
from wast.io.files import File, quote, reading
from wast.io.reader import Reader, Request


@dataclass(frozen=True)
class Format:
    """A family of files. `opener` is a function of a module in this package."""

    kind: str
    opener: str
    signature: bytes
    suffixes: str


FORMATS = (
    Format("a NumPy array", "npy.open_npy", rb"\x93NUMPY", ".npy"),
    Format("a NumPy archive", "npy.open_npz", rb"PK\x03\x04", ".npz"),
    Format("a MATLAB file", "matlab.open_matlab", rb"MATLAB \d|.{124}\x00\x01IM", ".mat"),
    Format("a NetCDF file", "netcdf.open_classic", rb"CDF[\x01\x02\x05]", ".nc .cdf .nc3 .netcdf"),
    Format(
        "an HDF5 or NetCDF file",
        "hdf5.open_hdf5",
        rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n",
        ".h5 .hdf5 .hdf .he5 .nc .nc4 .cdf .netcdf .mat",
    ),
    Format("a TIFF file", "tiff.open_tiff", rb"II[*+]\x00|MM\x00[*+]", ".tif .tiff .btf .lsm .stk"),
    Format(
        "a picture",
        "images.open_image",
        rb"GIF8[79]a|\x89PNG|\xff\xd8\xff|RIFF....WEBP|BM....\x00\x00|P[1-6]\s+[#\d]|....ftypavi[fs]",
        ".gif .png .apng .jpg .jpeg .jfif .webp .bmp .pgm .ppm .pbm .pnm .avif",
    ),
    Format(
        "a video",
        "video.open_video",
        rb"....(ftyp|moov|mdat|wide|free|skip)|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|OggS|0&\xb2u"
        rb"|YUV4MPEG2|\x00\x00\x01[\xba\xb3]|(G.{187}){3}|(....G.{187}){3}",
        ".mp4 .m4v .mov .webm .mkv .avi .mpg .mpeg .ts .mts .m2ts .wmv .flv .ogv .3gp .y4m",
    ),
    # Bulletins put a short heading before the message.
    Format(
        "a GRIB file", "grib.open_grib", rb".{0,80}GRIB...[\x01\x02]", ".grib .grb .grib2 .grb2"
    ),
)

READ_SUFFIXES = tuple(
    dict.fromkeys([*" ".join(one.suffixes for one in FORMATS).split(), ".zip", ".zarr", ".gz"])
)

_USUAL = "use a video, an animation, a folder of frames, or a NumPy, NetCDF, HDF5 or TIFF file"

# What people bring instead of a sequence, and what to tell them.
_MISTAKES = {
    rb"ID3|\xff[\xe2-\xfb]|RIFF....WAVE|fLaC": f"is audio only, with no video frames; {_USUAL}",
    rb"\x80[\x02-\x05]": "is a Python pickle, which could run code; save frames with numpy.save",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data; fetch it with git lfs pull",
    rb"\s*(#EXTM3U|ffconcat)": "is a playlist that points to other files; use the video itself",
    rb"(?i)\s*<(!doctype html|html)": "is a web page, perhaps a failed download; download it again",
    rb"\x0e\x03\x13\x01": "is HDF4, which is not read; convert it with h4toh5",
    rb"....ftyp(hei[cx]|mif1)": "is a HEIC photo, which is not read; export it as JPEG",
    rb"Rar!|7z\xbc\xaf|BZh\d|\xfd7zXZ|.{257}ustar": "is an archive but not a ZIP; unpack it first",
    rb".{7}\x00\{\"": "is a checkpoint, not a sequence; give it as the model instead",
}


def identify(file: File) -> tuple[File, Format]:
    """Find what a file holds, whatever its name says, looking through gzip."""
    name = quote(file.name)
    with reading(file.name):
        if (head := file.head()).startswith(b"\x1f\x8b") and not file.gzipped:
            file = replace(file, gzipped=True)
            head = file.head()
    if not head:
        raise InputError(f"{name} is empty; copy or save it again.")
    for signature, message in _MISTAKES.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{name} {message}.")
    for format in FORMATS:
        if re.match(format.signature, head, re.DOTALL):
            return file, format
    if len(head) > 8 and not re.search(rb"[\x00-\x08]", head):
        raise InputError(f"{name} is text or a table, with no frames in it; {_USUAL}.")
    if file.suffix in READ_SUFFIXES:
        raise InputError(
            f"{name} does not start like a {file.suffix} file, so it is misnamed, cut off or "
            "damaged; copy or save it again."
        )
    raise InputError(f"{name} is not in a format that can be read; {_USUAL}.")


def open_file(file: File, request: Request) -> Reader:
    """Open one file that is not a ZIP of others."""
    file, format = identify(file)
    module, function = format.opener.split(".")
    with reading(file.name, format.kind):
        reader = getattr(import_module(f"wast.io.{module}"), function)(file, request)
    reader.files = (file.path,)
    if file.suffix in READ_SUFFIXES and file.suffix not in [*format.suffixes.split(), ".zip"]:
        reader.note(f"{quote(file.name)} is {format.kind} despite its name, and is read as one.")
    return reader
