"""Video, upright and in RGB, with the frames that decode whatever the header claims.

Opening lists the packets without decoding them. Frames are then numbered by counting from a
keyframe and never by time stamp, since stamps may be missing, repeated or out of order.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from wast import limits
from wast.errors import InputError
from wast.io.files import File, LengthChangedError, quote
from wast.io.reader import Reader, Request, Size, meaning_of

# FFmpeg also reads playlists, which name other files and addresses.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,yuv4mpegpipe"
# These do not say how long a packet is, so only decoding shows whether the last one is whole.
_UNFRAMED = ("mpeg", "mpegts", "mpegvideo")
_TS_BYTES = (188, 192, 204)  # A transport stream is made of cells of one of these sizes.
_PROBED_PACKETS = 4
_UNCODED_BYTES = 20  # An MPEG-4 packet this small may say only "no frame here".
_FLAGS = [("key", "?"), ("torn", "?"), ("doubtful", "?")]
_PACKET = np.dtype([("position", "i8"), ("stamp", "f8"), ("frames", "i4"), *_FLAGS])


def open_video(file: File, request: Request) -> Reader:
    return VideoReader(file)


class VideoReader(Reader):
    """The main video stream of a file."""

    def __init__(self, file: File) -> None:
        self._file = file
        with self._opened() as (container, stream):
            decoder = stream.cctx
            limits.check_frame(quote(file.name), 3, decoder.height, decoder.width)
            self._frame_bytes = decoder.height * decoder.width * 3 // 2
            rows = (_list(packet, decoder.name) for packet in _packets(container, stream))
            most = limits.current().frames
            self._packets = np.fromiter(islice(rows, most + 1), _PACKET)
            limits.check_count(quote(file.name), len(self._packets), "frames", most)
            self._reorders = bool(decoder.has_b_frames)
            # AVI has no presentation times, and FFmpeg makes some up.
            unstamped = container.format.name == "avi" or np.isnan(self._packets["stamp"]).any()
            self._stamped = not unstamped
            rate, time_base, claimed = stream.average_rate, stream.time_base, stream.frames
            rate = rate or stream.guessed_rate
            unframed = container.format.name in _UNFRAMED
            if container.format.name == "mpegts" and all(container.size % n for n in _TS_BYTES):
                self._packets["torn"][-1:] = True
        self._keys = np.union1d([0], np.flatnonzero(self._packets["key"]))
        self._counted = False
        torn = (unframed or self._packets["torn"][-1:].any()) and self._drop_torn_end()
        stamps = self._packets["stamp"]
        first = self._count_frames()
        self._sideways, self._flips = _orientation(first)
        height, width = (
            (first.width, first.height) if self._sideways else (first.height, first.width)
        )
        # Deep grey is a measurement, such as heat or depth, so it keeps its values.
        deep = first.format.name.startswith("gray") and first.format.components[0].bits > 8
        self._pixels = first.format.name if deep else "rgb24"
        shown = np.sort(stamps[self._packets["frames"] > 0])
        gaps = np.diff(shown) * float(time_base or 0) if self._stamped else np.empty(0)
        self.meaning = meaning_of(
            file.name,
            (1 if deep else 3, height, width),
            picture=not deep,
            axes="tyx" if deep else "tyxc",
            fps=float(1 / gaps.mean()) if gaps.any() else float(rate) if rate else None,
        )
        if gaps.any() and np.ptp(gaps) > 0.25 * np.median(gaps):
            self.note(
                f"Time steps are uneven, from {1000 * gaps.min():.0f} to {1000 * gaps.max():.0f} "
                "ms; a forecast takes them as equal."
            )
        if torn or claimed > len(self._packets):
            self.note(f"The video is cut off or has dropped frames: {self.lengths[0]} are whole.")

    def blocks(self, clip: int, start: int, stop: int, size: Size) -> Iterator[np.ndarray]:
        height, width = size[::-1] if self._sideways else size
        scaling: dict[str, Any] = {"height": height, "width": width, "interpolation": "AREA"}
        converter = VideoReformatter()
        done = 0
        with closing(self._frames_from(start)) as frames:
            for frame in islice(frames, stop - start):
                options = {} if (frame.height, frame.width) == (height, width) else scaling
                converted = converter.reformat(frame, format=self._pixels, **options)
                values = np.atleast_3d(converted.to_ndarray()).transpose(2, 0, 1)
                values = values.swapaxes(1, 2) if self._sideways else values
                yield np.flip(values, self._flips)[None]
                done += 1
        if done < stop - start and not self._counted:
            self._recount(0, len(self._packets))
            self.note(f"The video is damaged: {self.lengths[0]} of its frames decode.")
            raise LengthChangedError

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        guard: dict[str, Any] = {"max_pixels": str(limits.current().frame_pixels)}
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none", **guard}
        with (
            self._file.open_seekable() as data,
            av.open(data, "r", options=options) as container,
        ):
            cover = av.stream.Disposition.attached_pic
            streams = [one for one in container.streams.video if not one.disposition & cover]
            if not streams:
                raise InputError(
                    f"{quote(self._file.name)} has no video stream, at most audio; use a video."
                )
            if not (streams := [one for one in streams if one.cctx]):
                raise InputError(
                    f"{quote(self._file.name)} uses an unknown codec; export it as H.264."
                )
            stream = max(streams, key=lambda one: one.cctx.width * one.cctx.height)
            stream.cctx.options = guard
            if stream.cctx.width * stream.cctx.height > 2**20:
                stream.cctx.thread_type = "AUTO"
            yield container, stream

    def _decode(self, first: int, stop: int | None = None) -> Any:
        """Yield the frames of packets `first` to `stop`, each with its packet's number as `pts`."""
        with self._opened() as (container, stream):
            decoder = stream.cctx
            packets = enumerate(_packets(container, stream))
            if first:
                # The first packet can name the encoder, whose quirks the decoder then follows.
                with suppress(av.FFmpegError):
                    decoder.decode(next(packets)[1])
                decoder.flush_buffers()
                packets = self._seek(container, stream, first)
            for number, packet in packets:
                if number in (stop, len(self._packets)):
                    break
                if number >= first:
                    packet.pts = number
                    with suppress(av.FFmpegError):  # Players, too, skip a damaged packet.
                        yield from decoder.decode(packet)
            with suppress(av.FFmpegError):
                yield from decoder.decode(None)

    def _seek(self, container: Any, stream: Any, target: int) -> Any:
        """Number the packets from somewhere at or before `target`."""
        positions = self._packets["position"]
        earlier = self._keys[self._keys <= target][:-4:-1]
        for stamp in self._packets["stamp"][earlier]:
            with suppress(av.FFmpegError, StopIteration, ValueError):
                container.seek(int(stamp), stream=stream)
                packets = _packets(container, stream)
                landed = next(packets)
                (number,) = np.flatnonzero(positions == landed.pos)
                # In an MPEG stream the first packet after a seek can be part of one.
                if number <= target and landed.is_keyframe and self._packets["key"][number]:
                    break
        else:
            with self._opened() as (container, stream):
                yield from enumerate(_packets(container, stream))
            return
        yield from enumerate(chain([landed], packets), int(number))

    def _frames_from(self, start: int) -> Any:
        """Yield the frames that sequential decoding gives, from number `start` on."""
        made = self._packets["frames"]
        before = np.concatenate([[0], np.cumsum(made)])[self._keys]
        group = int(np.searchsorted(before, start, side="right")) - 1
        key, number = int(self._keys[group]), int(before[group])
        warm_up = int(self._keys[max(0, group - 1)]) if self._leans_back(key) else key
        with closing(self._decode(warm_up)) as frames:
            opening = next(frames, None)
            # Containers also mark as keys some frames that cannot be decoded alone.
            if not warm_up or (opening and opening.pts <= key and _stands_alone(opening)):
                wanted = (one for one in chain([opening], frames) if one and one.pts >= key)
                yield from islice(self._checked(wanted, key), start - number, None)
                return
        with closing(self._decode(0)) as frames:
            yield from islice(self._checked(frames, 0), start, None)

    def _checked(self, frames: Iterator[Any], first: int) -> Iterator[Any]:
        """Pass frames on, but stop where one that was counted on has failed to come."""
        owed = self._packets["frames"].copy()
        oldest = first
        for frame in frames:
            owed[frame.pts] -= 1
            while oldest < len(owed) and owed[oldest] <= 0:
                oldest += 1
            if frame.pts - oldest > 32 and not self._counted:  # No codec reorders so far.
                return
            yield frame

    def _leans_back(self, key: int) -> bool:
        """Whether frames stored after a keyframe may show before it, and so need earlier ones."""
        if not self._stamped:
            return self._reorders
        stamps = self._packets["stamp"][key : key + 32]
        return bool((stamps[1:] < stamps[0]).any())

    def _drop_torn_end(self) -> bool:
        """If the file ends inside a frame, leave that out, with any that would show after it.

        A decoder patches such a frame from whatever its buffers hold, and forecasts start there.
        """
        last = len(self._packets) - 1
        start = self._keys[-2:][0] if self._leans_back(self._keys[-1]) else self._keys[-1]
        limits.check_unpacked(quote(self._file.name), int(last - start) * self._frame_bytes)
        faults = {frame.pts: frame.decode_error_flags for frame in self._decode(int(start))}
        if last < 1 or not (self._packets["torn"][last] or faults.get(last)):
            return False
        # The frame that shows last is stored ahead of those that lead up to it.
        shown_last = [*faults][-1] if faults and self._reorders else last
        self._packets = self._packets[: max(1, shown_last)]
        self._keys = self._keys[self._keys < len(self._packets)]
        return True

    def _count_frames(self) -> Any:
        """Decode wherever a packet may not be one frame, and return the first frame."""
        packets = self._packets
        if not len(packets):
            raise EOFError
        first, made = None, 0
        for frame in self._decode(0, _PROBED_PACKETS):
            first, made = first or frame, made + 1
        bounds = [*self._keys.tolist(), len(packets)]
        if made != packets["frames"][:_PROBED_PACKETS].sum():
            # A recording may start in mid-stream. If it stays irregular, as with a packet for
            # each field of a frame, only decoding all of it will tell.
            second, third = (bounds[min(group, len(bounds) - 1)] for group in (1, 2))
            self._recount(0, third)
            if (packets["frames"][second:third] != 1).mean() > 0.25 if third > second else False:
                self._recount(0, len(packets))
        groups = np.unique(
            np.searchsorted(self._keys, np.flatnonzero(packets["doubtful"]), "right")
        )
        if len(groups) > len(self._keys) / 3:
            self._recount(0, len(packets))
        for group in () if self._counted else groups:
            self._recount(bounds[group - 1], bounds[group], warm_up=bounds[max(0, group - 2)])
        self.lengths = (int(packets["frames"].sum()),)
        if first is None:
            with closing(self._decode(0)) as frames:
                first = next(frames)
        return first

    def _recount(self, first: int, stop: int, warm_up: int = 0) -> None:
        limits.check_unpacked(quote(self._file.name), (stop - warm_up) * self._frame_bytes)
        numbers = np.fromiter((frame.pts for frame in self._decode(warm_up, stop)), np.int64)
        self._packets["frames"][first:stop] = np.bincount(numbers, minlength=stop)[first:stop]
        self._counted |= (first, stop) == (0, len(self._packets))
        self.lengths = (int(self._packets["frames"].sum()),)


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    with suppress(av.InvalidDataError, av.EOFError):  # The file ends here.
        yield from (packet for packet in container.demux(stream) if packet.size)


def _list(packet: Any, codec: str) -> tuple[int, float, int, bool, bool, bool]:
    """A packet's row in the index."""
    # Trimming hides frames with an edit list, and VP8 has reference frames that are never shown.
    hidden = packet.is_discard or (codec == "vp8" and not memoryview(packet)[0] & 0x10)
    doubtful = packet.is_corrupt or (codec == "mpeg4" and packet.size <= _UNCODED_BYTES)
    stamp = np.nan if packet.pts is None else packet.pts
    return packet.pos or -1, stamp, int(not hidden), packet.is_keyframe, packet.is_corrupt, doubtful


def _stands_alone(frame: Any) -> bool:
    return frame.pict_type in (PictureType.I, PictureType.NONE) and not frame.is_corrupt


def _orientation(frame: Any) -> tuple[bool, tuple[int, ...]]:
    """Whether to swap rows and columns, and then which axes of `[channel, y, x]` to reverse."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, ()
    # A stored point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    down, across = (b, c) if sideways else (d, a)
    return sideways, tuple(axis for axis, sign in ((1, down), (2, across)) if sign < 0)
