"""Put the explorer behind Gradio, and serve it."""

# ZeroGPU needs its package imported before torch.
from . import hosting  # isort: skip

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import gradio as gr

from wast.errors import InputError
from wast.forecasters import best_device

from .api import add_api
from .entries import Entry
from .explorer import Explorer, Reply, Request
from .shelf import Shelf
from .viewer.component import PLOTLY, Viewer
from .visits import Visit

# Gradio bundles this font, but its semibold lacks most letters.
_FONT = gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700))
_WORKERS = 4
"""Requests that compute at once. Fits have threads of their own, so they never hold these up."""
_SWEEP_SECONDS = 30
_UNCLAIMED_SECONDS = 1800
"""How long Gradio keeps an upload that no page took over, or a result of /predict."""


def launch(
    file: Path | None = None,
    *,
    host: str | None = None,
    port: int | None = None,
    checkpoints: Sequence[Path] = (),
    variable: str | None = None,
    axes: str | None = None,
    max_side: int | None = None,
    device: str | None = None,
) -> None:
    """Serve until interrupted. Without `host` or `port`, Gradio's environment variables count."""
    # Handing a GPU over takes longer than these small forecasts, so on ZeroGPU only Fit uses it.
    shelf = Shelf(checkpoints, "cpu" if hosting.ZERO_GPU else str(best_device(device)))
    own = None
    if file:
        title = file.resolve().name
        own = Entry("file", title, [file], None, variable or "", axes or "", max_side)
    # Being terminated should clear the uploads away, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="wast-explorer-", ignore_cleanup_errors=True) as folder:
        explorer = Explorer(Path(folder).resolve(), shelf, own)
        viewer = Viewer(explorer.served)
        page = _page(explorer, viewer)
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                head=viewer.head(),
                theme=gr.themes.Base(font=[_FONT, "system-ui", "sans-serif"]),
                allowed_paths=[str(explorer.served.folder), str(PLOTLY)],
                max_file_size=hosting.LIMITS.upload_bytes,
                footer_links=["api"],
                ssr_mode=False,
                run_history=False,
                enable_monitoring=False,
                share=False,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise InputError(
                "The explorer cannot listen on that host and port; choose another --host or --port."
            ) from error
        print(f"WaST Explorer is at {address} (Ctrl-C stops it)", flush=True)
        Thread(target=_tend, args=[explorer], daemon=True).start()
        page.block_thread()
        explorer.visits.close()


def _page(explorer: Explorer, viewer: Viewer) -> gr.Blocks:
    workers = ThreadPoolExecutor(_WORKERS)

    async def visit_of(request: gr.Request) -> Visit:
        # A server function gets the bare HTTP request, whose body names the session.
        return explorer.visits.of(str((await request.json())["session_hash"]))

    def served(answer: Callable[[Visit, Request], Reply]) -> Callable[..., Any]:
        async def function(data: Any, request: gr.Request) -> Reply:
            visit = await visit_of(request)
            visit.progress = {}
            job = workers.submit(answer, visit, data if isinstance(data, dict) else {})
            try:
                return await asyncio.wrap_future(job)
            except InputError as error:
                return {"error": str(error)}
            except Exception:
                logging.getLogger(__name__).exception("A request failed")
                return {"error": "The server could not do that, and its log says why."}

        function.__name__ = answer.__name__
        return function

    async def progress(_: Any, request: gr.Request) -> Reply:
        return (await visit_of(request)).progress

    def fit(request: gr.Request) -> None:
        if job := explorer.visits.of(str(request.session_hash)).fit:
            job.run(explorer.shelf)

    def leave(request: gr.Request) -> None:
        explorer.visits.leave(str(request.session_hash))

    answers = [explorer.show, explorer.receive, explorer.download, explorer.export]
    answers += [explorer.prepare_fit, explorer.stop_fit]
    with gr.Blocks(
        title="WaST Explorer",
        fill_width=True,
        analytics_enabled=False,
        delete_cache=(_SWEEP_SECONDS, _UNCLAIMED_SECONDS),
    ) as page:
        component = viewer.component(explorer.opening(), [*map(served, answers), progress])
        component.fit(
            fit,
            concurrency_limit=hosting.LIMITS.fits,
            trigger_mode="multiple",
            api_visibility="private",
            show_progress="hidden",
        )
        page.unload(leave)
        add_api(explorer.shelf.load_named, explorer.shelf.names())
    return page.queue(max_size=64)


def _tend(explorer: Explorer) -> None:
    explorer.warm()
    while True:
        time.sleep(_SWEEP_SECONDS)
        explorer.visits.sweep()
