"""The Attention tab: one block's gates and kernels, and what a forecast pixel depends on."""

from collections import Counter

from wast import analysis as an

from ..study import Study
from ..viewer import charts, scales
from ..viewer.form import Form
from ..viewer.scene import Diagram, Node, Note, Panel, Scene, Section, Timeline
from . import parts

_INTRO = (
    "Each WaST block mixes its features twice: over space in the Frequency-Mixer, then over time "
    "in the Temporal-Mixer. Both use attention: gates that turn parts of the features up or down."
)
_BRANCHES = {"low": "large kernels, for broad shapes", "high": "a small kernel, for fine detail"}
_KERNELS_SHOWN = 4
_TRACED_UNASKED = 50_000
"""A past of more values waits for a click, since its gradient would slow the whole tab."""


def scene(study: Study, form: Form) -> Scene:
    model = study.comparison.model()
    if model.card is None:
        return parts.unavailable(study, _INTRO, parts.no_blocks(study))
    if not an.has_internals(model):
        sections = [Section("No attention", "", [Note(parts.no_blocks(study))])]
        sections.append(_dependence(study, form))
        return Scene(_INTRO, study.timeline(last=0), sections, follows_pixel=True)

    internals = study.internals()
    block = form.settings.get("block", "")
    block = block if block in internals.blocks else next(iter(internals.blocks))
    info = internals.blocks[block]
    feature = parts.choose_feature(form, info.features, "All (mean)")
    frequency = _frequency(study, block, feature, form)
    gates = internals.temporal_attention(block).T
    temporal = Section(
        "Temporal attention",
        "One gate for each feature and time slot; brighter ones pass more. Below full resolution "
        "a slot is a wavelet coefficient: what is steady, or what changes, over a pair of frames.",
        [charts.heatmap(parts.block_name(block), gates, info.temporal_slots, "feature")],
    )
    sections = [_network(study, block), frequency, temporal, *_kernels(study, block, feature)]
    sections.append(_dependence(study, form))
    names = [str(slot + 1) for slot in range(len(info.slots))]
    timeline = Timeline(1 - len(names), 0, info.slots, names=names)
    return Scene(_INTRO, timeline, sections, follows_pixel=True)


def _network(study: Study, chosen: str) -> Section:
    blocks = study.internals().blocks
    sizes = {0: study.comparison.past.frames.shape[2:]}
    sizes |= {info.level: info.size for info in blocks.values()}
    levels = sorted(sizes)
    nodes = [Node("Past", 0, "The input frames")]
    counts: Counter[int] = Counter()
    level = 0
    for name, info in blocks.items():
        row = levels.index(info.level)
        if info.level != level:
            nodes.append(_transform(info.level - level, row))
        level = info.level
        counts[level] += 1
        nodes.append(Node(f"{level}.{counts[level]}", row, parts.block_name(name), name))
    if level:
        nodes.append(_transform(-level, 0))
    nodes.append(Node("Forecast", 0, "The output frames"))
    lanes = [f"Level {level}\n{sizes[level][1]} × {sizes[level][0]}" for level in levels]
    help = (
        "Click a block to look inside it. Each wavelet transform (DWT) halves the frame, and its "
        "inverse (IDWT) restores the size." + study.channel_note
    )
    card = study.comparison.model().card
    if card and card.preprocessing.base == "flow":
        help += " It studies the motion at half the frame's size, which is where the DWTs start."
    return Section("The network", help, [Diagram("Blocks", "block", chosen, nodes, lanes)])


def _transform(levels: int, row: int) -> Node:
    """The step that goes down so many levels, or up if they are negative."""
    times = f" ×{abs(levels)}" if abs(levels) > 1 else ""
    if levels > 0:
        return Node(f"DWT{times}", row, "Wavelet transform: half the size")
    return Node(f"IDWT{times}", row, "Inverse transform: twice the size")


