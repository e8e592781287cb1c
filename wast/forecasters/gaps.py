"""Fill missing values in past frames."""

import torch
from torch import Tensor


def fill_gaps(past: Tensor) -> Tensor:
    """Fill each pixel of `[batch, time, ...]` from its nearest frames: linearly between two, else
    with the one there is. A pixel that is missing throughout comes back as NaN."""
    # ONNX has no running maximum. On an accelerator the check would make each step wait.
    if torch.compiler.is_exporting() or (past.device.type == "cpu" and past.sum().isfinite()):
        return past
    frames = past.shape[1]
    present = past.isfinite()
    time = torch.arange(frames, device=past.device).view(1, -1, *[1] * (past.ndim - 2))
    before = torch.where(present, time, -1).cummax(1).values
    after = torch.where(present, time, frames).flip(1).cummin(1).values.flip(1)
    before, after = before.where(before >= 0, after), after.where(after < frames, before)
    past = past.where(present, torch.nan)
    earlier, later = (past.gather(1, index.clamp(0, frames - 1)) for index in (before, after))
    return earlier.lerp(later, ((time - before) / (after - before).clamp(min=1)).to(past.dtype))


def standardise(past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scale each channel of each clip in `[batch, time, channel, height, width]` by its own mean
    and spread. Returns the scaled clips, zero where missing, and then both statistics."""
    axes = (1, 3, 4)
    mean = past.nanmean(axes, keepdim=True).nan_to_num(0)
    centred = past - mean
    # Dividing by the largest deviation first keeps the squares of tiny or huge units in range.
    peak = centred.nan_to_num(0).abs().amax(axes, keepdim=True)
    spread = (peak * (centred / peak).square().nanmean(axes, keepdim=True).sqrt()).nan_to_num(0)
    return (centred / spread).nan_to_num(0), mean, spread
