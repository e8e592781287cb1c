"""The twelve models whose translator is a stack of blocks that mix positions, then channels.

Tan et al., "OpenSTL: A Comprehensive Benchmark of Spatio-Temporal Predictive Learning", NeurIPS
2023, puts the block of each of these image networks into SimVP. Sizes, norms and layer scales
follow that benchmark.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from wast.errors import InputError
from wast.losses import mse
from wast.models.layers import GELU
from wast.models.objective import Progress
from wast.models.registry import Shape, register_model
from wast.models.simvp import convolutional, tokens
from wast.models.simvp.layers import ChannelNorm, Residual, chain, dense, depthwise, pointwise
from wast.models.simvp.shell import Shell
from wast.ops.conv import Conv2d

_fine_norm = partial(ChannelNorm, eps=1e-6)


@dataclass(frozen=True)
class Slot:
    """A place in the stack, and the parts of a block that fits it."""

    index: int
    channels: int
    outputs: int
    expanded: int
    grid: tuple[int, int]
    drop: float

    def mlp(self, linear: Callable[[int, int], nn.Module] = dense, **inner: nn.Module) -> nn.Module:
        """Expand the channels, apply the `inner` layers or just a GELU, and project them back."""
        return chain(
            expand=linear(self.channels, self.expanded),
            **inner or {"activation": GELU()},
            project=linear(self.expanded, self.channels),
        )

    def local_mlp(self, **last: nn.Module) -> nn.Module:
        """An MLP that also looks at each position's neighbours."""
        return self.mlp(pointwise, near=depthwise(self.expanded, 3), activation=GELU(), **last)

    def block(
        self,
        mixer: nn.Module,
        mlp: nn.Module,
        norm: Callable[[int], nn.Module],
        scale: float | None = None,
    ) -> nn.Sequential:
        """The MetaFormer block: norm, mix, add; norm, MLP, add."""
        residual = partial(Residual, self.channels, scale, self.drop)
        return chain(
            space=residual(norm=norm(self.channels), mixer=mixer),
            channels=residual(norm=norm(self.channels), mlp=mlp),
        )


class MetaFormer(Shell):
    """A stack of a subclass's blocks. The first and last are followed by a change of width."""

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        mlp_ratio: float = 8.0,
        drop_path: float = 0.0,
        **sizes: int,
    ) -> None:
        if mlp_ratio < 1 or not 0 <= drop_path < 1:
            raise InputError(
                "mlp_ratio must be at least 1 and drop_path from 0 to under 1,"
                f" not {mlp_ratio} and {drop_path}."
            )
        self.mlp_ratio, self.drop_path = mlp_ratio, drop_path
        super().__init__(in_shape, out_frames, **sizes)

    @abstractmethod
    def build_block(self, slot: Slot) -> nn.Module: ...

    def build_translator(
        self, channels: int, hidden: int, blocks: int, grid: tuple[int, int]
    ) -> nn.Module:
        stack = nn.Sequential()
        widths = [channels, *[hidden] * (blocks - 1), channels]
        for index, (inputs, outputs) in enumerate(pairwise(widths)):
            # The benchmark's rates start at 0.01 even when they end at zero.
            drop = 0.01 + (self.drop_path - 0.01) * (index / (blocks - 1))
            slot = Slot(index, inputs, outputs, int(inputs * self.mlp_ratio), grid, drop)
            resize = nn.Identity() if inputs == outputs else Conv2d(inputs, outputs, 1)
            stack.append(chain(block=self.build_block(slot), resize=resize))
        return stack


@register_model("gsta")
class GSTA(MetaFormer):
    """Tan et al., "SimVP: Towards Simple yet Powerful Spatiotemporal Predictive Learning", 2022."""

    def build_block(self, slot: Slot) -> nn.Module:
        mixer = convolutional.GatedAttention(slot.channels)
        return slot.block(mixer, slot.local_mlp(), nn.BatchNorm2d, scale=1e-2)


@register_model("tau")
class TAU(MetaFormer):
    """Tan et al., "Temporal Attention Unit", CVPR 2023. `regulariser` is the paper's α."""

    def __init__(
        self, in_shape: Shape, out_frames: int, regulariser: float = 0.1, **sizes: Any
    ) -> None:
        super().__init__(in_shape, out_frames, **sizes)
        self.regulariser = regulariser

    def build_block(self, slot: Slot) -> nn.Module:
        mixer = convolutional.TemporalAttention(slot.channels)
        return slot.block(mixer, slot.local_mlp(), nn.BatchNorm2d, scale=1e-2)

    def training_loss(self, past: Tensor, future: Tensor, progress: Progress) -> Tensor:
        forecast = self(past)
        loss = mse(forecast, future)
        if future.shape[1] > 2:
            loss = loss + self.regulariser * change_divergence(forecast.float(), future)
        return loss


def change_divergence(forecast: Tensor, truth: Tensor, temperature: float = 0.1) -> Tensor:
    """TAU's regulariser: the KL divergence, per value, between where two sequences change."""
    changes = [frames.flatten(2).diff(dim=1) / temperature for frames in (forecast, truth)]
    missing = changes[1].isnan()
    ours, theirs = (change.masked_fill(missing, -1e4).log_softmax(dim=2) for change in changes)
    # The floor, as published, bounds the cost of a change where the truth has none.
    return torch.mean(ours.exp() * (ours - (theirs.exp() + 1e-12).log()))


