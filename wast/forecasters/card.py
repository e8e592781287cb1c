"""What a checkpoint says about itself."""

from dataclasses import dataclass, field
from typing import Any

from wast.errors import InputError, unknown


@dataclass(frozen=True)
class Preprocessing:
    """What happens to frames on their way into the network and out of it."""

    normalisation: str = "none"
    """`dataset`: by `mean` and `std`. `clip`: channels go through one at a time, each scaled by
    its own past, so that any data fits. `none`: as they are."""
    mean: list[float] = field(default_factory=list)
    std: list[float] = field(default_factory=list)
    base: str = "none"
    """What the network's output corrects: `none`, the `last` frame, or optical `flow`."""
    minimum: float | None = None
    maximum: float | None = None
    """Bounds that the data never passes, in its own units; forecasts are clipped to them."""
    bgr: bool = False
    """Whether the network takes and gives its channels in reverse order."""
    splatting: bool = False
    """Whether a network that corrects flow is also shown where moving things will arrive."""

    def __post_init__(self) -> None:
        for kind, value, choices in (
            ("normalisation", self.normalisation, ("dataset", "clip", "none")),
            ("base", self.base, ("none", "last", "flow")),
        ):
            if value not in choices:
                raise unknown(kind, value, choices)
        if self.base == "flow" and self.normalisation != "clip":
            raise InputError('The base "flow" works only with the normalisation "clip".')


@dataclass
class Card:
    """Enough to rebuild a model, and its record. Every value is JSON."""

    model: str
    options: dict[str, Any]
    in_shape: tuple[int, int, int, int]
    """Frames, channels, height and width of the past that it was trained on."""
    out_frames: int
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    trained_on: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def in_frames(self) -> int:
        return self.in_shape[0]

    @property
    def channels(self) -> int | None:
        """The channels that a clip must have, or None if any number will do."""
        return None if self.preprocessing.normalisation == "clip" else self.in_shape[1]
