"""The frame that ConvLSTM and its descendants share: patches in, a pile of cells, patches out."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wast.errors import InputError
from wast.models.recurrent.parts import Gates, Grid, check_sizes, fold, grid_of, unfold
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.recurrent.sampling import ScheduledSampling
from wast.models.registry import Shape


@dataclass(frozen=True)
class Layer:
    """The sizes and settings from which one cell is built."""

    index: int
    channels: int
    width: int
    kernel: int
    grid: Grid
    layer_norm: bool
    quirks: bool

    def gates(self, count: int, *sources: int) -> Gates:
        """`count` gates of the layer's width from sources with these numbers of channels."""
        return Gates(
            sources, count, self.width, self.kernel, self.grid if self.layer_norm else None
        )


class Stack(Recurrent):
    """Cells on top of one another, each called as `cell(input, state)`.

    `width` is the channels of each of the `layers` cells; ConvLSTM also takes a list, one entry a
    cell. `patch` × `patch` pixels are folded into channels. `quirks` keeps the slips of OpenSTL's
    code that its weights depend on; each cell says which. For the rest see `ScheduledSampling`.
    """

    equal_widths = True
    """Whether a memory passes from cell to cell, so that all must be equally wide."""
    slots = 1
    """The frames that a hidden state stands for, side by side in its channels."""

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        width: int | list[int] = 128,
        layers: int = 4,
        kernel: int = 5,
        patch: int = 4,
        layer_norm: bool = False,
        reverse_sampling: bool = False,
        sampling_steps: int = 50_000,
        sampling_share: float | None = 0.4,
        quirks: bool = False,
    ) -> None:
        check_sizes(width=width, layers=layers, kernel=kernel, patch=patch)
        widths = [width] * layers if isinstance(width, int) else width
        if self.equal_widths and len(set(widths)) > 1:
            raise InputError(f"This model's layers share a memory, so give one width, not {width}.")
        sampling = ScheduledSampling(sampling_steps, sampling_share, reverse_sampling)
        super().__init__(out_frames, patch, sampling)
        channels, grid = [in_shape[1] * patch**2, *widths], grid_of(in_shape, patch)
        self.cells = nn.ModuleList(
            self.cell(Layer(i, channels[i], channels[i + 1], kernel, grid, layer_norm, quirks))
            for i in range(len(widths))
        )
        self.head = nn.Conv2d(self.slots * channels[-1], channels[0], 1, bias=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def cell(self, layer: Layer) -> nn.Module:
        raise NotImplementedError

    def embed(self, frame: Tensor, state: State) -> Tensor:
        return fold(frame, self.multiple)

    def advance(self, frame: Tensor, state: State) -> Tensor:
        x = self.embed(frame, state)
        for cell in self.cells:
            x = cell(x, state)
        return x

    def decode(self, features: Tensor, state: State) -> Tensor:
        return unfold(self.head(features), self.multiple)
