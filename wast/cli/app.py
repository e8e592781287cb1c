"""`wast app`: open the explorer."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wast.cli.options import Axes, Device, MaxSide, Variable


def main(
    file: Annotated[Path | None, Argument(help="A sequence to open with: file or folder.")] = None,
    host: Annotated[
        str | None, Option(help="Address to listen on; else GRADIO_SERVER_NAME, else 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="Else GRADIO_SERVER_PORT, else the first free from 7860."),
    ] = None,
    checkpoints: Annotated[
        list[Path] | None,
        Option(exists=True, help="A checkpoint, a run or a folder of runs to offer; repeatable."),
    ] = None,
    variable: Variable = None,
    axes: Axes = None,
    max_side: MaxSide = None,
    device: Device = None,
) -> None:
    """Explore forecasts, and the model that made them, in the browser."""
    # The explorer is wast.app once installed, and the folder beside this package in a checkout.
    package = "wast.app" if find_spec("wast.app") else "app"
    import_module(f"{package}.launch").launch(
        file,
        host=host,
        port=port,
        checkpoints=checkpoints or [],
        variable=variable,
        axes=axes,
        max_side=max_side,
        device=device,
    )