def _frequency(study: Study, block: str, feature: int | None, form: Form) -> Section:
    internals = study.internals()
    slots = internals.blocks[block].slots
    gates = {branch: internals.frequency_attention(block, branch, feature) for branch in _BRANCHES}
    backdrop = study.backdrop()
    panels = []
    for branch, gate in gates.items():
        # A row or column of gates stretches over the panel, as it does over the features.
        maps = {
            "horizontal": (gate.horizontal[:, None, :, None], "by row"),
            "vertical": (gate.vertical[:, None, None, :], "by column"),
            "product": (gate.product[:, None], "over the frame"),
        }
        single = scales.sequential([gate.horizontal, gate.vertical], label=f"{branch}, gates")
        product = scales.sequential([gate.product], label=f"{branch}, product")
        panels += [
            Panel(
                f"{branch.capitalize()}, {name}",
                frames,
                product if name == "product" else single,
                start=1 - len(slots),
                labels=slots,
                note=note,
                backdrop=backdrop if name == "product" else None,
            )
            for name, (frames, note) in maps.items()
        ]
    help = (
        f"The low branch has {_BRANCHES['low']}, and the high branch {_BRANCHES['high']}. Each "
        "gates whole rows and whole columns; brighter places pass more. Here the playhead steps "
        "through the block's time slots."
    )
    return Section("Frequency attention", help, panels, form.take(), size="medium", group=3)


def _kernels(study: Study, block: str, feature: int | None) -> list[Section]:
    kernels = an.kernels(study.comparison.model(), block)
    # A block filters each feature in each time slot on its own, and stores them slot by slot.
    own = slice(feature or 0, None, study.internals().blocks[block].features)
    weights, gains = {}, {}
    for branch, kernel in kernels.items():
        for slot, taps in enumerate(kernel.weights[own][:_KERNELS_SHOWN]):
            name = f"{branch.capitalize()}, slot {slot + 1}"
            weights[name], gains[name] = taps, kernel.response[own][slot]

    def section(title: str, help: str, maps: dict, scale: scales.Scale, space: str) -> Section:
        panels = [
            Panel(name, values[None, None], scale, labels=[""], space=space)
            for name, values in maps.items()
        ]
        return Section(title, help, panels, size="small")

    sizes = ["{} × {}".format(*kernels[branch].weights.shape[1:]) for branch in _BRANCHES]
    return [
        section(
            "Learned kernels",
            f"The filters of feature {feature or 0} in the first time slots: {sizes[0]} in the low "
            f"branch, {sizes[1]} in the high one. A weight off centre moves things.",
            weights,
            scales.diverging(weights.values()),
            "kernel",
        ),
        section(
            "Frequency response",
            "What those kernels let through, with broad shapes at the centre and the finest "
            "detail at the edges.",
            gains,
            scales.magnitude(gains.values(), label="gain"),
            "spectrum",
        ),
    ]


def _dependence(study: Study, form: Form) -> Section:
    comparison, model = study.comparison, study.comparison.model()
    steps = range(1, min(comparison.steps, model.out_frames) + 1)
    lead = int(form.buttons("lead", "Forecast frame", {str(s): f"+{s}" for s in steps}))
    forecast = study.shown(comparison.forecast().frames)[[lead - 1]]
    scale = parts.data_scale(study, comparison)
    panels = [Panel("Forecast", forecast, scale, lead, note="click a pixel", pickable=True)]
    place = "{},{}".format(*study.pixel)
    if form.settings.get("traced") == place or comparison.past.frames.size <= _TRACED_UNASKED:
        panels += _gradients(study, lead)
    else:
        form.button("Trace the ringed pixel", settings={"traced": place}, primary=True)
    help = (
        "How the ringed forecast pixel would move if each input pixel rose a little: up where "
        "red, down where blue. Zoom in to see the detail."
    )
    if model.card and model.card.preprocessing.base == "flow":
        help += " The optical flow is held fixed."
    return Section("What a pixel depends on", help, panels, form.take(), size="medium")


def _gradients(study: Study, lead: int) -> list[Panel]:
    model, history = study.comparison.model(), study.comparison.history
    pixel = (lead - 1, study.one_channel, *study.pixel)
    found = study.once(pixel, lambda: an.dependence(model, history, pixel))
    gradient = found.map[:, [study.one_channel]]
    scale = scales.diverging([gradient], label="gradient")
    return [
        Panel(
            f"Input {parts.time_name(index + 1 - len(gradient))}",
            gradient[[index]],
            scale,
            labels=[""],
            note=f"{share:.0%} of the total",
            pickable=True,
        )
        for index, share in enumerate(found.by_frame)
    ]
