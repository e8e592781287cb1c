"""How much the project accepts. `docs/formats.md` explains each limit."""

import os
from dataclasses import dataclass, fields, replace

from wast.errors import InputError

GIGABYTE = 2**30


@dataclass(frozen=True)
class Limits:
    """The limits on one's own computer. `WAST_LIMIT_HORIZON=5000` and the like change one."""

    upload_bytes: int = 20 * GIGABYTE
    """One upload to the explorer. Files opened by path may have any size."""
    frame_pixels: int = 8192 * 8192
    """Height times width of a frame as it is stored."""
    decoded_bytes: int = 4 * GIGABYTE
    """The float32 frames of one read or forecast, and any piece that must be unpacked whole."""
    unpacked_bytes: int = 32 * GIGABYTE
    """What a compressed stream that has no index may expand to."""
    files: int = 200_000
    """Files in a folder or archive."""
    frames: int = 10_000_000
    """Frames in a clip, and clips in a file."""
    horizon: int = 1000
    """Steps in one forecast."""
    fit_seconds: int = 3600
    """Training time of one Fit in the explorer."""


# A Space has 16 GB of memory and 50 GB of disk for all of its visitors together.
ON_A_SPACE = Limits(
    upload_bytes=2 * GIGABYTE,
    decoded_bytes=GIGABYTE,
    unpacked_bytes=8 * GIGABYTE,
    files=20_000,
    frames=1_000_000,
    horizon=100,
    fit_seconds=120,
)


def current() -> Limits:
    """The limits in force: tighter on a Hugging Face Space, and as the environment sets them."""
    changes = {}
    for field in fields(Limits):
        setting = f"WAST_LIMIT_{field.name.upper()}"
        if text := os.environ.get(setting):
            if not text.isdecimal():
                raise InputError(f"{setting} must be a whole number, but is {text!r}.")
            changes[field.name] = int(text)
    return replace(ON_A_SPACE if os.environ.get("SPACE_ID") else Limits(), **changes)


def format_bytes(count: float) -> str:
    """Write a size as people say it: `1.5 GB`."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:,.1f} TB"


def check_horizon(steps: int) -> None:
    """Refuse a forecast of no steps, or of more than the limit."""
    most = current().horizon
    if not 1 <= steps <= most:
        raise InputError(f"A forecast has from 1 to {most} steps, not {steps}.")


def check_frame(name: str, channels: int, height: int, width: int) -> None:
    """Refuse frames that are too large to decode even one at a time."""
    most = current().frame_pixels
    if height * width > most or channels * height * width > 4 * most:
        raise InputError(
            f"{name} has frames of {channels} × {height} × {width} values, past the limit of "
            f"{most / 1e6:.3g} million pixels in four channels; save it at a smaller size."
        )


def check_decoded(what: str, size: int, remedy: str) -> None:
    """Refuse to hold `size` bytes in memory, if that is past the limit."""
    if size > (most := current().decoded_bytes):
        raise InputError(
            f"{what} would take {format_bytes(size)} in memory, past the limit of "
            f"{format_bytes(most)}; {remedy}."
        )


def check_unpacked(name: str, size: int) -> None:
    """Refuse a compressed stream that expands to `size` bytes, if that is past the limit."""
    if size > (most := current().unpacked_bytes):
        raise InputError(
            f"{name} would expand to {format_bytes(size)}, past the limit of "
            f"{format_bytes(most)}; save a shorter or smaller part of it."
        )


def check_count(name: str, count: int, things: str, most: int) -> None:
    """Refuse more than `most` files, frames or clips."""
    if count > most:
        raise InputError(f"{name} has more than the limit of {most:,} {things}; use a part of it.")
