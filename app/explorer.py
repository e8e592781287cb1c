"""Answer the page's requests: show a view, take an upload, export, start and stop a Fit."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from wast import analysis as an
from wast.errors import InputError
from wast.io import read_clip, write_clip

from .entries import Entry
from .fitting import FitJob
from .hosting import LIMITS
from .samples import SAMPLES
from .shelf import Shelf
from .sidebar import Sidebar
from .study import Study
from .viewer.form import Form
from .viewer.packing import Packer
from .viewer.served import Served, url_of
from .views import VIEWS, fit
from .visits import TOO_LARGE, Visit, Visits, claim

Request = dict[str, Any]
Reply = dict[str, Any]

_EXPORTS = {
    "movie": (".mp4", ".gif"),
    "numbers": an.NUMBER_FORMATS,
    "forecast": (".npy", ".nc", ".tif"),
    "checkpoint": (".safetensors",),
}
_MOVIE_FPS = 4


class Explorer:
    """Everything that the server keeps. Nothing here knows of HTTP, so tests can call it."""

    def __init__(self, folder: Path, shelf: Shelf, own: Entry | None = None) -> None:
        self.shelf = shelf
        self.served = Served(folder / "served")
        self.sidebar = Sidebar(shelf)
        self.visits = Visits(folder / "visits", self.sidebar.forget)
        self.entries = {own.key: own} if own else {}
        self.entries |= {key: Entry.of(sample) for key, sample in SAMPLES.items()}

    def opening(self) -> dict[str, Any]:
        """What the page starts with, made once for all visitors."""
        reply = self.show(self.visits.new(), {})
        if "error" in reply:
            raise InputError(reply["error"])
        return {
            "reply": reply,
            "tabs": [{"key": key, "name": view.name} for key, view in VIEWS.items()],
            "upload_limit": {"bytes": LIMITS.upload_bytes, "refusal": TOO_LARGE},
        }

    def warm(self) -> None:
        """Forecast and look inside each sample at hand, so that its first visitor need not wait."""
        for entry in self.entries.values():
            with suppress(InputError):  # Whoever chooses that sample is told why.
                self.sidebar.study(entry, Form({}), self.visits.new()).internals()

    def show(self, visit: Visit, settings: Request) -> Reply:
        form, packer = Form(settings), Packer()
        try:
            study = self._study(visit, form)
        except InputError as error:
            remedies = [c for c in form.take() if c.name in ("variable", "axes")]
            return {"error": str(error), "controls": packer.plain(remedies)}
        controls, entry = form.take(), study.reel.entry
        tab = _tab(form)
        visit.report("Analysing")
        scene = packer.plain(VIEWS[tab].scene(study, form)) | packer.plain(study.geometry())
        arrays = visit.lend(self.served.new_path(".bin"))
        arrays.write_bytes(packer.buffer)
        if not entry.sample:
            entry.illustrate(self.served, study.comparison.history[-1:])
            visit.keep_only(entry)
        uploads = [upload for upload in list(visit.uploads.values()) if upload.thumbnail]
        return {
            "sample": entry.key,
            "tab": tab,
            "title": entry.title,
            "about": entry.sample.description if entry.sample else "",
            "facts": _facts(study),
            "credit": f"Data: {entry.sample.credit}." if entry.sample else "",
            "linkable": entry.key in self.entries and study.label not in visit.fitted(),
            "gallery": [e.tile(self.served) for e in (*uploads, *self.entries.values())],
            "controls": packer.plain(controls),
            "scene": scene | {"time": _opening_time(study)},
            "arrays": url_of(arrays),
        }

    def receive(self, visit: Visit, request: Request) -> Reply:
        entry = visit.receive(_paths(request))
        self.visits.sweep()
        return {"sample": entry.key}

    def download(self, visit: Visit, request: Request) -> Reply:
        sample = SAMPLES.get(str(request.get("key")))
        if sample is None:
            raise InputError("There is no such sample; choose one from the gallery.")
        sample.download(lambda done, total: visit.report("Downloading", done / total))
        return {}

    def export(self, visit: Visit, request: Request) -> Reply:
        what, suffix = str(request.get("what")), request.get("suffix")
        if suffix not in _EXPORTS.get(what, ()):
            raise InputError("There is no such export; choose one from the Export menu.")
        settings = request.get("settings")
        form = Form(settings if isinstance(settings, dict) else {})
        path, name = visit.lend(self.served.new_path(suffix)), f"wast-{_tab(form)}"
        if what == "movie":
            _write_movie(claim(_paths(request), visit.new_folder()), path)
        elif what == "checkpoint":
            if not (job := visit.good_fit):
                raise InputError("There is no fitted checkpoint yet; start a fit first.")
            shutil.copyfile(job.path, path)
            name = job.name
        elif what == "forecast":
            write_clip(self._study(visit, form).comparison.forecast(), path)
            name = "forecast"
        else:
            scene = VIEWS[_tab(form)].scene(self._study(visit, form), form)
            an.write_numbers(scene.numbers(), path)
        return {"url": url_of(path), "name": f"{name}{suffix}"}

    def prepare_fit(self, visit: Visit, settings: Request) -> Reply:
        """Set up a Fit. It runs when Gradio's queue, which bounds how many do, gets to it."""
        form = Form(settings)
        if visit.fit and not visit.fit.finished:
            raise InputError("A fit is already running; stop it first.")
        study = self._study(visit, form)
        checkpoint = (self.shelf.checkpoints() | visit.fitted()).get(study.label)
        if checkpoint is None:
            raise InputError(f"{study.label} has no weights to fit; choose a trained network.")
        seconds, folder = fit.seconds(form), visit.new_folder()
        visit.begin(FitJob(study.label, checkpoint, study.reel, study.now, seconds, folder))
        return {}

    def stop_fit(self, visit: Visit, _: Request) -> Reply:
        if visit.fit:
            visit.fit.stop()
        return {}

    def _study(self, visit: Visit, form: Form) -> Study:
        key = form.settings.get("sample") or next(iter(self.entries))
        entry = visit.uploads.get(key) or self.entries.get(key)
        if entry is None and key.startswith("upload-"):
            raise InputError("That upload is no longer on the server; upload it again.")
        if entry is None:
            raise InputError("There is no such sample here; choose one from the gallery.")
        return self.sidebar.study(entry, form, visit)


