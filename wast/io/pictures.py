"""Clips as things to look at: MP4, GIF, PNG frames, and an animation in a notebook."""

import base64
import html
import io
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, PngImagePlugin

from wast.clip import Clip
from wast.io.scaling import fitted, resize

Range = tuple[float, float]

PNG_MARK = "WaST frames"
"""In every PNG frame that is saved, so that only such frames are ever replaced."""
_USUAL_FPS = 5.0
_NOTEBOOK_SIDE = 320
_NOTEBOOK_FRAMES = 100


def display_range(clip: Clip) -> Range:
    """The values that show as black and as white."""
    low, high = clip.value_range()
    # Floats without units that stay near 0..1 are a picture in all but type.
    if clip.picture or np.isnan(low) or (not clip.units and low >= -0.5 and 0.25 <= high <= 1.5):
        return 0, 1
    return (low, high) if low < high else (min(low, 0), max(high, 1))


def render(clip: Clip, value_range: Range | None = None) -> Iterator[np.ndarray]:
    """Yield uint8 frames, `[height, width]` or `[height, width, 3]`, with north up on a map.

    Values outside the range are clipped and missing ones are black. Channels that are not
    colours lie side by side.
    """
    low, high = value_range or display_range(clip)
    channels = clip.frames.shape[1]
    colour = (channels == 3 and not clip.units and not clip.channels) or (
        channels == 4 and clip.picture
    )
    for frame in clip.frames[:, :, ::-1] if clip.south_up else clip.frames:
        shades = np.nan_to_num(np.clip((frame - low) / (high - low), 0, 1))
        values = np.rint(255 * shades).astype(np.uint8)
        yield np.dstack(list(values[:3])) if colour else np.hstack(list(values))


def write_mp4(clip: Clip, path: Path, value_range: Range | None) -> None:
    """H.264 in 4:2:0, which every browser plays. Its sides are even, so an edge may repeat."""
    import av
    from av.video.reformatter import Colorspace

    rate = Fraction(clip.fps or _USUAL_FPS).limit_denominator(1001)
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate, {"crf": "14", "preset": "veryfast"})
        stream.cctx.pix_fmt = "yuv420p"
        # Unless told, players guess the colour matrix from the size. 6 is BT.601, FFmpeg's default.
        stream.cctx.colorspace = 6
        for number, values in enumerate(render(clip, value_range)):
            rgb = np.dstack([values] * 3) if values.ndim == 2 else values
            rgb = np.pad(rgb, [(0, len(rgb) % 2), (0, rgb.shape[1] % 2), (0, 0)], mode="edge")
            if number == 0:
                stream.cctx.height, stream.cctx.width = rgb.shape[:2]
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU601)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def write_gif(clip: Clip, path: Path, value_range: Range | None) -> None:
    with path.open("wb") as stream:
        _encode_gif(clip, stream, value_range)


def _encode_gif(clip: Clip, stream: BinaryIO, value_range: Range | None) -> None:
    """Write frame by frame: `Image.save` merges equal frames, and a forecast may have many."""
    # Browsers slow anything under 20 ms down to 100.
    delay = max(20, 10 * round(100 / (clip.fps or _USUAL_FPS)))
    for number, values in enumerate(render(clip, value_range)):
        image = Image.fromarray(values)
        if image.mode == "RGB":
            image = image.quantize(method=Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
        if number == 0:
            stream.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        own_palette = image.mode == "P"
        stream.writelines(
            GifImagePlugin.getdata(image, duration=delay, include_color_table=own_palette)
        )
    stream.write(b";")


def png_frames(clip: Clip, value_range: Range | None) -> Iterator[bytes]:
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", PNG_MARK)
    for values in render(clip, value_range):
        encoded = io.BytesIO()
        Image.fromarray(values).save(encoded, "PNG", compress_level=3, pnginfo=text)
        yield encoded.getvalue()


def to_html(clip: Clip) -> str:
    """A small looping animation with the description below it."""
    caption = html.escape(clip.describe())
    if not clip.frames.size:
        return f"<p>{caption}</p>"
    shown = clip[:_NOTEBOOK_FRAMES]
    if len(shown) < len(clip):
        caption += f" The first {len(shown)} frames are shown."
    size = fitted(clip.frames.shape[2], clip.frames.shape[3], _NOTEBOOK_SIDE)
    encoded = io.BytesIO()
    _encode_gif(replace(shown, frames=resize(shown.frames, size)), encoded, display_range(clip))
    return (
        f'<figure style="margin:0"><img alt="The clip, playing" src="data:image/gif;base64,'
        f'{base64.b64encode(encoded.getvalue()).decode()}" style="max-width:100%;'
        f'min-width:{_NOTEBOOK_SIDE * size[1] // max(size)}px;image-rendering:pixelated">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
