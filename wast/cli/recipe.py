"""`wast recipe`: write out the published settings of a model on a benchmark."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wast.errors import InputError


def main(
    benchmark: Annotated[str, Argument(help="A data set's name, such as taxibj.")],
    model: Annotated[str, Argument(help="wast or a baseline, such as convlstm.")] = "wast",
    out: Annotated[Path | None, Option(help="A new file to write; else it is printed.")] = None,
) -> None:
    """Write the recipe of a model on a benchmark, for `wast train`."""
    from wast.training.published import published_recipe

    text = published_recipe(benchmark, model).to_toml()
    if out is None:
        print(text, end="")
        return
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"Cannot write {out} ({error.strerror}); give a new file's name."
        ) from None
