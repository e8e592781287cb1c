"""The Motion-Aware Unit (Chang et al., NeurIPS 2021)."""

import torch
from torch import Tensor, nn

from wast.errors import InputError
from wast.models.recurrent.parts import Gates, Grid, check_sizes, conv, doubling, grid_of
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.recurrent.sampling import ScheduledSampling
from wast.models.registry import Shape, register_model


def blend(gate: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.addcmul(other, gate.sigmoid(), chosen - other)


class MotionAwareCell(nn.Module):
    """Gathers the motion of the last `span` steps by how alike they looked, and fuses it in."""

    def __init__(self, width: int, kernel: int, grid: Grid, span: int) -> None:
        super().__init__()
        self.width, self.span = width, span
        self.query, self.keep, self.from_motion, self.from_look = (
            Gates([width], count, width, kernel, grid, bias=True) for count in (1, 1, 3, 3)
        )

    def forward(self, look: Tensor, state: State) -> Tensor:
        looks = state.recall((self, "looks"), self.span, look, self.width)
        motions = state.recall((self, "motions"), self.span, look, self.width)
        query, keys, values = (
            torch.stack([x.movedim(1, -1) for x in maps], dim=1)
            for maps in (self.query(look), looks, motions)
        )
        likeness = query.flatten(2) @ keys.flatten(2).mT / query[0].numel() ** 0.5
        trend = (likeness.softmax(-1) @ values.flatten(2)).view_as(query[:, 0]).movedim(-1, 1)
        motion = blend(self.keep(motions[-1])[0], motions[-1], trend)

        motion_gate, motion_to_motion, motion_to_look = self.from_motion(motion)
        look_gate, look_to_motion, look_to_look = self.from_look(look)
        motion = blend(motion_gate, motion_to_motion, look_to_motion)
        state.kept[self, "looks"] = (*looks[1:], look)
        state.kept[self, "motions"] = (*motions[1:], motion)
        return blend(look_gate, look_to_look, motion_to_look)


@register_model("mau")
class MAU(Recurrent):
    """Motion-aware cells between an encoder and a decoder, on a grid `shrink` times coarser.

    `residual` adds each cell's input to its output, and `skips` the encoder's maps to the decoder's
    (the paper's information recalling). For the sampling options see `ScheduledSampling`.
    """

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        width: int = 64,
        layers: int = 4,
        kernel: int = 5,
        shrink: int = 4,
        span: int = 5,
        residual: bool = False,
        skips: bool = False,
        sampling_steps: int = 50_000,
        sampling_share: float | None = 0.4,
    ) -> None:
        check_sizes(width=width, layers=layers, kernel=kernel, shrink=shrink, span=span)
        if shrink.bit_count() != 1:
            raise InputError(f"The option shrink must be a power of two, such as 4, not {shrink}.")
        super().__init__(out_frames, shrink, ScheduledSampling(sampling_steps, sampling_share))
        self.residual, self.skips = residual, skips
        halvings, grid = range(shrink.bit_length() - 1), grid_of(in_shape, shrink)
        self.encoder = nn.ModuleList(
            [conv(in_shape[1], width, 1), *(conv(width, width, 3, stride=2) for _ in halvings)]
        )
        self.cells = nn.ModuleList(
            MotionAwareCell(width, kernel, grid, span) for _ in range(layers)
        )
        self.decoder = nn.ModuleList(doubling(width, width) for _ in halvings)
        self.head = conv(width, in_shape[1], 1)
        self.activation = nn.LeakyReLU(0.2, inplace=True)

    def advance(self, frame: Tensor, state: State) -> Tensor:
        maps = [frame]
        for layer in self.encoder:
            maps.append(self.activation(layer(maps[-1])))
        *finer, look = maps[1:]
        state.kept["skips"] = tuple(reversed(finer))
        for cell in self.cells:
            look = look + cell(look, state) if self.residual else cell(look, state)
        return look

    def decode(self, features: Tensor, state: State) -> Tensor:
        for layer, skip in zip(self.decoder, state.kept["skips"], strict=True):
            features = layer(features)
            features = features if layer is self.decoder[-1] else self.activation(features)
            features = features + skip if self.skips else features
        return self.head(features)