def _tab(form: Form) -> str:
    tab = form.settings.get("tab", "")
    return tab if tab in VIEWS else next(iter(VIEWS))


def _paths(request: Request) -> list[str]:
    paths = request.get("paths")
    return paths if isinstance(paths, list) else []


def _opening_time(study: Study) -> int:
    """Models differ most at the far end: the last frame that has a truth and was not fed back."""
    comparison = study.comparison
    last = comparison.steps if comparison.truth is None else len(comparison.scored()[1])
    return min(last, comparison.fed_back[study.label] or last)


def _facts(study: Study) -> str:
    """What the reader understood of the file, and the range of the frames in sight."""
    source, past = study.reel.source, study.comparison.past
    low, high = past.value_range()
    share = past.missing_share()
    missing = f", {100 * share:.3g}% missing" if share else ""
    outline = source.scaled(None).describe().removeprefix(f"{source.name}: ")
    return f"{outline} In this past: {low:.4g} to {high:.4g}{missing}."


def _write_movie(frames: list[Path], path: Path) -> None:
    """The browser draws the frames, so that the movie is the view as the visitor sees it."""
    try:
        clip = read_clip(frames * 2 if len(frames) == 1 else frames, max_side=2048)
        write_clip(replace(clip, fps=_MOVIE_FPS, times=None), path)
    finally:
        shutil.rmtree(frames[0].parent, ignore_errors=True)
