"""The Forecast tab: past, truth and each model's forecast, with errors and scores."""

import numpy as np

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Item, Note, Panel, PixelChart, PixelLine, Scene, Section
from . import parts

_INTRO = (
    "Each model sees the frames up to “now” and forecasts those after it. Press play or drag the "
    "playhead, hover for values, and click a pixel to follow it through time."
)


def scene(study: Study, form: Form) -> Scene:
    comparison, colours = study.comparison, study.colours
    panels = parts.frame_panels(study, comparison, parts.data_scale(study, comparison), colours)
    for panel in panels.values():
        panel.pickable = True
    for label in comparison.forecasts:
        panels[f"forecast {label}"].note = _kind(study, label)
    frames = Section("Frames", "", [*panels.values(), *_caveats(study)])
    pixel = _pixel_chart(study, panels)
    if comparison.truth is None:
        beyond = Note(f"This forecast runs past the end of the sequence. {parts.NO_TRUTH}")
        sections = [frames, Section("Through time", "", [beyond, pixel])]
    else:
        by_lead = study.once("lead", lambda: parts.error_by_lead(study, comparison, colours))
        sections = [frames, _scores(study), *_errors(study)]
        sections.insert(2, Section("Through time", "", [by_lead, pixel]))
    return Scene(_INTRO, study.timeline(), sections)


def _kind(study: Study, label: str) -> str:
    card = study.comparison.model(label).card
    if card is None:
        return "baseline"
    if study.suitability[label].other_data:
        return "trained on other data"
    return "corrects flow" if card.preprocessing.base == "flow" else ""


def _caveats(study: Study) -> list[Item]:
    comparison, label = study.comparison, study.label
    notes: list[Item] = [Note(why, "warning", name) for name, why in comparison.skipped.items()]
    if (suitability := study.suitability[label]).other_data:
        text = (
            f"{label} was trained on other data ({suitability.trained_on}), so expect less of it."
        )
        notes.append(Note(text, "warning", "other data"))
    if (job := study.visit.good_fit) and job.name == label and job.reel.entry is study.reel.entry:
        text = f"{label} was fitted on this sequence, so only its last frames are a fair test."
        notes.append(Note(text, "warning", "fitted"))
    card = comparison.model().card
    if card and card.preprocessing.base == "flow":
        text = (
            f"{label} builds on optical flow: its network corrects what flow predicts, so judge it "
            "against optical-flow alone."
        )
        notes.append(Note(text, title="flow"))
    if (first := comparison.fed_back[label]) is not None:
        text = (
            f"{label} forecasts {first} frames at a time. From +{first + 1} on its own output is "
            "fed back as input; those frames have a dashed outline."
        )
        notes.append(Note(text, title="fed back"))
    return notes


def _scores(study: Study) -> Section:
    scores = study.once("scores", lambda: an.scorecard(study.comparison))
    items: list[Item] = [parts.scorecard(scores, study.colours, study.units)]
    rivals = {label: row["mse"] for label, row in scores.items() if label != study.label}
    if rivals:
        rival = min(rivals, key=lambda label: rivals[label])
        standing = parts.relative(scores[study.label]["mse"], rivals[rival])
        which = ", the best of the others" if len(rivals) > 1 else ""
        text = f"Here the squared error of {study.label} is {standing} that of {rival}{which}."
        items.insert(0, Note(text, "finding"))
    help = (
        "Over this window and all channels. Errors should be low and the rest high; a skill of 0 "
        "is no better than the last frame."
    )
    return Section("Scores", help, items)


def _errors(study: Study) -> list[Section]:
    comparison = study.comparison
    errors = {label: np.subtract(*comparison.scored(label)) for label in comparison.forecasts}

    def section(title: str, help: str, maps: dict[str, np.ndarray], scale: scales.Scale) -> Section:
        panels = [
            Panel(
                label,
                frames,
                scale,
                outside="No error at this time",
                fed_back=comparison.fed_back[label],
                colour=study.colours[label],
                pickable=True,
            )
            for label, frames in maps.items()
        ]
        return Section(title, help + study.colour_note, panels, size="medium")

    signed = {label: study.plane(error) for label, error in errors.items()}
    absolute = {label: study.plane(np.abs(error)) for label, error in errors.items()}
    return [
        section(
            "Signed error",
            "Forecast minus truth: red is too high, blue too low. Red beside blue means that "
            "something was put in the wrong place.",
            signed,
            scales.diverging(signed.values(), study.units),
        ),
        section(
            "Absolute error",
            "The brighter, the further off.",
            absolute,
            scales.magnitude(absolute.values(), study.units),
        ),
    ]


def _pixel_chart(study: Study, panels: dict[str, Panel]) -> PixelChart:
    lines = []
    for name, panel in panels.items():
        style = charts.line_style(panel.title if panel.colour else name, panel.colour or charts.INK)
        if name == "past":
            style["line"]["dash"] = "dot"
        lines.append(PixelLine(panel.frames, panel.start, style))
    value = "mean of the colours" if study.channel is None else "value"
    times = len(study.comparison.past) + study.comparison.steps
    layout = charts.layout(
        "frames from now", parts.with_units(value, study.units), counted=times <= 12
    )
    return PixelChart("One pixel", lines, layout)
