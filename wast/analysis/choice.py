"""Which checkpoint suits a clip, from what each card says about its training data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wast.clip import Clip
from wast.errors import InputError
from wast.forecasters import Card, Forecaster, find_checkpoint, list_checkpoints, read_card

_KELVIN = ("k", "degk", "kelvin", "deg_k", "degrees_k")


@dataclass(frozen=True)
class Suitability:
    """How one model stands to one clip."""

    name: str
    misfit: str | None
    """Why it cannot take the clip, or None if it can."""
    other_data: bool
    """Whether it was trained for another kind of data, so that its scores here mislead."""
    trained_on: str
    """Its training data in a few words; empty for a classical forecaster."""


def assess(
    clip: Clip | np.ndarray,
    models: Mapping[str, Forecaster | Card] | None = None,
    prefer: str | None = None,
) -> list[Suitability]:
    """Rank `models`, by default the shipped checkpoints, for `clip`. Cards alone will do.

    First come those trained on such data, then general ones, then classical rules, then those
    trained on other data, and last those that do not fit. `prefer` names a model known to suit.
    """
    clip = Clip.of(clip)
    if models is None:
        models = {name: read_card(find_checkpoint(name)) for name in list_checkpoints()}
    cards = {name: m if isinstance(m, Card) else m.card for name, m in models.items()}
    preferred = cards.get(prefer or "")
    own = {clip.name, preferred.trained_on.get("name") if preferred else None} - {None, ""}
    ranked = []
    for name, card in cards.items():
        model = models[name]
        misfit = _misfit(name, model, clip) if isinstance(model, Card) else model.misfit(clip)
        if card is None:
            kind = "classical"
        elif card.trained_on.get("general"):
            kind = "general"
        elif name == prefer or card.trained_on.get("name") in own or _resembles(card, clip):
            kind = "such"
        else:
            kind = "other"
        standing = ("such", "general", "classical", "other").index(kind)
        baseline = card is None or not card.model.startswith("wast")
        data = str(card.trained_on.get("name", "unnamed data")) if card else ""
        verdict = Suitability(name, misfit, kind == "other", data)
        ranked.append(((misfit is not None, name != prefer, standing, baseline), verdict))
    return [verdict for _, verdict in sorted(ranked, key=lambda pair: pair[0])]


def best_checkpoint(clip: Clip | np.ndarray) -> str:
    """The name of the shipped checkpoint that suits `clip` best."""
    ranking = assess(clip)
    if not ranking:
        raise InputError("No trained model is installed; name one, or use optical-flow.")
    if ranking[0].misfit:
        raise InputError(ranking[0].misfit)
    return ranking[0].name


def _misfit(name: str, card: Card, clip: Clip) -> str | None:
    frames, channels = clip.frames.shape[:2]
    if card.channels not in (None, channels):
        return f"{name} takes {card.channels}-channel frames but these have {channels}."
    if frames < card.in_frames:
        return f"{name} needs {card.in_frames} past frames but got {frames}."
    return None


def _resembles(card: Card, clip: Clip) -> bool:
    """Whether the clip has the grid, units and range of values of the training data. All must
    agree: a general model does well anywhere, and a specialist on the wrong data does not."""
    known, scale = card.trained_on, card.preprocessing
    if tuple(known.get("frame_shape", card.in_shape[1:])) != clip.frames.shape[1:]:
        return False
    if known.get("picture", clip.picture) != clip.picture:
        return False
    if known.get("units") and clip.units and _unit(known["units"]) != _unit(clip.units):
        return False
    mean, std = known.get("mean", scale.mean), known.get("std", scale.std)
    if not (mean and std):
        return False
    recent = np.ma.masked_invalid(clip.frames[-card.in_frames :].astype(np.float64))
    offset = np.abs(recent.mean((0, 2, 3)).filled(np.nan) - mean)
    spread = recent.std((0, 2, 3)).filled(np.nan)
    return bool(((offset <= std) & (spread <= 3 * np.array(std)) & (10 * spread >= std)).all())


def _unit(name: str) -> str:
    return "k" if name.lower() in _KELVIN else name.lower()
