"""Putting files in order of time, and reading them as one or several clips."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from wast.clip import Clip
from wast.errors import InputError
from wast.io.axes import AmbiguousInputError, listed
from wast.io.files import File, LengthChangedError, quote, reading
from wast.io.formats import open_file
from wast.io.names import stamp_in
from wast.io.reader import Reader, Request, Size
from wast.io.scaling import resize
from wast.io.variables import UnknownVariableError

_OPENED_AT_ONCE = 300
"""In a folder with more files than this, a sample stands for the rest until they are read."""


@dataclass
class Piece:
    """One clip of one file, which is opened when it is first needed."""

    file: File
    request: Request
    clip: int = 0
    times: np.ndarray | None = None
    assumed_still: bool = False

    @cached_property
    def reader(self) -> Reader:
        return open_file(self.file, self.request)

    @property
    def opened(self) -> bool:
        return "reader" in vars(self)

    @property
    def length(self) -> int:
        return 1 if self.assumed_still else self.reader.lengths[self.clip]


@dataclass
class Run:
    """The pieces that make one clip, in order."""

    name: str
    pieces: list[Piece] = field(default_factory=list)

    @property
    def times(self) -> np.ndarray | None:
        parts = [piece.times for piece in self.pieces if piece.times is not None]
        return np.concatenate(parts) if len(parts) == len(self.pieces) else None


def arrange(folders: dict[str, list[File]], request: Request) -> list[Run]:
    """Files of one frame make a clip for each folder; longer files are a clip each.

    Clips whose times follow on from each other, such as a file a month, are joined.
    """
    runs: list[Run] = []
    lacking: list[UnknownVariableError] = []
    for folder, files in folders.items():
        pieces = _pieces(files, request, lacking)
        if 2 * sum(piece.length == 1 for piece in pieces) > len(pieces):
            runs.append(Run(folder, _in_order(pieces)))
        else:
            runs += [Run(piece.reader.clip_name(piece.clip), [piece]) for piece in pieces]
    if not runs:
        raise lacking[0]
    # Archives of weather keep a file for each variable.
    meanings = [one.reader.meaning for run in runs for one in run.pieces if one.opened]
    if len(names := sorted({one.variable for one in meanings if one.variable and one.units})) > 1:
        raise AmbiguousInputError(
            "The files hold several variables; set variable to one of "
            f"{listed([quote(name) for name in names])}.",
            "variable",
            names,
        )
    if len(runs) > 1 and all(len(run.pieces) == run.pieces[0].length == 1 for run in runs):
        return [Run(runs[0].name, _in_order([run.pieces[0] for run in runs]))]
    return _joined(runs)


def _pieces(
    files: list[File], request: Request, lacking: list[UnknownVariableError]
) -> list[Piece]:
    """The clips of the files. The errors of files without the variable are added to `lacking`."""

    def usable(piece: Piece) -> bool:
        try:
            piece.times = piece.reader.times(0)
        except UnknownVariableError as error:
            lacking.append(error)
        return piece.opened

    pieces = [Piece(file, request) for file in files]
    if len(pieces) > _OPENED_AT_ONCE:
        sample = [*pieces[:: len(pieces) // 16], pieces[-1]]
        if all(usable(piece) and _as_its_name_says(piece) for piece in sample):
            for piece in pieces:
                piece.assumed_still, piece.times = True, stamp_in(piece.file.name)
            return pieces
    pieces = list(filter(usable, pieces))
    named = [stamp_in(piece.file.name) for piece in pieces]
    if all(piece.reader.lengths == (1,) for piece in pieces):
        if not _distinct([piece.times for piece in pieces]) and _distinct(named):
            for piece, stamp in zip(pieces, named, strict=True):
                piece.times = stamp
        return pieces
    clips = []
    for piece in pieces:
        for clip in range(len(piece.reader.lengths)):
            clips.append(replace(piece, clip=clip, times=piece.reader.times(clip)))
            clips[-1].reader = piece.reader
    return clips


def _as_its_name_says(piece: Piece) -> bool:
    """Whether a file is one frame, with no time or the one in its name."""
    stamp = stamp_in(piece.file.name)
    return piece.reader.lengths == (1,) and (
        piece.times is None
        or (stamp is not None and piece.times.dtype.kind == "M" and piece.times[0] == stamp[0])
    )


def _distinct(times: list[np.ndarray | None]) -> bool:
    """Whether all pieces have times of one kind, and no two start together."""
    known = [one for one in times if one is not None]
    kinds = {(one.dtype.kind, getattr(one[0], "calendar", None)) for one in known}
    return len(kinds) == 1 and len({one[0] for one in known}) == len(times)


def _in_order(pieces: list[Piece]) -> list[Piece]:
    if _distinct([piece.times for piece in pieces]):
        return sorted(pieces, key=lambda piece: piece.times[0])  # type: ignore[index]
    for piece in pieces:
        piece.times = None
    return pieces


def _joined(runs: list[Run]) -> list[Run]:
    times = [run.times for run in runs]
    if len(runs) == 1 or not _distinct(times):
        return runs
    timed = sorted(
        ((one, run) for one, run in zip(times, runs, strict=True) if one is not None),
        key=lambda pair: pair[0][0],
    )
    joined = [timed[0][1]]
    for (earlier, _), (later, run) in pairwise(timed):
        steps = [*np.diff(earlier), *np.diff(later)]
        alike = run.pieces[0].reader.frame_shape == joined[-1].pieces[0].reader.frame_shape
        gap = later[0] - earlier[-1]
        if alike and steps and later[0] > earlier[-1] and 2 * gap <= 3 * max(steps):
            joined[-1].pieces += run.pieces
        else:
            joined.append(run)
    return joined


class JoinedReader(Reader):
    """Clips made of several files.

    Frames of one clip must agree in size. Whole clips of pictures may differ: they are cropped
    and scaled to the commonest size, so that all can be trained on together.
    """

    def __init__(self, name: str, runs: list[Run]) -> None:
        self._runs = runs
        self._times = [run.times for run in runs]
        self.files = tuple(dict.fromkeys(one.file.path for run in runs for one in run.pieces))
        self._count()
        opened = [piece for run in runs for piece in run.pieces if piece.opened]
        firsts = [run.pieces[0].reader for run in runs]
        size = Counter(first.frame_shape[1:] for first in firsts).most_common(1)[0][0]
        self._model = next(first for first in firsts if first.frame_shape[1:] == size)
        meaning = self._model.meaning
        channels = meaning.frames.shape[1]
        # Tools that shrink files save a frame without colour as grey.
        if meaning.picture and channels == 1 and any(p.reader.frame_shape[0] == 3 for p in opened):
            channels = 3
        axes = str(meaning.axes) if channels == meaning.frames.shape[1] else "tyxc"
        self.variables = self._model.variables
        self.meaning = replace(
            meaning,
            name=name,
            frames=np.empty((0, channels, *size), np.float32),
            axes=axes if "t" in axes else "t" + axes,
            notes=meaning.notes if len(runs) == 1 else (),
        )
        for run in runs:
            for piece in run.pieces:
                if piece.opened:
                    self._check(piece, run)
        if any(first.frame_shape[1:] != size for first in firsts):
            self.note(f"Clips differ in size, and are cropped and scaled to {size[0]} × {size[1]}.")

    def times(self, clip: int) -> np.ndarray | None:
        return self._times[clip]

    def clip_name(self, clip: int) -> str:
        return self.meaning.name if len(self._runs) == 1 else self._runs[clip].name

    def blocks(self, clip: int, start: int, stop: int, size: Size) -> Iterator[np.ndarray]:
        run, starts = self._runs[clip], self._starts[clip]
        for at in range(np.searchsorted(starts, start, "right") - 1, np.searchsorted(starts, stop)):
            piece, offset = run.pieces[at], int(starts[at])
            self._check(piece, run)
            window = piece.clip, max(start - offset, 0), min(stop - offset, piece.length)
            channels, height, width = piece.reader.frame_shape
            alike = (height, width) == self.frame_shape[1:]
            scaled = size if alike else _covering((height, width), size)
            with reading(piece.file.name):
                try:
                    for block in piece.reader.blocks(*window, scaled):
                        block = block if alike else _centre(resize(block, scaled), size)
                        yield block if channels == self.frame_shape[0] else block.repeat(3, axis=1)
                except LengthChangedError:
                    self._count()
                    raise

    def _count(self) -> None:
        self._starts = [np.cumsum([0, *(one.length for one in run.pieces)]) for run in self._runs]
        self.lengths = tuple(int(starts[-1]) for starts in self._starts)

    def _check(self, piece: Piece, run: Run) -> None:
        """Refuse a file that does not belong with the others."""
        own, common, name = piece.reader.meaning, self.meaning, quote(piece.file.name)
        like = run.pieces[0].reader if common.picture else self._model
        other, shape = quote(like.meaning.name), piece.reader.frame_shape
        grey_among_colour = common.picture and (shape[0], self.frame_shape[0]) == (1, 3)
        if piece.assumed_still and piece.reader.lengths != (1,):
            difference = f"has several frames where {other} has one"
        elif shape[1:] != like.frame_shape[1:]:
            sizes = [" × ".join(map(str, one[1:])) for one in (shape, like.frame_shape)]
            difference = f"has size {sizes[0]} where {other} has {sizes[1]}"
        elif shape[0] != self.frame_shape[0] and not grey_among_colour:
            difference = f"has {shape[0]} channels where the others have {self.frame_shape[0]}"
        elif own.picture != common.picture:
            difference = f"differs in bit depth from {quote(self._model.meaning.name)}"
        elif own.units != common.units:
            difference = f"has other units than {other}"
        elif len(self._runs) == 1 and not _same_grid(own, like.meaning):
            difference = f"lies on another grid than {other}"
        else:
            return
        raise InputError(f"{name} {difference}; keep only the files of one sequence together.")


def _same_grid(first: Clip, second: Clip) -> bool:
    pairs = [(one, two) for one, two in ((first.y, second.y), (first.x, second.x)) if one and two]
    return all(np.allclose(one.values, two.values, equal_nan=True) for one, two in pairs)


def _covering(own: Size, size: Size) -> Size:
    """The smallest size with the proportions of `own` that covers `size`."""
    factor = max(size[0] / own[0], size[1] / own[1])
    return max(size[0], round(own[0] * factor)), max(size[1], round(own[1] * factor))


def _centre(block: np.ndarray, size: Size) -> np.ndarray:
    top, left = (block.shape[2] - size[0]) // 2, (block.shape[3] - size[1]) // 2
    return block[..., top : top + size[0], left : left + size[1]]
