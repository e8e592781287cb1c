"""One sample: where its frames come from, and how best to start exploring it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock

from wast.clip import Clip
from wast.errors import InputError
from wast.io import Source, open_source, write_clip

from .downloads import Download, fetch
from .thumbnails import write_thumbnail

# Visitors share the files made here, and none may read one that is half written.
_making = RLock()


@dataclass(frozen=True)
class Sample:
    key: str
    title: str
    description: str
    credit: str
    checkpoint: str
    """The shipped checkpoint that suits it best."""
    now: int
    """A good frame to start the forecast at."""
    steps: int
    max_side: int | None = None
    """The working resolution, where the frames are larger."""
    period: int | None = None
    """Frames in its natural cycle, for the seasonal baseline."""
    bundled: str | None = None
    """Its file in the folder `data`."""
    downloads: tuple[Download, ...] = ()
    megabytes: float = 0.0
    """The size of the downloads."""
    make: Callable[..., Clip] | None = None
    """Turns its files, given as arguments, into the clip, where reading them is not enough."""

    def ready(self) -> bool:
        """Whether it opens without a download."""
        return all(download.find() for download in self.downloads)

    def download(self, progress: Callable[[int, int], object] | None = None) -> None:
        """Fetch what is missing. Nothing else in the explorer uses the network."""
        fetch(self.downloads, progress)

    def open(self, max_side: int | None = None) -> Source:
        """Its frames, by default at its own working resolution."""
        files = self._files()
        if self.make:
            with _making:
                files = [_made(self.key, self.make, tuple(files))]
        where = files[0] if len(files) == 1 else files
        return open_source(where, max_side=max_side or self.max_side)

    def thumbnail(self) -> Path | None:
        """A small JPEG of the last frame before `now`, or None until it is downloaded."""
        if not self.ready():
            return None
        path = Path(_scratch().name, f"{self.key}.jpg")
        with _making:
            if not path.exists():
                write_thumbnail(self.open().read(self.now - 1, 1), path)
        return path

    def _files(self) -> list[Path]:
        if self.bundled:
            return [Path(__file__).parent / "data" / self.bundled]
        found = [path for download in self.downloads if (path := download.find())]
        if len(found) < len(self.downloads):
            raise InputError(
                f"{self.title} needs a download of {self.megabytes:g} MB; download it first, or "
                f"set WAST_DATA to a folder that holds {self.downloads[0].path}."
            )
        return found


@cache
def _scratch() -> TemporaryDirectory[str]:
    """A folder that lasts as long as the process."""
    return TemporaryDirectory(prefix="wast-samples-", ignore_cleanup_errors=True)


@cache
def _made(key: str, make: Callable[..., Clip], files: tuple[Path, ...]) -> Path:
    clip = make(*files)
    return write_clip(clip, Path(_scratch().name, f"{key}.npy" if clip.picture else f"{key}.nc"))
