"""`wast export`: write a checkpoint as ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def main(
    model: Annotated[str, Argument(help="A shipped name, a checkpoint or a run's folder.")],
    out: Annotated[Path, Option(help="The file to write: NAME.onnx.")],
) -> None:
    """Write a trained model as ONNX, and check the file with ONNX Runtime."""
    from wast.exporting import export_onnx

    print(f"Wrote {out}: {export_onnx(model, out).describe()}")
