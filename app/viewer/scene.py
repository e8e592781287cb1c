"""What a view shows, as plain data. The viewer draws it, and exports take their numbers from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .form import Control
from .scales import Scale


@dataclass
class Panel:
    """An image that follows the playhead. Time 0 is the last frame that the models saw."""

    title: str
    frames: np.ndarray
    """`[slot, channel, height, width]`, with one channel or three."""
    scale: Scale
    start: int = 1
    """The time of the first slot."""
    span: int | None = None
    """How many times the slots are spread over; by default one each."""
    labels: Sequence[str] | None = None
    """A name for each slot; by default its time."""
    before: np.ndarray | None = None
    """Frames that lead up to `start`, so that a forecast plays on from its past."""
    outside: str = ""
    """What to say at times without a slot; by default the nearest slot stays."""
    fed_back: int | None = None
    """The first slot that the model made from its own output."""
    note: str = ""
    colour: str = ""
    space: str = "frame"
    """`frame`, `spectrum` or `kernel`: hovering marks the same place in panels of one space."""
    pickable: bool = False
    backdrop: np.ndarray | None = None
    """One frame in 0..1 that shows through."""


@dataclass
class Chart:
    """A Plotly figure. `numbers` is what it plots, for exports."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    numbers: dict[str, Any]


@dataclass
class PixelLine:
    frames: np.ndarray
    start: int
    style: dict[str, Any]


@dataclass
class PixelChart:
    """The picked pixel through time. The browser reads it from the frames, so a click is free."""

    title: str
    lines: list[PixelLine]
    layout: dict[str, Any]


@dataclass
class Row:
    label: str
    values: list[float]
    colour: str = ""
    best: list[bool] = field(default_factory=list)


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[Row]


@dataclass
class Note:
    text: str
    tone: str = "plain"
    """`plain`, `finding` or `warning`."""
    title: str = ""
    """Never shown; it tells the notes of one section apart."""


@dataclass
class Node:
    label: str
    row: int
    help: str
    value: str = ""
    """What a click sets; a node without a value is no button."""


@dataclass
class Diagram:
    """Nodes from left to right on rows named by `levels`. A click sets the setting `name`."""

    title: str
    name: str
    value: str
    nodes: list[Node]
    levels: list[str]


Item = Panel | Chart | PixelChart | Table | Note | Diagram


@dataclass
class Section:
    """A card. Its panels come first, over one colour bar for each scale that they use."""

    title: str
    help: str
    items: Sequence[Item]
    controls: Sequence[Control] = ()
    size: str = "large"
    """Of the panels: `large`, `medium` or `small`."""
    group: int | None = None
    """How many panels make a row, where there is room; by default all."""


@dataclass
class Timeline:
    first: int
    last: int
    stamps: Sequence[str]
    fed_back: int | None = None
    names: Sequence[str] | None = None
    """Short labels for the playhead's steps, where those are not frames."""


@dataclass
class Scene:
    intro: str
    timeline: Timeline
    sections: Sequence[Section]
    controls: Sequence[Control] = ()
    follows_pixel: bool = False
    """Whether picking a pixel asks for a new scene, with the setting `traced`."""
    refresh: float | None = None
    """Seconds after which the browser should ask again, while work goes on."""

    def numbers(self) -> dict[str, dict[str, Any]]:
        """Every array, chart and table, by the titles of its section and its own."""
        numbers: dict[str, dict[str, Any]] = {}
        for section in self.sections:
            for item in section.items:
                if (values := _numbers(item)) is not None:
                    numbers.setdefault(section.title, {})[item.title] = values
        return numbers


def _numbers(item: Item) -> Any:
    if isinstance(item, Table):
        return {row.label: dict(zip(item.columns, row.values, strict=True)) for row in item.rows}
    if isinstance(item, Chart):
        return item.numbers
    return item.frames if isinstance(item, Panel) else None
