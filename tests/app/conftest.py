"""A running explorer with small seeded models, a browser, and files to upload."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import wast
from tests.app.driver import Visitor
from wast.clip import Clip, Coordinate
from wast.forecasters import Card, Pipeline, Preprocessing, save_checkpoint

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A folder of the user's own runs: `tiny` takes any data, `two-channel` does not."""
    folder = tmp_path_factory.mktemp("runs")
    options = {"width": 2, "blocks": 1, "levels": 1, "first_level": 0, "layer_scale": 1.0}
    cards = {
        "tiny": Card("wast", options, (4, 1, 16, 16), 2, Preprocessing("clip", base="last")),
        "two-channel": Card("wast", options, (4, 2, 16, 16), 2),
    }
    torch.manual_seed(0)
    for name, card in cards.items():
        pipeline = Pipeline(card)
        # A new network starts out as persistence, which no edit inside it would change.
        for weight in pipeline.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        (folder / name).mkdir()
        save_checkpoint(folder / name / "model.safetensors", pipeline)
    return folder


@pytest.fixture(scope="session")
def tiny(runs):
    return wast.load(runs / "tiny", "cpu")


@pytest.fixture(scope="session")
def field():
    """A travelling wave with noise, stored south first, with an island that is always missing."""
    time, _, row, column = np.ogrid[:24, :1, :12, :20]
    noise = np.random.default_rng(0).normal(size=(24, 1, 12, 20))
    frames = 280 + 5 * np.sin(0.6 * (column - time)) + row + noise
    frames[..., 1, 2] = np.nan
    return Clip(
        frames,
        variable="air",
        units="K",
        times=np.datetime64("2020-01-01", "ns") + np.arange(24) * np.timedelta64(6, "h"),
        y=Coordinate("lat", 30.0 + np.arange(12), "degrees_north"),
        x=Coordinate("lon", 5.0 + np.arange(20), "degrees_east"),
    )


@pytest.fixture(scope="session")
def field_file(field, tmp_path_factory):
    return wast.write_clip(field, tmp_path_factory.mktemp("field") / "field.nc")


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = os.environ.get("WAST_CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        pytest.skip("needs Chromium on PATH, or its path in WAST_CHROMIUM")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def address(browser, root, runs, tmp_path_factory):
    """The explorer as a Space starts it: `python app.py`, with host and port in the environment."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path_factory.mktemp("server")
    environment = os.environ | {
        "SPACE_ID": "someone/wast",
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(folder),
        "XDG_CACHE_HOME": str(folder),
        "WAST_DATA": "",
    }
    command = [sys.executable, "app.py", "--checkpoints", runs, "--device", "cpu"]
    options = {"cwd": root, "env": environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as server:
        try:
            address = f"http://127.0.0.1:{port}/"
            assert any(address in line for line in server.stdout), "the explorer did not start"
            yield address
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def regular(browser, address):
    """One page for most tests, since opening one costs more than anything done on it."""
    regular = Visitor(browser, address).open()
    yield regular
    regular.close()


@pytest.fixture
def visitor(regular):
    regular.problems.clear()
    yield regular
    assert regular.problems == []


@pytest.fixture
def on_field(visitor, field_file):
    """The page with `field` uploaded, and `tiny` forecasting two frames from frame 12 on."""
    visitor.tab("Forecast").upload(field_file).choose("Model", "tiny").slide("Horizon", 2)
    return visitor.slide("Frame", 2)


@pytest.fixture
def newcomer(browser, address):
    """A second visitor, on a phone in the dark."""
    phone = {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"}
    other = Visitor(browser, address, **phone)
    yield other
    other.close()
    assert other.problems == []
