"""Time a running explorer, through its HTTP API and in a real browser."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

from wast.bench.interfaces.commands import command_line
from wast.bench.interfaces.inputs import WORKING_SIDE, Input
from wast.bench.interfaces.timing import MODEL, Row, timed

_HOST = "127.0.0.1"
_PATIENCE_SECONDS = 300
_TABS = ("Subbands", "Attention", "HFFL", "What if", "Forecast")

# Resolves once the page has its answer and a frame that shows it has been painted.
_DRAWN = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector("#explorer[aria-busy=false] canvas")) await frame();
  await frame();
  await frame();
  const alert = document.querySelector("[data-part=alert]");
  if (!alert.hidden) throw new Error(alert.textContent);
  return true;
}"""


def time_explorer(inputs: Sequence[Input], repeats: int) -> Iterator[Row]:
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with _server(port) as process:
        yield timed("start the explorer", "command", "", partial(_await_port, process, port))
        yield from _time_page(f"http://{_HOST}:{port}", inputs)
        yield from _time_api(f"http://{_HOST}:{port}", inputs, repeats)


@contextmanager
def _server(port: int) -> Iterator[subprocess.Popen[bytes]]:
    command = command_line("app", "--host", _HOST, "--port", port)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def _await_port(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((_HOST, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError("The explorer did not start; run `wast app` to see why.")


def _time_api(url: str, inputs: Sequence[Input], repeats: int) -> Iterator[Row]:
    from gradio_client import Client, handle_file

    # The client reports its use to Hugging Face unless both this and its argument say not to.
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    folder = inputs[0].path.parent
    client = Client(url, verbose=False, analytics_enabled=False, download_files=folder)
    predict = partial(client.predict, model=MODEL, max_side=WORKING_SIDE, api_name="/predict")
    for each in inputs:
        yield timed("predict", "HTTP", each.name, partial(predict, handle_file(each.path)), repeats)
    client.close()


def _time_page(url: str, inputs: Sequence[Input]) -> Iterator[Row]:
    """Each step runs once, since the second time would come from a cache."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not (chromium and find_spec("playwright")):
        print("The page is not timed: that needs Playwright, and Chromium.", file=sys.stderr)
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(1000 * _PATIENCE_SECONDS)

        def step(feature: str, subject: str, action: Callable[[], object]) -> Row:
            return timed(
                feature, "page", subject, lambda: (action(), page.wait_for_function(_DRAWN))
            )

        def tabs(subject: str) -> Iterator[Row]:
            for name in _TABS:
                tab = page.get_by_role("tab", name=name, exact=True)
                yield step(f"{name} tab", subject, partial(tab.dispatch_event, "click"))

        yield step("first forecast", "first sample", partial(page.goto, url, wait_until="commit"))
        yield from tabs("first sample")
        tile = page.locator("[data-part=gallery] button").nth(1)
        yield step("change the sample", "second sample", partial(tile.dispatch_event, "click"))
        for each in inputs:
            upload = partial(page.set_input_files, "[data-part=file]", each.path)
            yield step("upload and forecast", each.name, upload)
            yield from tabs(each.name)
