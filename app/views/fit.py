"""The Fit tab: fine-tune the model on the sequence, and score it before and after."""

from ..fitting import FitJob
from ..hosting import LIMITS
from ..study import Study
from ..viewer import charts
from ..viewer.form import Form
from ..viewer.scene import Chart, Item, Note, Scene, Section
from . import parts

_INTRO = (
    "Teach a copy of the model this sequence. It trains on the earlier frames, keeps the weights "
    "that do best on the next ones, and is scored on the last ones, which it never trained on."
)
_COLOURS = {
    "before": charts.PALETTE[1],
    "after": charts.PALETTE[0],
    "persistence": charts.PALETTE[2],
}
_TIMES = (5, 30, 60, 120, 300, 900, 3600)
_REFRESH_SECONDS = 0.5
_WHAT_FOLLOWS = (
    "The loss is drawn as it trains, and you can stop at any time. Afterwards you can explore "
    "with the fitted model, which only you see, or download it."
)


def scene(study: Study, form: Form) -> Scene:
    job = study.visit.fit
    running = job is not None and not job.finished
    if study.comparison.model().card is None and not running:
        why = f"{study.label} has no weights to fit. Choose a trained network under Model."
        return parts.unavailable(study, _INTRO, why)
    if running:
        form.button("Stop and keep the best", action="stop", primary=True)
    else:
        seconds(form)
        form.button("Start fitting", action="fit", primary=True)
    help = f"{study.label} on {study.title}, at the working resolution."
    if job and running:
        help = f"{job.model} on {job.title}. The other tabs keep working meanwhile."
    sections = [
        Section("Fine-tune", help, [_status(job) if job else Note(_WHAT_FOLLOWS)], form.take())
    ]
    if job and job.after is not None:
        sections.append(_result(study, form, job))
    if job and (curves := _curves(job)):
        help = "Training loss is noisy. The validation error decides which weights are kept."
        sections.append(Section("Learning", help, curves))
    timeline = study.timeline()
    if job and job.comparison and job.reel is study.reel:
        scale = parts.data_scale(study, job.comparison)
        panels = parts.frame_panels(study, job.comparison, scale, _COLOURS)
        help = "The last frames of the test part."
        sections.insert(2, Section("Before and after", help, list(panels.values())))
        timeline = study.timeline_of(job.comparison, job.now)
    return Scene(_INTRO, timeline, sections, refresh=_REFRESH_SECONDS if running else None)


def seconds(form: Form) -> int:
    offered = sorted({min(time, LIMITS.fit_seconds) for time in _TIMES})
    labels = {str(s): f"{s} s" if s % 60 else f"{s // 60} min" for s in offered}
    return int(form.buttons("seconds", "Training time", labels, "30"))


def _status(job: FitJob) -> Note:
    if job.error:
        return Note(job.error, "warning")
    if not job.updates:
        waiting = "Scoring the model as it is…" if job.started else "Waiting for a free trainer…"
        return Note("Stopped before it began." if job.finished else waiting)
    latest = job.updates[-1]
    if job.finished:
        return Note(f"Finished at step {latest.step}. {latest.description}")
    progress = f"Step {latest.step}, {latest.seconds:.0f} of {job.seconds} s."
    return Note(f"{progress} {latest.description}")


def _result(study: Study, form: Form, job: FitJob) -> Section:
    final = job.updates[-1]
    assert job.after is not None
    errors = {"before": final.before, "after": job.after, "persistence": final.persistence}
    table = parts.scorecard({name: {"mse": mse} for name, mse in errors.items()}, _COLOURS)
    if final.improved:
        standing = parts.relative(job.after, final.before)
        note = Note(f"On the test frames the squared error is now {standing} before.", "finding")
        if job.after > final.before:
            advice = " It only did better on the validation frames; a longer sequence would help."
            note = Note(note.text + advice, "warning")
        form.button("Download checkpoint", action="checkpoint", primary=True)
        form.button("Explore with it", settings={"tab": "forecast", "model": job.name})
    else:
        text = "No new weights beat the original ones, so those are kept. Try a longer time."
        note = Note(text, "warning")
        form.button("Download checkpoint", action="checkpoint")
    return Section("Result", f"{job.model} on {job.title}.", [note, table], form.take())


def _curves(job: FitJob) -> list[Item]:
    def curve(title: str, part: str, y_title: str, colour: str) -> Chart:
        points = [(update.step, getattr(update, part)) for update in job.updates]
        steps = [step for step, value in points if value is not None]
        values = [value for _, value in points if value is not None]
        trace = {**charts.line_style(title, colour), "x": steps, "y": values}
        layout = charts.layout("step", y_title) | {"showlegend": False}
        return Chart(title, [trace], layout, {"step": steps, y_title: values})

    curves = [
        curve("Training loss", "loss", "loss", charts.PALETTE[0]),
        curve("Validation error", "validation", "MSE", charts.PALETTE[2]),
    ]
    return [chart for chart in curves if chart.numbers["step"]]
