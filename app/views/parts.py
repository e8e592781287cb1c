"""Pieces that several views use."""

from collections.abc import Mapping

import numpy as np

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Chart, Note, Panel, Row, Scene, Section, Table

NO_TRUTH = "No true frames follow this window. Move it earlier to see errors and scores."
_HIGHER_IS_BETTER = ("ssim", "psnr", "skill")


def unavailable(study: Study, intro: str, why: str) -> Scene:
    return Scene(intro, study.timeline(), [Section("Nothing to show yet", "", [Note(why)])])


def no_blocks(study: Study) -> str:
    return f"{study.label} has no wavelet blocks to look into. Choose a WaST model under Model."


def time_name(time: int) -> str:
    return f"{time:+d}".replace("-", "−") if time else "now"


def band_name(name: str) -> str:
    """`level1.HLL` in plain words."""
    level, _, band = name.removeprefix("level").partition(".")
    return f"{level} {band}: {an.describe_band(band)}"


def block_name(name: str) -> str:
    level, _, block = name.removeprefix("level").partition(".block")
    return f"Level {level}, block {int(block) + 1}"


def choose_feature(form: Form, count: int, summary: str) -> int | None:
    choices = {"": summary} | {str(index): f"Feature {index}" for index in range(count)}
    chosen = form.menu("feature", "Feature", choices)
    return int(chosen) if chosen else None


def data_scale(study: Study, *comparisons: an.Comparison) -> scales.Scale:
    """One scale for every past, truth and forecast of `comparisons`."""
    if study.comparison.history.picture:
        return scales.PICTURE
    clips = [clip for comparison in comparisons for clip in comparison.clips().values()]
    return scales.sequential([study.shown(clip.frames) for clip in clips], study.units)


def frame_panels(
    study: Study, comparison: an.Comparison, scale: scales.Scale, colours: Mapping[str, str]
) -> dict[str, Panel]:
    """The `past`, the `truth` if there is one, and each forecast under `forecast LABEL`."""
    past = study.shown(comparison.past.frames)
    panels = {"past": Panel("Past", past, scale, start=1 - len(past), note="what the model saw")}
    if comparison.truth is not None:
        truth = study.shown(comparison.scored()[1])
        beyond = "The sequence has ended"
        panels["truth"] = Panel(
            "Truth", truth, scale, before=past, outside=beyond, note="what happened"
        )
    for label, forecast in comparison.forecasts.items():
        panels[f"forecast {label}"] = Panel(
            label,
            study.shown(forecast.frames),
            scale,
            before=past,
            fed_back=comparison.fed_back[label],
            colour=colours[label],
        )
    return panels


def scorecard(
    scores: Mapping[str, Mapping[str, float]], colours: Mapping[str, str], units: str = ""
) -> Table:
    """A row for each model, with the best of each column marked."""
    metrics = list(next(iter(scores.values())))
    values = np.array([[row[metric] for metric in metrics] for row in scores.values()])
    goodness = values * [1 if metric in _HIGHER_IS_BETTER else -1 for metric in metrics]
    best = (goodness == np.fmax.reduce(goodness)) & (len(scores) > 1)
    suffix = {"mae": units, "rmse": units, "psnr": "dB"}
    columns = [
        ("Skill" if metric == "skill" else metric.upper())
        + (f" ({suffix[metric]})" if suffix.get(metric) else "")
        for metric in metrics
    ]
    rows = [
        Row(label, values[row].tolist(), colours[label], best[row].tolist())
        for row, label in enumerate(scores)
    ]
    return Table("Scorecard", columns, rows)


def error_by_lead(study: Study, comparison: an.Comparison, colours: Mapping[str, str]) -> Chart:
    by_lead = an.scores_by_lead(comparison)
    series = {label: scores["rmse"] for label, scores in by_lead.items()}
    return charts.by_lead("Error by lead time", series, colours, with_units("RMSE", study.units))


def with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units else name


def relative(error: float, reference: float) -> str:
    """How one error stands to another, to go before the other's name."""
    if not reference > 0:
        return "the same as" if error == reference else "higher than"
    ratio = error / reference
    if abs(ratio - 1) < 0.005:
        return "about the same as"
    if ratio >= 2:
        return f"{ratio:,.1f} times"
    return f"{abs(ratio - 1):.0%} {'lower' if ratio < 1 else 'higher'} than"
