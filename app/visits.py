"""What belongs to one open page, and when it is let go."""

import re
import secrets
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock

from gradio.utils import get_upload_folder

from wast.errors import InputError
from wast.limits import format_bytes

from .entries import Entry
from .fitting import FitJob
from .hosting import LIMITS
from .shelf import Checkpoint

TOO_LARGE = (
    f"An upload can be at most {format_bytes(LIMITS.upload_bytes)}; use a part of the sequence, "
    "or open it on your own computer with: wast app FILE."
)
_FILES_KEPT = 4
_GRACE_SECONDS = 120
"""How long a page's upload and Fit outlive its connection, which may only have dropped."""
_UPLOADED = re.compile(r"[0-9a-f]{32}_(.+)")


@dataclass(eq=False)
class Visit:
    """One open page. Its uploads and its Fit lie in `folder`, which is never served."""

    folder: Path
    forget: Callable[[str], None]
    """Drops what was cached from the entry with this key."""
    expires: float = 0.0
    uploads: dict[str, Entry] = field(default_factory=dict)
    fit: FitJob | None = None
    _earlier_fit: FitJob | None = None
    progress: dict[str, object] = field(default_factory=dict)
    _sizes: dict[str, int] = field(default_factory=dict)
    _lent: deque[Path] = field(default_factory=deque)

    @property
    def stored_bytes(self) -> int:
        return sum(self._sizes.values())

    def report(self, text: str, fraction: float | None = None) -> None:
        """Say what the server is doing for this page."""
        self.progress = {"text": text, "fraction": fraction}

    @property
    def good_fit(self) -> FitJob | None:
        """The last Fit that gave a model. It stays until another has given one."""
        return self.fit if self.fit and self.fit.after is not None else self._earlier_fit

    def fitted(self) -> dict[str, Checkpoint]:
        """This page's own fine-tuned model by its name, once there is one."""
        return {fit.name: Checkpoint.at(fit.path)} if (fit := self.good_fit) else {}

    def begin(self, job: FitJob) -> None:
        kept = self.good_fit
        for old in (self.fit, self._earlier_fit):
            if old and old is not kept:
                shutil.rmtree(old.folder, ignore_errors=True)
        self.fit, self._earlier_fit = job, kept

    def new_folder(self) -> Path:
        folder = self.folder / secrets.token_hex(8)
        folder.mkdir(parents=True)
        return folder

    def lend(self, path: Path) -> Path:
        """Own a served file. The browser fetches each at once, so only the last few are kept."""
        self._lent.append(path)
        while len(self._lent) > _FILES_KEPT:
            _remove(self._lent.popleft())
        return path

    def receive(self, uploaded: Sequence[str]) -> Entry:
        """Take over freshly uploaded files. Until they prove readable, the last upload stays."""
        paths = claim(uploaded, self.new_folder())
        title = paths[0].name if len(paths) == 1 else f"{len(paths)} files"
        entry = Entry(f"upload-{paths[0].parent.name}", title, paths)
        self._discard([key for key, old in self.uploads.items() if old.thumbnail is None])
        self.uploads[entry.key] = entry
        self._sizes[entry.key] = sum(path.stat().st_size for path in paths)
        return entry

    def keep_only(self, entry: Entry) -> None:
        """Drop the uploads from before `entry`, now that it works."""
        keys = list(self.uploads)
        self._discard(keys[: keys.index(entry.key)] if entry.key in keys else [])

    def close(self) -> None:
        self._discard(list(self.uploads))
        while self._lent:
            _remove(self._lent.pop())
        if self.fit:
            self.fit.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _discard(self, keys: list[str]) -> None:
        for key in keys:
            if entry := self.uploads.pop(key, None):
                self._sizes.pop(key, None)
                self.forget(key)
                shutil.rmtree(entry.paths[0].parent, ignore_errors=True)
                if entry.thumbnail:
                    _remove(entry.thumbnail)


class Visits:
    """The open pages, by Gradio's session. `LIMITS` bounds their number, size and age."""

    def __init__(self, folder: Path, forget: Callable[[str], None]) -> None:
        self._folder, self._forget = folder, forget
        self._visits: dict[str, Visit] = {}
        self._lock = RLock()

    def of(self, session: str) -> Visit:
        with self._lock:
            visit = self._visits.get(session) or self.new()
            visit.expires = time.monotonic() + LIMITS.idle_seconds
            self._visits[session] = visit
            return visit

    def new(self) -> Visit:
        return Visit(self._folder / secrets.token_hex(8), self._forget)

    def leave(self, session: str) -> None:
        with self._lock:
            if visit := self._visits.get(session):
                precious = visit.uploads or visit.fit
                visit.expires = time.monotonic() + (_GRACE_SECONDS if precious else 0)
        self.sweep()

    def close(self) -> None:
        with self._lock:
            while self._visits:
                self._visits.popitem()[1].close()

    def sweep(self) -> None:
        """Close the visits that have expired, then the stalest until the rest are within bounds."""
        with self._lock:
            for session, visit in sorted(self._visits.items(), key=lambda item: item[1].expires):
                stored = sum(other.stored_bytes for other in self._visits.values())
                owners = sum(bool(other.uploads or other.fit) for other in self._visits.values())
                crowded = (
                    owners if visit.uploads or visit.fit else len(self._visits)
                ) > LIMITS.visits
                full = visit.uploads and stored > LIMITS.stored_bytes
                if visit.expires <= time.monotonic() or crowded or full:
                    self._visits.pop(session).close()


def claim(uploaded: Sequence[str], folder: Path) -> list[Path]:
    """Move files that the page has just uploaded into `folder`, under their own names.

    The paths come from the browser, so only ones in Gradio's upload folder are accepted, and only
    with the random prefix that the page gives them.
    """
    incoming = Path(get_upload_folder()).resolve()
    sources = [Path(str(name)).resolve() for name in uploaded]
    names = [_UPLOADED.fullmatch(source.name) for source in sources]
    paths = [folder / name[1] for name in names if name and name[1].strip(".")]
    within = all(source.is_relative_to(incoming) and source.is_file() for source in sources)
    if not (sources and within and len(paths) == len(sources)):
        folder.rmdir()
        raise InputError("The upload did not arrive; choose the file again.")
    too_large = sum(source.stat().st_size for source in sources) > LIMITS.upload_bytes
    repeated = len(set(paths)) < len(paths)
    for source, path in zip(sources, paths, strict=True):
        shutil.move(source, path)
        with suppress(OSError):
            source.parent.rmdir()
    if too_large or repeated:
        shutil.rmtree(folder)
        twice = "Two of these files have the same name; rename one, or upload a ZIP."
        raise InputError(TOO_LARGE if too_large else twice)
    return paths


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while the file is being sent.
        path.unlink()
