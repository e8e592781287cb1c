"""The models on offer: shipped checkpoints, the user's own runs, and the classical baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wast.errors import InputError
from wast.forecasters import Card, Forecaster, find_checkpoint, list_checkpoints, load, read_card
from wast.forecasters.classical import CLASSICAL

from .memo import Memo

_PATTERNS = ("*.safetensors", "*/model.safetensors", "*/*/model.safetensors")


@dataclass(frozen=True)
class Checkpoint:
    """One state of a file: a run that is still training gives a new one at each save."""

    path: Path
    saved: int

    @classmethod
    def at(cls, path: Path) -> "Checkpoint":
        return cls(path, path.stat().st_mtime_ns)


class Shelf:
    """Finds checkpoints, and loads each on first use."""

    def __init__(self, places: Sequence[Path] = (), device: str | None = None) -> None:
        self.device = device
        self._places = places
        self._cards, self._models = Memo(1024), Memo(24)
        for place in places:
            if not any(_found_in(place)):
                raise InputError(f"{place} holds no .safetensors checkpoint; name a run's folder.")

    def checkpoints(self) -> dict[str, Checkpoint]:
        """By name, as they are now, so that a new run appears without a restart."""
        found = {name: Checkpoint.at(find_checkpoint(name)) for name in list_checkpoints()}
        for path in dict.fromkeys(path for place in self._places for path in _found_in(place)):
            name = path.parent.name if path.stem == "model" else path.stem
            while name in found or name in CLASSICAL:
                name += " (own)"
            found[name] = Checkpoint.at(path)
        return found

    def names(self) -> list[str]:
        """Every model that loads without options."""
        return [*self.checkpoints(), *(name for name in CLASSICAL if name != "seasonal")]

    def card(self, checkpoint: Checkpoint) -> Card:
        return self._cards.get(checkpoint, lambda: read_card(checkpoint.path))

    def load(self, checkpoint: Checkpoint) -> Forecaster:
        return self._models.get(checkpoint, lambda: load(checkpoint.path, self.device))

    def load_named(self, name: str) -> Forecaster:
        """One of `names()`."""
        return load(name) if name in CLASSICAL else self.load(self.checkpoints()[name])


def _found_in(place: Path) -> Iterator[Path]:
    place = place.resolve()
    if place.is_file():
        yield place
    for pattern in _PATTERNS:
        yield from sorted(path for path in place.glob(pattern) if _is_model(path))


def _is_model(path: Path) -> bool:
    """Beside a run's model lies its training state, which is no checkpoint."""
    return path.stem == "model" or not path.with_stem("model").exists()
