"""Files that may not be bundled: found under `WAST_DATA`, else downloaded once into a cache."""

import csv
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from wast.errors import InputError

_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Download:
    """One file at a pinned address. `path` is its place under `WAST_DATA` and in the cache."""

    path: str
    url: str
    sha256: str

    def find(self) -> Path | None:
        """Where the file lies, if it is here. This never touches the network."""
        folders = [Path(own).expanduser()] if (own := os.environ.get("WAST_DATA")) else []
        places = (folder / self.path for folder in [*folders, cache_folder()])
        return next((place for place in places if place.is_file()), None)


def cache_folder() -> Path:
    import pooch

    return pooch.os_cache("wast") / "samples"


def listed(prefix: str) -> tuple[Download, ...]:
    """The entries of downloads.tsv whose path starts with `prefix`."""
    with Path(__file__).with_name("downloads.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return tuple(Download(**row) for row in rows if row["path"].startswith(prefix))


def fetch(
    downloads: Sequence[Download], progress: Callable[[int, int], object] | None = None
) -> None:
    """Download the files that are not here yet, telling `progress` how many are done of how many.
    A file appears in the cache only once it is whole and has the right checksum."""
    missing = [download for download in downloads if not download.find()]
    with ThreadPoolExecutor(4) as pool:
        for done, _ in enumerate(pool.map(_retrieve, missing), 1):
            if progress:
                progress(done, len(missing))


def _retrieve(download: Download) -> None:
    import pooch

    target = cache_folder() / download.path
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(download.url, download.sha256, target.name, target.parent, None, downloader)
    except OSError as error:  # Those of requests are OSErrors too.
        raise InputError(
            "This sample needs a download, which failed; check the connection, or set WAST_DATA "
            f"to a folder that holds {download.path}."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {target.name} arrived changed or cut short; try again later."
        ) from error
