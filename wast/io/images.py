"""Pictures and animations: GIF, PNG, WebP, JPEG and the like, as a browser shows them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wast import limits
from wast.errors import InputError
from wast.io import radar
from wast.io.arrays import ArrayReader
from wast.io.files import File, quote
from wast.io.reader import Reader, Request, Size, meaning_of
from wast.io.stored import Index, Stored

# Named, because others among Pillow's formats start programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "AVIF")
_DEEP = ("I", "I;16", "I;16B", "F")


def open_image(file: File, request: Request) -> Reader:
    if not (product := radar.picture_product(file.head())):
        return ImageReader(file)
    with _opened(file) as image:
        shape = (image.height, image.width)
    load = partial(_load_bytes, file)
    field = Stored(product.variable, shape, np.dtype("u1"), load, ("y", "x"), product.attributes)
    return ArrayReader(file.name, [field, Stored.of("time", np.array(product.time))], Request())


def _load_bytes(file: File, index: Index) -> np.ndarray:
    with _opened(file) as image:
        return np.asarray(image)[index]


@contextmanager
def _opened(file: File) -> Iterator[Image.Image]:
    try:
        with file.open_seekable() as stream, Image.open(stream, formats=_FORMATS) as image:
            limits.check_frame(quote(file.name), 1, image.height, image.width)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(
            f"{quote(file.name)} has frames past the limit of "
            f"{limits.current().frame_pixels / 1e6:.3g} million pixels; save it at a smaller size."
        ) from error


class ImageReader(Reader):
    """One picture or animation. Transparent parts show white, and 16 bits keep their values."""

    def __init__(self, file: File) -> None:
        self._file = file
        with _opened(file) as image:
            # A phone's JPEG may hold a preview, and an APNG a poster, that is not a frame.
            self._first = int(bool(image.info.get("default_image")))
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1) - self._first
            # An animation can only be decoded from its start.
            limits.check_unpacked(quote(file.name), frames * image.height * image.width * 3)
            exif = image.getexif() if "exif" in image.info else Image.Exif()
            self._turned = exif.get(ExifTags.Base.Orientation, 1) != 1
            sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            height, width = image.size if sideways else image.size[::-1]
            self._deep_colour = image.format == "PNG" and image.mode in ("RGB", "RGBA")
            self._deep_colour &= frames == 1 and file.head()[24] == 16  # IHDR's bit depth.
            # A GIF that starts grey may go on in colour.
            grey = image.mode in ("1", "L", "LA") and (image.format != "GIF" or frames == 1)
            self._mode = image.mode if image.mode in _DEEP else "L" if grey else "RGB"
            if frames > 1:
                image.seek(self._first)
                image.load()
            delay = image.info.get("duration") if frames > 1 else None
            self._taken = _taken(exif)
        self.lengths, self.still = (frames,), frames == 1
        self.meaning = meaning_of(
            file.name,
            (3 if self._mode == "RGB" else 1, height, width),
            picture=self._mode not in _DEEP and not self._deep_colour,
            axes="tyxc" if self._mode == "RGB" else "tyx",
            fps=1000 / delay if delay else None,
        )

    def times(self, clip: int) -> np.ndarray | None:
        return self._taken if self.still else None

    def blocks(self, clip: int, start: int, stop: int, size: Size) -> Iterator[np.ndarray]:
        if self._deep_colour:
            yield self._sixteen_bits()
            return
        delays = set()
        with _opened(self._file) as image:
            if self.still and size != self.frame_shape[1:]:
                image.draft(None, (2 * max(size),) * 2)  # JPEG can skip detail that is not wanted.
            for frame in range(stop):
                image.seek(self._first + frame)
                limits.check_frame(quote(self._file.name), 1, image.height, image.width)
                if frame < start:
                    image.load()  # Pillow composites an APNG wrongly when it skips frames itself.
                    continue
                values = np.asarray(self._flattened(image))
                yield np.atleast_3d(values).transpose(2, 0, 1)[None]
                delays.add(image.info.get("duration") or 0)
        # A GIF counts in hundredths of a second, so 30 frames a second alternate 30 and 40 ms.
        if max(delays) - min(delays) > 10:
            self.note("Frames last for uneven times; a forecast takes them as equal steps.")

    def _flattened(self, image: Image.Image) -> Image.Image:
        if self._turned:
            image = ImageOps.exif_transpose(image)
        if self._mode in _DEEP:
            return image
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image if image.mode == self._mode else image.convert(self._mode)

    def _sixteen_bits(self) -> np.ndarray:
        """Pillow would drop the lower eight bits of colour."""
        import cv2

        with self._file.open_seekable() as stream:
            encoded = np.frombuffer(stream.read(), np.uint8)
        values = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if values is None:
            raise EOFError
        return values[..., ::-1].transpose(2, 0, 1)[None]


def _taken(exif: Image.Exif) -> np.ndarray | None:
    """When a camera took the picture."""
    details = exif.get_ifd(ExifTags.IFD.Exif)
    fraction = str(details.get(ExifTags.Base.SubsecTimeOriginal, "")).strip("\0 ") or "0"
    stamp = f"{details.get(ExifTags.Base.DateTimeOriginal)}.{fraction}"
    with suppress(ValueError):
        return np.array([datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S.%f")], "datetime64[ms]")
    return None
