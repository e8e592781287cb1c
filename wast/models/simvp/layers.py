"""Small layers that the translators share. Features are `[batch, channel, height, width]`."""

import math
from collections import OrderedDict
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wast.models.layers import DropPath
from wast.ops.conv import Conv2d

Layer = TypeVar("Layer", Conv2d, nn.Linear)


def chain(**layers: nn.Module) -> nn.Sequential:
    """Layers in order, under the names that their weights are saved by."""
    return nn.Sequential(OrderedDict(layers))


def initialised(layer: Layer, std: float = 0.02) -> Layer:
    """Give `layer` normal weights, by default at the transformers' scale, and no offset."""
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def pointwise(inputs: int, outputs: int) -> Conv2d:
    """A 1×1 convolution with He's initial weights."""
    return initialised(Conv2d(inputs, outputs, 1), math.sqrt(2 / outputs))


def dense(inputs: int, outputs: int) -> Conv2d:
    """A transformer's linear layer, applied at each position."""
    return initialised(Conv2d(inputs, outputs, 1))


def depthwise(channels: int, kernel: int, dilation: int = 1) -> Conv2d:
    """One filter a channel that keeps the frame's size, with He's initial weights."""
    padding = dilation * (kernel // 2)
    layer = Conv2d(channels, channels, kernel, padding=padding, dilation=dilation, groups=channels)
    return initialised(layer, math.sqrt(2) / kernel)


def channel_scale(channels: int, value: float) -> nn.Parameter:
    """One learned factor a channel."""
    return nn.Parameter(torch.full((channels,), value))


def cropped(grid: Tensor, height: int, width: int) -> Tensor:
    """The top left of `[batch, height, width, channel]`."""
    if torch.compiler.is_exporting():
        # A slice would tie the graph to whether the example's size needed cropping.
        rows, columns = (torch.arange(side, device=grid.device) for side in (height, width))
        return grid.index_select(1, rows).index_select(2, columns)
    return grid if grid.shape[1:3] == (height, width) else grid[:, :height, :width]


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each position."""

    def forward(self, features: Tensor) -> Tensor:
        rows = features.permute(0, 2, 3, 1)
        rows = F.layer_norm(rows, self.normalized_shape, self.weight, self.bias, self.eps)
        return rows.permute(0, 3, 1, 2)


class Residual(nn.Module):
    """Add the result of `layers` to their input, under a layer scale and stochastic depth."""

    def __init__(
        self, channels: int, scale: float | None = None, drop: float = 0.0, **layers: nn.Module
    ) -> None:
        super().__init__()
        self.branch = chain(**layers)
        self.drop = DropPath(drop)
        self.scale = None if scale is None else channel_scale(channels, scale)

    def forward(self, features: Tensor) -> Tensor:
        change = self.drop(self.branch(features))
        if self.scale is None:
            return features + change
        return torch.addcmul(features, change, self.scale[:, None, None])
