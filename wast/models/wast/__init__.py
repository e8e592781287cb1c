"""WaST as its paper describes it and as its authors released it, built from the same blocks."""

import math
from collections.abc import Sequence

from wast.errors import InputError, unknown
from wast.losses import HFFL
from wast.models.registry import Shape, register_model
from wast.models.wast.block import Block, BlockDesign
from wast.models.wast.network import Level, WaST
from wast.ops.wavelet import filter_bank

__all__ = ["Block", "WaST"]


@register_model("wast")
def paper(
    in_shape: Shape,
    out_frames: int,
    *,
    levels: int | None = None,
    first_level: int | None = None,
    width: int | Sequence[int] | None = None,
    blocks: int | Sequence[int] | None = None,
    bottleneck: bool = True,
    bottleneck_blocks: int = 1,
    wavelet: str = "haar",
    large_kernel: int | Sequence[int] | None = None,
    small_kernel: int = 3,
    temporal_kernel: int = 3,
    embedding_kernel: int = 1,
    expansion: float = 4.0,
    layer_scale: float = 0.1,
    drop_path: float = 0.0,
    hffl: str = "paper",
    hffl_weight: float = 1.0,
    hffl_levels: int | None = None,
    positions: bool = False,
    all_bands: bool = False,
) -> WaST:
    """The paper's model, sized to `in_shape` wherever an option is left out.

    Blocks run at the wavelet levels from `first_level` (0 is full resolution) to `levels`, and the
    bottleneck goes one further. `width` (channels a time slot) and `large_kernel` take one value
    or one a level; a single width doubles at each level. `blocks` takes one count for every stage,
    or one a stage down and up again, such as `[2, 8, 2]` for two levels. `embedding_kernel` is the
    side of the convolutions at a change of level. `hffl` is `paper`, `released` or `off`.
    The paper lacks the last two: `positions` learns features for each place of a fixed grid, and
    `all_bands` takes the detail bands through the deeper levels too.
    """
    frames, _, *size = in_shape
    side = math.sqrt(math.prod(size))
    if levels is None:
        levels = max(1 if side < 48 else 2, first_level or 0)
    if first_level is None:
        first_level = min(levels, 0 if side < 24 else 1)
    if not 0 <= first_level <= levels:
        raise InputError(
            f"first_level must lie between 0 and levels ({levels}), not {first_level}."
        )
    numbers = range(first_level, levels + 1)
    if width is None:
        width = max(2, round(64 / (frames + frames % 2)))
    if isinstance(width, int):
        width = [width * 2**depth for depth in range(len(numbers))]
    if large_kernel is None:
        # The longest odd kernel within the frame, up to a length that a CPU still does cheaply.
        large_kernel = [max(small_kernel, min(15, int(side / 2**n - 1) | 1)) for n in numbers]
    if blocks is None:
        blocks = [1] * (len(numbers) - 1) + [4] + [1] * (len(numbers) - 1)
    _check_odd(
        small_kernel=small_kernel,
        temporal_kernel=temporal_kernel,
        embedding_kernel=embedding_kernel,
    )
    plan = _plan(numbers, width, large_kernel, blocks)
    last = plan[-1]
    below = Level(
        last.number + 1, last.width, max(small_kernel, last.kernel // 2 | 1), bottleneck_blocks
    )
    filter_bank(wavelet)
    network = WaST(
        in_shape,
        out_frames,
        levels=plan,
        bottleneck=below if bottleneck else None,
        design=BlockDesign(small_kernel, temporal_kernel, expansion, layer_scale, released=False),
        wavelet=wavelet,
        side=embedding_kernel,
        drop_path=drop_path,
        hffl=_loss(hffl, hffl_weight, hffl_levels or max(1, levels), wavelet),
        positions=positions,
        all_bands=all_bands,
    )
    network.options = {
        "levels": levels,
        "first_level": first_level,
        "width": [level.width for level in plan],
        "blocks": blocks if isinstance(blocks, int) else list(blocks),
        "large_kernel": [level.kernel for level in plan],
        "bottleneck": bottleneck,
        "bottleneck_blocks": bottleneck_blocks,
        "wavelet": wavelet,
        "small_kernel": small_kernel,
        "temporal_kernel": temporal_kernel,
        "embedding_kernel": embedding_kernel,
        "expansion": expansion,
        "positions": positions,
        "all_bands": all_bands,
        "hffl": hffl,
        "hffl_weight": hffl_weight,
    }
    return network


@register_model("wast-released")
def released(
    in_shape: Shape,
    out_frames: int,
    *,
    width: int = 20,
    blocks: int | Sequence[int] = (2, 8, 2),
    expansion: float = 4.0,
    drop_path: float = 0.25,
    hffl: str = "released",
    hffl_weight: float = 0.001,
) -> WaST:
    """The authors' code, by default at its TaxiBJ size. It rolls forward for a longer forecast."""
    return WaST(
        in_shape,
        out_frames,
        levels=_plan(range(2), [width, 2 * width], [51, 21], blocks),
        bottleneck=None,
        design=BlockDesign(5, 7, expansion, layer_scale=0.01, released=True),
        wavelet="haar",
        side=3,
        drop_path=drop_path,
        hffl=_loss(hffl, hffl_weight, 1, "haar"),
    )


def _plan(
    numbers: range, widths: Sequence[int], kernels: int | Sequence[int], blocks: int | Sequence[int]
) -> list[Level]:
    depth = len(numbers)
    widths, kernels = _each("width", widths, depth), _each("large_kernel", kernels, depth)
    counts = _each("blocks", blocks, 2 * depth - 1)
    if min(widths) < 1 or min(counts) < 0:
        raise InputError(
            f"width must be at least 1 and blocks at least 0, not {widths} and {counts}."
        )
    for kernel in kernels:
        _check_odd(large_kernel=kernel)
    # The deepest stage is split around the bottleneck.
    middle = counts[depth - 1]
    before = [*counts[: depth - 1], middle - middle // 2]
    after = [*reversed(counts[depth:]), middle // 2]
    return [Level(*row) for row in zip(numbers, widths, kernels, before, after, strict=True)]


def _each(option: str, value: int | Sequence[int], count: int) -> list[int]:
    values = [value] * count if isinstance(value, int) else list(value)
    if len(values) != count:
        raise InputError(f"With these levels {option} takes one number or {count}, not {values}.")
    return values


def _check_odd(**kernels: int) -> None:
    for option, side in kernels.items():
        if side < 1 or side % 2 == 0:
            raise InputError(f"{option} must be an odd number such as 3 or 15, not {side}.")


def _loss(variant: str, weight: float, levels: int, wavelet: str) -> HFFL | None:
    if variant not in ("paper", "released", "off"):
        raise unknown("hffl", variant, ("paper", "released", "off"))
    return None if variant == "off" else HFFL(weight, variant, levels, wavelet=wavelet)
