"""Mixers built on depthwise convolutions and pooling; each keeps the shape of its features."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wast.models.layers import GELU
from wast.models.simvp.layers import chain, channel_scale, depthwise, pointwise


class LargeKernelAttention(nn.Module):
    """VAN's mixer: features weighted by a wide view of their surroundings.

    A 5×5 and a dilated 7×7 filter stand in for one of 21×21. Subclasses weight in other ways.
    """

    views = 1

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = pointwise(channels, channels)
        self.activation = GELU()
        self.survey = chain(
            near=depthwise(channels, 5),
            far=depthwise(channels, 7, dilation=3),
            across=pointwise(channels, self.views * channels),
        )
        self.leave = pointwise(channels, channels)

    def weigh(self, values: Tensor, view: Tensor) -> Tensor:
        return values * view

    def forward(self, features: Tensor) -> Tensor:
        values = self.activation(self.enter(features))
        return features + self.leave(self.weigh(values, self.survey(values)))


class GatedAttention(LargeKernelAttention):
    """gSTA's mixer: one half of the wide view gates the other."""

    views = 2

    def weigh(self, values: Tensor, view: Tensor) -> Tensor:
        return F.glu(view.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class TemporalAttention(LargeKernelAttention):
    """TAU's mixer: the wide view ("statical") times a gate on each channel ("dynamical")."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        # The release divides by the width it meant to use, so wide layers all squeeze to about 16.
        squeezed = max(channels // max(channels // 16, 4), 1)
        self.gate = chain(
            squeeze=nn.Linear(channels, squeezed, bias=False),
            activation=nn.ReLU(),
            excite=nn.Linear(squeezed, channels, bias=False),
        )

    def weigh(self, values: Tensor, view: Tensor) -> Tensor:
        return values * view * self.gate(_mean(values)).sigmoid()[..., None, None]


class Pooling(nn.Module):
    """PoolFormer's mixer: how each position's neighbourhood differs from it."""

    def forward(self, features: Tensor) -> Tensor:
        return F.avg_pool2d(features, 3, stride=1, padding=1, count_include_pad=False) - features


class RecursiveGates(nn.Module):
    """HorNet's gⁿConv of order four: gate, double the channels, and gate again."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.widths = [max(channels // share, 1) for share in (8, 4, 2, 1)]
        self.values = pointwise(channels, self.widths[0])
        self.gates = chain(
            enter=pointwise(channels, sum(self.widths)), near=depthwise(sum(self.widths), 7)
        )
        self.steps = nn.ModuleList(pointwise(*pair) for pair in pairwise([*self.widths, channels]))

    def forward(self, features: Tensor) -> Tensor:
        values, gates = self.values(features), self.gates(features).split(self.widths, dim=1)
        for step, gate in zip(self.steps, gates, strict=True):
            values = step(values * gate)
        return values


class MultiOrderGates(nn.Module):
    """MogaNet's mixer: channels in shares of 1:3:4 look near, further and far, under one gate."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        middle, far = max(3 * channels // 8, 1), channels // 2
        self.shares = [channels - middle - far, middle, far]
        self.enter = pointwise(channels, channels)
        self.contrast = channel_scale(channels, 1e-5)
        self.gate = pointwise(channels, channels)
        self.near = depthwise(channels, 5)
        self.middle = depthwise(middle, 5, dilation=2)
        self.far = depthwise(far, 7, dilation=3)
        self.across = pointwise(channels, channels)
        self.leave = pointwise(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        values = self.enter(features)
        values = F.silu(_sharpened(values, _mean(values)[..., None, None], self.contrast))
        near, middle, far = self.near(values).split(self.shares, dim=1)
        view = self.across(torch.cat([near, self.middle(middle), self.far(far)], dim=1))
        return features + self.leave(F.silu(self.gate(values)) * F.silu(view))


class ChannelAggregation(nn.Module):
    """The step in MogaNet's MLP that pushes each channel away from a summary of them all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.summary = pointwise(channels, 1)
        self.contrast = channel_scale(channels, 1e-5)

    def forward(self, features: Tensor) -> Tensor:
        return _sharpened(features, F.gelu(self.summary(features)), self.contrast)


def _mean(features: Tensor) -> Tensor:
    """Each channel's mean, taken so that its gradient comes back channels-last."""
    return features.permute(0, 2, 3, 1).mean(dim=(1, 2))


def _sharpened(features: Tensor, reference: Tensor, contrast: Tensor) -> Tensor:
    return torch.addcmul(features, features - reference, contrast.to(features.dtype)[:, None, None])
