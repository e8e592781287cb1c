"""Divide clips into training, validation and test parts that share no frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wast.errors import InputError

_HELD_OUT = 0.1


@dataclass(frozen=True)
class Part:
    """The frames `start` to `stop` of one clip."""

    clip: int
    start: int
    stop: int
    earliest: int = 0
    """The frame since which the clip has run without a gap."""

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Split:
    train: list[Part]
    validation: list[Part]
    test: list[Part]
    description: str


def split(lengths: Sequence[int], in_frames: int, out_frames: int) -> Split:
    """Hold out the last tenth for the test and the tenth before it for validation.

    Three or more clips are split by clip, as long as that leaves most frames to train on; else
    each long clip is split by time.
    """
    window = in_frames + out_frames
    clips = [Part(clip, 0, length) for clip, length in enumerate(lengths) if length >= window]
    short = len(lengths) - len(clips)
    note = f" Left out: {short} of under {window} frames." if short else ""
    divisible = any(len(clip) >= 3 * window for clip in clips)

    held = max(round(_HELD_OUT * len(clips)), 1)
    train, validation, test = clips[: -2 * held], clips[-2 * held : -held], clips[-held:]
    starved = sum(map(len, train)) < sum(map(len, clips)) / 4
    if train and not (starved and divisible):
        counts = f"{len(train)} to train, {held} to validate and the last {held} to test"
        return Split(train, validation, test, f"Split by clip: {counts}.{note}")
    if not divisible:
        most = longest_window(lengths)
        cure = f"ask for at most {most} in all with --in-frames and --out-frames"
        raise InputError(
            f"Windows of {in_frames} + {out_frames} frames need one clip of {3 * window} frames or "
            f"three of {window}, to train, validate and test on separate ones, but the longest has "
            f"{max(lengths)}; {cure if most > 1 else 'use more frames'}."
        )

    thirds = [_by_time(clip, window, out_frames) for clip in clips if len(clip) >= 3 * window]
    train, validation, test = (list(parts) for parts in zip(*thirds, strict=True))
    train += [clip for clip in clips if len(clip) < 3 * window]
    if len(clips) == 1:
        sizes = [f"frames {part.start}-{part.stop - 1}" for part in thirds[0]]
    else:
        sizes = [f"{sum(map(len, parts))} frames" for parts in (train, validation, test)]
    words = "Split by time: {} to train, {} to validate and {} to test.".format(*sizes)
    return Split(train, validation, test, words + note)


def between_gaps(part: Part, gaps: Sequence[int]) -> list[Part]:
    """Cut a part at each of the frames, in rising order, that come after a gap in time."""
    earlier = [gap for gap in gaps if gap <= part.start]
    edges = [part.start, *(gap for gap in gaps if part.start < gap < part.stop), part.stop]
    earliest = [max(earlier, default=0), *edges[1:-1]]
    return [
        Part(part.clip, *bounds, first)
        for bounds, first in zip(pairwise(edges), earliest, strict=True)
    ]


def longest_window(lengths: Sequence[int]) -> int:
    """The most frames a window can have for `split` to succeed."""
    ranked = sorted(lengths, reverse=True)
    return max(ranked[0] // 3, ranked[2] if len(ranked) > 2 else 0)


def _by_time(clip: Part, window: int, gap: int) -> tuple[Part, Part, Part]:
    # Frames next to each other are nearly the same, so a gap comes before each held-out part.
    # A short clip gives up the gap before it gives up a window.
    spare = len(clip) - 3 * window
    held = max(round(_HELD_OUT * len(clip)), window + min(spare // 8, 3))
    gap = min(gap, (len(clip) - 2 * held - window + 2) // 4)
    test = len(clip) - held
    validation = test - gap - held
    return (
        Part(clip.clip, 0, validation - gap),
        Part(clip.clip, validation, validation + held),
        Part(clip.clip, test, len(clip)),
    )
