"""The What if tab: change the input or the network, and see the forecast beside the original."""

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Item, Note, Panel, Scene, Section
from . import parts

_INTRO = (
    "Take something away from the model and forecast again. If the forecast barely moves, the "
    "model was not using it. Changes add up, and affect only this tab."
)
_KEEPS_FLOW = (
    "This model builds on optical flow, and keeps it when a band or block is changed: only the "
    "network's correction moves."
)
_COLOURS = {"original": charts.PALETTE[0], "changed": charts.PALETTE[3]}
_NO_CHANGES = {"band": "", "flatten": "", "skip": "", "noise": "0", "drop": ""}


def scene(study: Study, form: Form) -> Scene:
    comparison = study.comparison
    inside = an.has_internals(comparison.model())
    changes = (*(_network_changes(study, form) if inside else ()), *_input_changes(study, form))
    form.button("Undo all", settings=_NO_CHANGES)
    controls = form.take()
    changed = study.once(changes, lambda: an.what_if(comparison, changes))

    panels = parts.frame_panels(study, changed, parts.data_scale(study, comparison), _COLOURS)
    panels["past"].note = "with any noise or gap"
    panels["forecast original"].title = "Original"
    panels["forecast changed"].title = "Changed"
    moved = study.plane(changed.forecast("changed").frames - changed.forecast("original").frames)
    difference = Panel(
        "Difference",
        moved,
        scales.diverging([moved], study.units, "difference"),
        outside="No forecast at this time",
        note="changed minus original",
    )
    card = comparison.model().card
    help = _KEEPS_FLOW if card and card.preprocessing.base == "flow" else ""
    sections = [Section("Frames", help, [*panels.values(), difference]), _scores(study, changed)]
    if inside:
        sections.append(_ranking(study, form))
    else:
        sections.append(Section("Inside the model", "", [Note(parts.no_blocks(study))]))
    return Scene(_INTRO, study.timeline(), sections, controls)


def _network_changes(study: Study, form: Form) -> list[an.Change]:
    internals = study.internals()
    changes: list[an.Change] = []
    names = [name.replace(".subbands", "") for name in internals.tensors if ".subbands." in name]
    bands = {"": "None"} | {name: parts.band_name(name) for name in names}
    # The tab opens with the band that holds motion muted, so that there is something to see.
    if band := form.menu("band", "Band to scale", bands, "level1.HLL"):
        factor = form.slider("gain", "Band gain", (0, 3), 0, 0.1, "×", help="0 mutes the band")
        level, _, letters = band.removeprefix("level").partition(".")
        changes.append(an.ScaleBand(int(level), letters, factor))

    blocks = {name: parts.block_name(name) for name in internals.blocks}
    attentions = {"": "None"} | {
        f"{kind} {block}": f"{kind.capitalize()}: {name.lower()}"
        for block, name in ({"*": "all blocks"} | blocks).items()
        for kind in ("frequency", "temporal")
    }
    if attention := form.menu("flatten", "Flatten attention", attentions):
        kind, block = attention.split()
        changes.append(an.FlattenAttention(block, kind))
    if block := form.menu("skip", "Skip block", {"": "None"} | blocks):
        changes.append(an.SkipBlock(block))
    return changes


def _input_changes(study: Study, form: Form) -> list[an.Change]:
    changes: list[an.Change] = []
    if noise := form.slider("noise", "Noise", (0, 1), 0, 0.02, "σ", help="In standard deviations"):
        changes.append(an.AddNoise(noise))
    count = len(study.comparison.past)
    frames = {str(index): parts.time_name(index + 1 - count) for index in range(count)}
    if frame := form.menu("drop", "Drop frame", {"": "None"} | frames):
        changes.append(an.DropFrame(int(frame)))
    return changes


def _scores(study: Study, changed: an.Comparison) -> Section:
    scores = an.scorecard(changed)
    if not scores:
        return Section("Scores", "", [Note(parts.NO_TRUTH)])
    standing = parts.relative(scores["changed"]["mse"], scores["original"]["mse"])
    items: list[Item] = [
        Note(f"The changed forecast's squared error is {standing} the original's.", "finding"),
        parts.scorecard(scores, _COLOURS, study.units),
        parts.error_by_lead(study, changed, _COLOURS),
    ]
    return Section("Scores", "", items)


def _ranking(study: Study, form: Form) -> Section:
    help = "Mutes each band in turn. The longer its bar, the more the forecast depends on it."
    # Ranking takes many forecasts, so the request lapses when the window or the model changes.
    request = f"{study.label} {study.now} {study.comparison.steps}"
    if form.settings.get("rank") != request:
        form.button("Rank all bands", settings={"rank": request}, primary=True)
        return Section("Which bands matter", help, [], form.take())

    def report(done: int, total: int) -> None:
        study.visit.report(f"Muting band {done} of {total}", done / total)

    ranking = study.once("ranking", lambda: an.rank_bands(study.comparison, progress=report))
    moves = {"change": {band: effect["change"] for band, effect in ranking.items()}}
    axis = parts.with_units("RMS change", study.units)
    chart = charts.by_band("Ranking", moves, {"change": charts.PALETTE[0]}, axis)
    chart.numbers = ranking
    top = parts.band_name(next(iter(ranking)))
    finding = Note(f"The forecast depends most on level {top}.", "finding")
    return Section("Which bands matter", help, [finding, chart])
