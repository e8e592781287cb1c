"""The HFFL tab: each model's error as the training loss sees it, beside plain MSE."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Panel, Scene, Section
from . import parts

_INTRO = (
    "Plain MSE counts every frequency of the error alike, so training settles for a blur. The "
    "high-frequency focal loss (HFFL) gives each frequency of each wavelet band a weight of its "
    "own. These numbers come from the training loss itself."
)
_WEIGHTS = {
    "paper": "The paper's |log error| lifts the faint errors of fine detail.",
    "released": "The authors' log(1 + error) stresses the worst frequencies, in the LL band alone.",
}
_DEEPEST = 4


def scene(study: Study, form: Form) -> Scene:
    comparison = study.comparison
    if comparison.truth is None:
        return parts.unavailable(study, _INTRO, parts.NO_TRUTH)
    trained = an.hffl_settings(comparison)
    alpha = form.slider("alpha", "Focus α", (0, 3), trained["alpha"], 0.05, help="0 is no focus")
    tau = form.slider("tau", "Mask τ", (0, 1), trained["tau"], 0.01, help="Acts on the LL band")
    variants = {"paper": "Paper", "released": "Authors' code"}
    variant = form.buttons("variant", "As in", variants, trained["variant"])
    depths = map(str, range(1, min(an.max_levels(comparison.past), _DEEPEST) + 1))
    levels = int(form.buttons("levels", "Depth", depths, str(trained["levels"])))
    losses = an.hffl_breakdown(comparison, alpha, tau, levels, variant=variant)
    bands = {name: parts.band_name(name) for name in losses[study.label].power}
    band = form.menu("term", "Level and band", bands, "level1.LL")

    def spectra(
        title: str, help: str, part: str, scale_of: Callable[[Iterable[np.ndarray]], scales.Scale]
    ) -> Section:
        maps = {label: study.plane(getattr(loss, part)[band]) for label, loss in losses.items()}
        scale = scale_of(maps.values())
        panels = [
            Panel(label, frames, scale, colour=study.colours[label], space="spectrum")
            for label, frames in maps.items()
        ]
        return Section(title, help, panels, size="medium")

    sections = [
        spectra(
            "Error spectrum",
            "The band's error by frequency, broad at the centre and fine at the edges. Plain MSE "
            "just adds this up." + study.colour_note,
            "power",
            scales.logarithmic,
        ),
        spectra(
            "Weights",
            f"Plain MSE would be one flat colour. {_WEIGHTS[variant]} α sets the contrast, and τ "
            "blanks the centre of the LL band.",
            "weight",
            lambda maps: scales.sequential(maps, label="weight"),
        ),
        spectra(
            "Weighted loss",
            "The spectrum times the weights: what HFFL adds up.",
            "weighted",
            scales.logarithmic,
        ),
        _shares(study, losses),
    ]
    last = len(comparison.scored()[1])
    return Scene(_INTRO, study.timeline(1, last), sections, form.take())


def _shares(study: Study, losses: Mapping[str, an.HFFLBreakdown]) -> Section:
    mse = {label: loss.mse_by_band for label, loss in losses.items()}
    hffl = {label: loss.loss_by_band for label, loss in losses.items()}
    totals = {label: {"mse": loss.mse, "hffl": loss.loss} for label, loss in losses.items()}
    table = parts.scorecard(totals, study.colours)
    table.title = "Totals"
    help = (
        "Where each loss finds fault, on the model's normalised scale. Training adds HFFL to MSE "
        "with a factor λ, which is left out here."
    )
    items = [
        charts.by_band("Plain MSE", mse, study.colours, "loss"),
        charts.by_band("HFFL", hffl, study.colours, "loss"),
    ]
    return Section("Loss by band", help, [*items, table])
