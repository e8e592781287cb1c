"""Run the manual's Python examples, each page in one namespace, and follow its links."""

import re
from pathlib import Path

import gradio as gr
import numpy as np
import pytest

import wast
from app.api import add_api
from wast.data import catalogue
from wast.forecasters import Card, Pipeline, Preprocessing, save_checkpoint
from wast.models import registry

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
BUDGETS = {"minutes": 0.02, "seconds": 1}  # Examples train for longer than a test may.
EXPLORER = "http://127.0.0.1:7860"


def text(page):
    return page.read_text(encoding="utf-8") if page.exists() else ""


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The files that the examples speak of."""
    monkeypatch.chdir(tmp_path)
    t, _, y, x = np.indices((60, 1, 24, 32))
    waves = 0.5 + 0.5 * np.sin((x - t) / 4) * np.cos(y / 5)
    times = np.datetime64("2020-01-01", "ns") + np.timedelta64(5, "m") * np.arange(60)
    wast.write_clip(wast.Clip(8 * waves, variable="rain", units="mm/h", times=times), "rain.nc")
    for name in "clip.mp4", "long.mp4":
        wast.write_clip(wast.Clip(waves[:24].repeat(3, 1), picture=True), name)
    np.save("frames.npy", waves.astype(np.float32))
    card = Card("wast", {"width": 2, "blocks": 1}, (4, 1, 24, 32), 4, Preprocessing("clip"))
    Path("runs/mine").mkdir(parents=True)
    save_checkpoint("runs/mine/model.safetensors", Pipeline(card))
    # What an example registers must not outlive its page; ours are registered by being listed.
    wast.list_models()
    catalogue.list_datasets()
    monkeypatch.setattr(catalogue, "_loaders", dict(catalogue._loaders))
    monkeypatch.setattr(registry, "_builders", dict(registry._builders))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))


@pytest.fixture
def explorer_url(monkeypatch):
    monkeypatch.setattr("gradio_client.Client._telemetry_thread", lambda _: None)
    with gr.Blocks(analytics_enabled=False) as page:
        add_api(wast.load, wast.list_checkpoints())
    yield page.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)[1]
    page.close()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(text(p))], ids=lambda p: p.name
)
def test_the_examples_run(page, readers_folder, request):
    namespace = {"__name__": "example"}
    for example in EXAMPLE.finditer(text(page)):
        code = example[1]
        for budget, brief in BUDGETS.items():
            code = re.sub(rf'({budget}"?[=:] ?)[\d.]+', rf"\g<1>{brief}", code)
        if EXPLORER in code:
            code = code.replace(EXPLORER, request.getfixturevalue("explorer_url"))
        lines_above = "\n" * text(page).count("\n", 0, example.start(1))
        exec(compile(lines_above + code, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
