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
