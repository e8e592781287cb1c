"""The Subbands tab: a clip or the model's features split into wavelet bands, and who blurs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Item, Note, Panel, Scene, Section
from . import parts

_INTRO = (
    "A 3D wavelet transform splits frames into eight half-size bands and loses nothing. The "
    "letters say low (L, an average) or high (H, a difference) along time, height and width."
)
_DEEPEST = 4


def scene(study: Study, form: Form) -> Scene:
    comparison = study.comparison
    subjects = {"input": "Input", "truth": "Truth", "forecast": "Forecast", "error": "Error"}
    if comparison.truth is None:
        del subjects["truth"], subjects["error"]
    if an.has_internals(comparison.model()):
        subjects["features"] = "Model's features"
    subject = form.buttons("of", "Subbands of", subjects)
    if subject == "features":
        return _features(study, form)

    wavelet = form.menu("wavelet", "Wavelet", an.WAVELETS)
    deepest = min(an.max_levels(comparison.past), _DEEPEST)
    depth = int(form.buttons("depth", "Depth", map(str, range(1, deepest + 1))))
    frames = study.plane(_frames(comparison, subject))
    first = 1 - len(frames) if subject == "input" else 1
    last = first + len(frames) - 1
    bands = an.decompose(frames, wavelet, depth)
    sections = []
    for level in range(1, depth + 1):
        starts = range(first, last + 1, 2**level)
        labels = [_times(start, min(start + 2**level - 1, last)) for start in starts]
        kind = "picture" if comparison.history.picture and subject != "error" else subject
        section = _level(bands, level, first, len(starts) * 2**level, labels, kind, study.units)
        if len(frames) <= 2 ** (level - 1):
            section.help += " Only one time step is left here, so the changing bands are empty."
        sections.append(section)
    sections[0].help += study.colour_note
    energy = _energy(an.band_energy(bands), subjects[subject].lower())
    sections += [energy, _blur(study, wavelet, depth)]
    return Scene(_INTRO, study.timeline(first, last), sections, form.take())


def _frames(comparison: an.Comparison, subject: str) -> np.ndarray:
    if subject in ("truth", "error"):
        forecast, truth = comparison.scored()
        return truth if subject == "truth" else forecast - truth
    return (comparison.past if subject == "input" else comparison.forecast()).frames


def _features(study: Study, form: Form) -> Scene:
    internals = study.internals()
    count = max(len(band) for name, band in internals.tensors.items() if ".subbands." in name)
    feature = parts.choose_feature(form, count, "All (root mean square)")
    bands = {name: band[:, None] for name, band in internals.subbands(feature).items()}
    frames = len(study.comparison.past)
    sections = []
    for level in sorted({an.level_of(name) for name in bands}):
        slots = len(bands[f"level{level}.LLL"])
        labels = [f"slot {slot + 1} of {slots}" for slot in range(slots)]
        subject = "magnitudes" if feature is None else "feature"
        section = _level(bands, level, 1 - frames, frames, labels, subject, "")
        section.help = f"What {study.label} split at this level while it made the forecast."
        sections.append(section)
    sections[0].help += study.channel_note
    return Scene(_INTRO, study.timeline(last=0), sections, form.take())


def _level(
    bands: Mapping[str, np.ndarray],
    level: int,
    start: int,
    span: int,
    labels: list[str],
    subject: str,
    units: str,
) -> Section:
    own = {band: bands[f"level{level}.{band}"] for band in an.BANDS}
    coarse, *details = own.values()
    coarse_scale = scales.diverging if subject == "error" else scales.sequential
    detail_scale = scales.magnitude if subject == "magnitudes" else scales.diverging
    scale = dict.fromkeys(own, detail_scale(details, units, "other bands"))
    scale["LLL"] = coarse_scale([coarse], units, "LLL")
    if subject == "picture":
        scale["LLL"] = replace(scale["LLL"], colours=scales.GREY)
    panels = [
        Panel(band, frames, scale[band], start, span, labels, note=an.describe_band(band))
        for band, frames in own.items()
    ]
    help = (
        "The first four bands hold what stays from frame to frame, the last four what changes. "
        "LLL reads √8 times the data."
        if level == 1
        else f"The LLL band of level {level - 1}, split again: features twice as large and slow."
    )
    return Section(f"Level {level}", help, panels, size="medium", group=4)


def _times(first: int, last: int) -> str:
    return " to ".join(dict.fromkeys(map(parts.time_name, (first, last))))


def _energy(shares: Mapping[str, float], subject: str) -> Section:
    series = {subject: {band: 100 * share for band, share in shares.items()}}
    colours = {subject: charts.PALETTE[0]}
    chart = charts.by_band(f"Of the {subject}", series, colours, "% of variance", log=True)
    help = (
        "Most of the variance usually lies in the coarse band. A loss that counts only squared "
        "error therefore has little reason to get the fine ones right."
    )
    return Section("Energy by band", help, [chart])


def _blur(study: Study, wavelet: str, depth: int) -> Section:
    comparison, colours = study.comparison, study.colours

    def measure() -> list[Item]:
        errors = an.error_by_band(comparison, wavelet, depth)
        kept = an.energy_kept(comparison, wavelet, depth)
        ratio = charts.by_band("Detail kept", kept, colours, "energy ÷ the truth's")
        line = {"color": charts.INK, "width": 1, "dash": "dot"}
        ratio.layout["shapes"] = [
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": line}
        ]
        return [charts.by_band("Error by band", errors, colours, "part of the MSE"), ratio]

    help = (
        "A model that blurs keeps less energy than the truth in the fine bands, and stays below "
        "the dotted line. One that is sharp but misplaced reaches the line, with a large error."
    )
    if comparison.truth is None:
        return Section("Who blurs", "", [Note(parts.NO_TRUTH)])
    return Section("Who blurs", help, study.once(("blur", wavelet, depth), measure))