@register_model("van")
class VAN(MetaFormer):
    """Guo et al., "Visual Attention Network", 2022."""

    def build_block(self, slot: Slot) -> nn.Module:
        mixer = convolutional.LargeKernelAttention(slot.channels)
        return slot.block(mixer, slot.local_mlp(), nn.BatchNorm2d, scale=1e-2)


@register_model("moganet")
class MogaNet(MetaFormer):
    """Li et al., "Efficient Multi-order Gated Aggregation Network", 2022."""

    def build_block(self, slot: Slot) -> nn.Module:
        mlp = slot.local_mlp(aggregate=convolutional.ChannelAggregation(slot.expanded))
        mixer = convolutional.MultiOrderGates(slot.channels)
        return slot.block(mixer, mlp, nn.BatchNorm2d, scale=1e-5)


@register_model("hornet")
class HorNet(MetaFormer):
    """Rao et al., "HorNet", NeurIPS 2022."""

    def build_block(self, slot: Slot) -> nn.Module:
        mixer = convolutional.RecursiveGates(slot.channels)
        return slot.block(mixer, slot.mlp(), _fine_norm, scale=1e-6)


@register_model("poolformer")
class PoolFormer(MetaFormer):
    """Yu et al., "MetaFormer Is Actually What You Need for Vision", CVPR 2022."""

    def build_block(self, slot: Slot) -> nn.Module:
        return slot.block(convolutional.Pooling(), slot.mlp(), partial(nn.GroupNorm, 1), scale=1e-5)


@register_model("convnext")
class ConvNeXt(MetaFormer):
    """Liu et al., "A ConvNet for the 2020s", CVPR 2022. Mixer and MLP share one residual."""

    def build_block(self, slot: Slot) -> nn.Module:
        near, norm = depthwise(slot.channels, 7), _fine_norm(slot.channels)
        return Residual(
            slot.channels, 1e-6, slot.drop, near=near, norm=norm, mlp=slot.mlp(pointwise)
        )


@register_model("convmixer")
class ConvMixer(MetaFormer):
    """Trockman and Kolter, "Patches Are All You Need?", 2022. It has no MLP and drops no paths."""

    def build_block(self, slot: Slot) -> nn.Module:
        def unit(conv: nn.Module) -> dict[str, Any]:
            return {"conv": conv, "activation": GELU(), "norm": nn.BatchNorm2d(slot.channels)}

        return chain(
            space=Residual(slot.channels, **unit(depthwise(slot.channels, 11))),
            channels=chain(**unit(pointwise(slot.channels, slot.channels))),
        )


@register_model("vit")
class ViT(MetaFormer):
    """Dosovitskiy et al., "An Image Is Worth 16x16 Words", ICLR 2021; no position embedding."""

    def build_block(self, slot: Slot) -> nn.Module:
        return slot.block(tokens.SelfAttention(slot.channels), slot.mlp(), ChannelNorm)


@register_model("swin")
class Swin(MetaFormer):
    """Liu et al., "Swin Transformer", ICCV 2021.

    OpenSTL leaves out the mask of the shifted windows, so that opposite edges of a frame mix.
    `wrap` does the same, for weights that were trained that way.
    """

    def __init__(self, in_shape: Shape, out_frames: int, wrap: bool = False, **sizes: Any) -> None:
        self.wrap = wrap
        super().__init__(in_shape, out_frames, **sizes)

    def build_block(self, slot: Slot) -> nn.Module:
        rows, shorter = slot.grid[0], min(slot.grid)
        window = min(7 if rows % 7 == 0 else max(rows // 16, 4), 8, shorter)
        shift = window // 2 if slot.index % 2 and window < shorter else 0
        mixer = tokens.WindowAttention(slot.channels, window, shift, self.wrap)
        return slot.block(mixer, slot.mlp(), ChannelNorm)


@register_model("uniformer")
class UniFormer(MetaFormer):
    """Li et al., "UniFormer", 2022: attention, but convolution first and at a change of width."""

    def build_block(self, slot: Slot) -> nn.Module:
        channels = slot.channels
        if slot.index > 0 and channels == slot.outputs:
            block = slot.block(tokens.SelfAttention(channels), slot.mlp(), ChannelNorm, scale=1e-6)
        else:
            mixer = chain(
                enter=pointwise(channels, channels),
                near=depthwise(channels, 5),
                leave=pointwise(channels, channels),
            )
            block = slot.block(mixer, slot.mlp(pointwise), nn.BatchNorm2d)
        position = Residual(channels, near=depthwise(channels, 3))
        return chain(position=position, **dict(block.named_children()))


@register_model("mlp-mixer")
class MLPMixer(MetaFormer):
    """Tolstikhin et al., "MLP-Mixer", NeurIPS 2021."""

    def build_block(self, slot: Slot) -> nn.Module:
        return slot.block(tokens.TokenMLP(slot.grid, slot.channels // 2), slot.mlp(), _fine_norm)
