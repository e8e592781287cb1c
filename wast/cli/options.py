"""Options that several commands share."""

from typing import Annotated

from typer import Option

Variable = Annotated[str | None, Option(help="The variable to read, where a file has several.")]
Axes = Annotated[
    str | None, Option(help="Order of an unlabelled array's axes, over n, t, c, y and x: tyxc.")
]
MaxSide = Annotated[int | None, Option(min=1, help="Scale frames down to this longer side.")]
DataRoot = Annotated[str | None, Option(help="The folder of the named data sets.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps; by default the best one present.")]
