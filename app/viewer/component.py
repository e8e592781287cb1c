"""The Gradio component that hosts the page in static/."""

import json
import shutil
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import gradio as gr
import plotly

from .served import Served, url_of

_STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js")).resolve()


class Viewer:
    """Publishes the page's scripts, at a new address each run so that no browser keeps old ones."""

    def __init__(self, served: Served) -> None:
        self._scripts = served.new_path()
        self._scripts.mkdir()
        for script in _STATIC.glob("*.js"):
            shutil.copyfile(script, self._scripts / script.name)

    def head(self) -> str:
        """The style, and links that fetch every module while Gradio is still starting."""
        modules = [path for path in self._scripts.iterdir() if path.name != "boot.js"]
        links = "".join(f'<link rel="modulepreload" href="{url_of(path)}">' for path in modules)
        return f"<style>{_read('style.css')}</style>{links}"

    def component(self, opening: dict[str, Any], functions: list[Callable[..., Any]]) -> gr.HTML:
        """The page, which starts with `opening` and calls `functions` for everything after."""
        opening = opening | {"plotly": f"{url_of(PLOTLY)}?{plotly.__version__}"}
        return gr.HTML(
            {"script": url_of(self._scripts / "main.js"), "opening": json.dumps(opening)},
            html_template=_read("page.html"),
            js_on_load=_read("boot.js"),
            apply_default_css=False,
            server_functions=functions,
        )


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
