"""`wast import`: convert OpenSTL weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from wast.errors import InputError

Number = TypeVar("Number", int, float)


def main(
    weights: Annotated[Path, Argument(help="A .pth or Lightning .ckpt file saved by OpenSTL.")],
    out: Annotated[Path, Option(help="The checkpoint to write: NAME.safetensors.")],
    config: Annotated[
        Path | None,
        Option(help="The run's config file or model_param.json; by default the one in its folder."),
    ] = None,
    dataset: Annotated[
        str | None, Option(help="OpenSTL's name of the training data, such as taxibj.")
    ] = None,
    in_shape: Annotated[
        str | None, Option(help="Frames, channels, height and width of other data: 10,1,64,64.")
    ] = None,
    out_frames: Annotated[int | None, Option(min=1, help="Frames that a forecast has.")] = None,
    mean: Annotated[
        str | None, Option(help="What was subtracted from the data: a number, or one a channel.")
    ] = None,
    std: Annotated[str | None, Option(help="What the data was then divided by, likewise.")] = None,
    openstl: Annotated[
        str | None, Option(help="0.3 or 1.0, where the files do not show which one saved them.")
    ] = None,
) -> None:
    """Turn weights trained with OpenSTL, or with the WaST authors' code, into a checkpoint."""
    if out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, as in {out.stem}.safetensors.")
    shape = _numbers(in_shape, int, "--in-shape")
    means, stds = _numbers(mean, float, "--mean"), _numbers(std, float, "--std")

    from wast.forecasters import save_checkpoint
    from wast.importing import import_weights

    pipeline = import_weights(
        weights,
        config,
        dataset=dataset,
        in_shape=shape,
        out_frames=out_frames,
        mean=means,
        std=stds,
        openstl=openstl,
    )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        save_checkpoint(out, pipeline)
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}); choose another.") from error
    card = pipeline.card
    frame = "×".join(map(str, card.in_shape[1:]))
    print(f"Wrote {out}: {card.model}, {card.in_frames}→{card.out_frames} frames of {frame}.")


def _numbers(text: str | None, kind: Callable[[str], Number], flag: str) -> list[Number] | None:
    try:
        return None if text is None else [kind(part) for part in text.split(",")]
    except ValueError as error:
        raise InputError(f"{flag} takes numbers with commas between, not {text!r}.") from error
