"""The frame that ConvLSTM and its descendants share: patches in, a pile of cells, patches out."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from torch import Tensor, nn

from wast.errors import InputError
from wast.models.recurrent.parts import (
    Gates,
    Grid,
    check_lists,
    check_sizes,
    conv,
    fold,
    grid_of,
    unfold,
)
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.recurrent.sampling import ScheduledSampling
from wast.models.registry import Shape


@dataclass(frozen=True)
class Layer:
    """The sizes from which one cell is built."""

    index: int
    channels: int
    width: int
    kernel: int
    grid: Grid
    layer_norm: bool

    def gates(self, count: int, *sources: int) -> Gates:
        """`count` gates of the layer's width from sources with these numbers of channels."""
        return Gates(
            sources, count, self.width, self.kernel, self.grid if self.layer_norm else None
        )


class Chain(nn.ModuleList):
    """Cells that feed one another within a step, each called as `cell(input, state)`."""

    def forward(self, x: Tensor, state: State) -> Tensor:
        for cell in self:
            x = cell(x, state)
        return x


@dataclass(eq=False, repr=False)
class Stack(Recurrent):
    """Cells on top of one another. Its fields are the options of every model built on it.

    `width` is the channels of each of the `layers` cells; ConvLSTM also takes a list, one entry a
    cell. `patch` × `patch` pixels are folded into channels. `quirks` keeps the slips of OpenSTL's
    code that its weights depend on; each cell says which. For the rest see `ScheduledSampling`.
    """

    in_shape: Shape
    out_frames: int
    width: int | list[int] = 128
    layers: int = 4
    kernel: int = 5
    patch: int = 4
    layer_norm: bool = False
    reverse_sampling: bool = False
    sampling_steps: int = 50_000
    sampling_share: float | None = 0.4
    quirks: bool = False

    equal_widths: ClassVar[bool] = True
    """Whether a memory passes from cell to cell, so that all must be equally wide."""
    slots: ClassVar[int] = 1
    """The frames that a hidden state stands for, side by side in its channels."""

    def __post_init__(self) -> None:
        check_sizes(layers=self.layers, kernel=self.kernel, patch=self.patch)
        widths = [self.width] * self.layers if isinstance(self.width, int) else self.width
        check_lists(width=widths)
        if self.equal_widths and len(set(widths)) > 1:
            raise InputError(f"The layers share a memory, so give them one width, not {widths}.")
        sampling = ScheduledSampling(
            self.sampling_steps, self.sampling_share, self.reverse_sampling
        )
        super().__init__(self.out_frames, self.patch, sampling)
        channels = [self.in_shape[1] * self.patch**2, *widths]
        grid = grid_of(self.in_shape, self.patch)
        self.cells = Chain(
            self.cell(Layer(index, below, width, self.kernel, grid, self.layer_norm))
            for index, (below, width) in enumerate(pairwise(channels))
        )
        self.head = conv(self.slots * channels[-1], channels[0], 1, bias=False)

    def cell(self, layer: Layer) -> nn.Module:
        raise NotImplementedError

    def embed(self, frame: Tensor, state: State) -> Tensor:
        return fold(frame, self.patch)

    def advance(self, frame: Tensor, state: State) -> Tensor:
        return self.cells(self.embed(frame, state), state)

    def decode(self, features: Tensor, state: State) -> Tensor:
        return unfold(self.head(features), self.patch)
