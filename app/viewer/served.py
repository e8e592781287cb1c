"""Files that the browser may fetch, each at an address that cannot be guessed."""

import secrets
from pathlib import Path
from urllib.parse import quote


class Served:
    """A folder that Gradio serves to anyone who knows a file's path. It cannot be listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{secrets.token_hex(16)}{suffix}"


def url_of(path: Path) -> str:
    """Relative to the page, so that it holds behind a proxy too."""
    return f"gradio_api/file={quote(path.as_posix())}"
