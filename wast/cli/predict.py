"""`wast predict`: forecast the frames that follow a file, and save them."""

from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wast import limits
from wast.cli.options import Axes, Device, MaxSide, Variable
from wast.errors import InputError

if TYPE_CHECKING:
    from wast.clip import Clip
    from wast.io import Source

# How much further back to look for the last value of a pixel that the model's frames lack.
_HISTORY_BYTES = 128 * 2**20


def main(
    file: Annotated[
        list[str], Argument(metavar="FILE...", help="A sequence: a file, a folder or its frames.")
    ],
    out: Annotated[
        str, Option(help="Where to save: .mp4, .gif, .nc, .npy, .npz, .tif, .zip or a folder/.")
    ],
    model: Annotated[
        str, Option(help="A shipped name, a checkpoint, or a baseline such as optical-flow.")
    ] = "wast-general",
    steps: Annotated[
        int | None, Option(help="Frames to forecast; by default the model's own number.")
    ] = None,
    now: Annotated[
        int | None,
        Option(help="Forecast from this frame on, counting from 0, and not from the end."),
    ] = None,
    clip: Annotated[
        int | None, Option(help="Which clip, counting from 0, where the file has several.")
    ] = None,
    period: Annotated[int | None, Option(help="Frames in a cycle, for the seasonal model.")] = None,
    variable: Variable = None,
    axes: Axes = None,
    max_side: MaxSide = None,
    device: Device = None,
) -> None:
    """Forecast the frames that follow a sequence, and save them."""
    from wast.io import open_source, write_clip
    from wast.io.writing import destination

    # Whatever can be refused is refused before torch is imported.
    if steps is not None:
        limits.check_horizon(steps)
    target = destination(out)
    source = open_source(file, variable, axes, max_side)
    _protect(source, target)
    chosen, clip = clip is not None, clip or 0
    source.clip_name(clip)  # Refuses a clip that is not there.
    if now is not None and not 0 < now <= source.lengths[clip]:
        raise InputError(f"--now must be from 1 to {source.lengths[clip]}, but is {now}.")
    source.read(-1 if now is None else now - 1, 1, clip)  # Refuses a file that is cut off.

    from wast.forecasters import load

    forecaster = load(model, device, **({} if period is None else {"period": period}))
    steps = steps or forecaster.out_frames
    size = 4 * (forecaster.in_frames + steps) * prod(source.frame_shape)
    limits.check_decoded("This forecast", size, "ask for fewer --steps or a smaller --max-side")
    past = _past(source, clip, now, forecaster.in_frames)
    saved = write_clip(forecaster.predict(past, steps), out)
    print(source.describe())
    if not chosen and len(source.lengths) > 1:
        print("This forecast follows the first clip; --clip picks another.")
    print(f"Saved {steps} frame{'' if steps == 1 else 's'} from {forecaster.name} to {saved}")


def _past(source: "Source", clip: int, now: int | None, frames: int) -> "Clip":
    """The last `frames` before `now`, and earlier ones too if there are gaps to fill."""

    def last(count: int) -> "Clip":
        if now is None:
            return source.read(-count, None, clip)
        return source.read(max(0, now - count), min(now, count), clip)

    past = last(frames)
    if past.missing_share():
        return last(frames + max(1, _HISTORY_BYTES // past.frames[0].nbytes))
    return past


def _protect(source: "Source", target: Path) -> None:
    """Refuse to save over the input, under any of its names."""
    if not target.exists():
        return
    for path in source.files:
        if any(target.samefile(one) for one in (path, *path.parents)):
            raise InputError(f"--out {str(target)!r} would replace the input; choose another name.")
