"""The first SimVP, whose translator is a U-net of Inception units at one resolution."""

import torch
from torch import Tensor, nn

from wast.models.registry import register_model
from wast.models.simvp.layers import chain
from wast.models.simvp.shell import Shell
from wast.ops.conv import Conv2d


class Inception(nn.Module):
    """Narrow the channels, then sum grouped convolutions of four sizes."""

    def __init__(self, inputs: int, narrow: int, outputs: int) -> None:
        super().__init__()
        groups = 8 if narrow % 8 == outputs % 8 == 0 else 1
        self.narrow = Conv2d(inputs, narrow, 1)
        self.branches = nn.ModuleList(
            chain(
                conv=Conv2d(narrow, outputs, kernel, padding=kernel // 2, groups=groups),
                norm=nn.GroupNorm(groups, outputs),
                activation=nn.LeakyReLU(0.2, inplace=True),
            )
            for kernel in (3, 5, 7, 11)
        )

    def forward(self, features: Tensor) -> Tensor:
        narrowed = self.narrow(features)
        first, *others = (branch(narrowed) for branch in self.branches)
        return sum(others, first)


class InceptionUNet(nn.Module):
    """`depth` units in and as many out, each of the latter also fed by its mirror image."""

    def __init__(self, channels: int, hidden: int, depth: int) -> None:
        super().__init__()
        inner = [hidden] * (depth - 1)
        self.inward = nn.ModuleList(Inception(n, hidden // 2, hidden) for n in [channels, *inner])
        self.turn = Inception(hidden, hidden // 2, hidden)
        self.outward = nn.ModuleList(
            Inception(2 * hidden, hidden // 2, n) for n in [*inner[1:], channels]
        )

    def forward(self, features: Tensor) -> Tensor:
        trail = [features]
        for unit in self.inward:
            trail.append(unit(trail[-1]))
        features = self.turn(trail.pop())
        for unit in self.outward:
            features = unit(torch.cat([features, trail.pop()], dim=1))
        return features


@register_model("simvp")
class SimVP(Shell):
    """Gao et al., "SimVP: Simpler yet Better Video Prediction", CVPR 2022."""

    def build_translator(
        self, channels: int, hidden: int, blocks: int, grid: tuple[int, int]
    ) -> nn.Module:
        return InceptionUNet(channels, hidden, blocks)
