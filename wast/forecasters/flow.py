"""Optical flow, and carrying frames along it."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

# DIS refuses frames smaller than its patches.
_SMALLEST_SIDE = 16


def backward_flows(frames: Tensor) -> Tensor:
    """Where each pixel of the last frame was in each earlier one, by DIS at full resolution.

    From finite `[batch, time, channel, height, width]`, with channels on one scale, to
    `[batch, time - 1, 2, height, width]`: offsets in pixels, rightwards and then downwards.
    """
    grey = frames.detach().mean(2)
    low, high = grey.amin((1, 2, 3), keepdim=True), grey.amax((1, 2, 3), keepdim=True)
    pictures = (255 * (grey - low) / (high - low)).nan_to_num(0).round().byte().cpu().numpy()
    height, width = pictures.shape[-2:]
    padding = [(0, 0), (0, 0), *((0, max(0, _SMALLEST_SIDE - side)) for side in (height, width))]
    pictures = np.pad(pictures, padding, mode="edge")
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator.setFinestScale(0)
    flows = [
        [estimator.calc(clip[-1], earlier, None) for earlier in clip[:-1]]  # type: ignore[call-overload]
        for clip in pictures
    ]
    return torch.from_numpy(np.array(flows))[:, :, :height, :width].movedim(-1, 2).to(frames.device)


def warp(frames: Tensor, offsets: Tensor, mode: str = "bilinear") -> Tensor:
    """Read `[batch, channel, height, width]` at each pixel plus its `offsets`, which are
    `[batch, steps, 2, height, width]`, giving `[batch, steps, channel, height, width]`."""
    height, width = frames.shape[-2:]
    columns = torch.arange(width, device=frames.device) + 0.5
    rows = torch.arange(height, device=frames.device)[:, None] + 0.5
    right, down = offsets.unbind(2)
    grid = torch.stack([(columns + right) * (2 / width), (rows + down) * (2 / height)], -1) - 1
    warped = grid_sample(frames, grid.flatten(1, 2), mode, "border", align_corners=False)
    return warped.unflatten(2, (-1, height)).transpose(1, 2)


def splat(frames: Tensor, offsets: Tensor) -> Tensor:
    """The reverse of `warp`, with its shapes: add each pixel to the four around its place plus its
    `offsets`. What leaves the frame is lost."""
    channels, height, width = frames.shape[1:]
    right, down = offsets.unbind(2)
    # A margin catches what leaves: one pixel before the frame and two after.
    x = (torch.arange(width, device=frames.device) + right).clamp(-1, width) + 1
    y = (torch.arange(height, device=frames.device)[:, None] + down).clamp(-1, height) + 1
    left, top, stride = x.floor(), y.floor(), width + 3
    corner = (top.long() * stride + left.long()).flatten(2)[:, :, None].expand(-1, -1, channels, -1)
    sums = frames.new_zeros(*corner.shape[:3], (height + 3) * stride)
    for row, tall in (0, 1 - (y - top)), (stride, y - top):
        for column, wide in (0, 1 - (x - left)), (1, x - left):
            shares = frames[:, None] * (tall * wide)[:, :, None]
            sums = sums.scatter_add(3, corner + (row + column), shares.flatten(3))
    return sums.unflatten(3, (-1, stride))[..., 1 : height + 1, 1 : width + 1]


def trajectories(flow: Tensor, steps: int) -> Tensor:
    """Follow a steady backward flow `[batch, 2, height, width]` (semi-Lagrangian advection), giving
    for each of `steps` future frames the offsets to where its pixels are now."""
    offsets = [flow[:, None]]
    for _ in range(steps - 1):
        offsets.append(offsets[-1] + warp(flow, offsets[-1]))
    return torch.cat(offsets, 1)
