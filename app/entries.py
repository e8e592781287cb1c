"""The gallery's entries: a sample, an upload, or the file named on the command line."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from wast.clip import Clip
from wast.io import Source, open_source

from .samples import Sample
from .samples.thumbnails import write_thumbnail
from .viewer.served import Served, url_of


@dataclass(eq=False)
class Entry:
    """The user's own files, or a `sample`. The other fields say where exploring starts."""

    key: str
    title: str
    paths: list[Path] = field(default_factory=list)
    sample: Sample | None = None
    variable: str = ""
    axes: str = ""
    max_side: int | None = None
    thumbnail: Path | None = None
    """Set once it has been forecast, or from the start for a sample."""

    @classmethod
    def of(cls, sample: Sample) -> "Entry":
        return cls(sample.key, sample.title, sample=sample, max_side=sample.max_side)

    def open(self, variable: str, axes: str) -> Source:
        if self.sample:
            return self.sample.open()
        return open_source(self.paths[0] if len(self.paths) == 1 else self.paths, variable, axes)

    def illustrate(self, served: Served, clip: Clip) -> None:
        if self.thumbnail is None:
            path = served.new_path(".jpg")
            colour = clip.frames.shape[1] == 3
            write_thumbnail(
                clip if colour else Clip(clip.frames[:, :1], clip.picture, y=clip.y), path
            )
            self.thumbnail = path

    def tile(self, served: Served) -> dict[str, str]:
        """What the gallery shows. A `badge` tells the size of a download that a click starts."""
        sample = self.sample
        if sample and self.thumbnail is None and (drawn := sample.thumbnail()):
            self.thumbnail = Path(shutil.copyfile(drawn, served.new_path(".jpg")))
        return {
            "key": self.key,
            "title": self.title,
            "about": sample.description if sample else self.title,
            "thumbnail": url_of(self.thumbnail) if self.thumbnail else "",
            "badge": f"↓ {sample.megabytes:g} MB" if sample and not self.thumbnail else "",
        }
