"""Eidetic 3D LSTM (Wang et al., ICLR 2019), whose memory attends to all its earlier values.

States cover a window of two frames, and are `[batch, height, width, slot, channel]` inside a cell.
As in the benchmark, a convolution spans the window without padding in time, so both slots get the
same gates; that makes it a 2D convolution of the slots side by side.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.losses import masked_error
from wast.models.recurrent.parts import FrameNorm, check_sizes, conv, fold, mean_present, remember
from wast.models.recurrent.predrnn import FORGET_BIAS
from wast.models.recurrent.rollout import State
from wast.models.recurrent.stack import Layer, Stack
from wast.models.registry import register_model

SLOTS = 2


def split_slots(x: Tensor, slots: int = SLOTS) -> Tensor:
    return x.movedim(1, -1).unflatten(-1, (slots, -1))


def join_slots(x: Tensor) -> Tensor:
    """To `[batch, slot × channel, height, width]`; a single slot stands for both."""
    return x.expand(-1, -1, -1, SLOTS, -1).flatten(3).movedim(-1, 1)


class WindowGates(nn.Module):
    """`count` gates from one convolution over the window, on a grid `stride` times coarser."""

    def __init__(self, layer: Layer, count: int, channels: int, stride: int) -> None:
        super().__init__()
        self.count, self.stride = count, stride
        self.conv = conv(SLOTS * channels, count * layer.width, layer.kernel, stride, bias=False)
        self.norm = FrameNorm(SLOTS * count * layer.width, layer.grid) if layer.layer_norm else None

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        gates = self.conv(join_slots(x))
        gates = split_slots(F.interpolate(gates, x.shape[1:3]) if self.stride > 1 else gates, 1)
        if self.norm:
            gates = split_slots(self.norm(join_slots(gates)))
        return gates.chunk(self.count, dim=-1)


class EideticCell(nn.Module):
    """A spatiotemporal LSTM that recalls by attention where an LSTM would forget.

    OpenSTL's cell, kept by `quirks`, has three slips: it attends over runs of neighbouring values
    of one channel rather than over positions; it never passes on the zigzag memory, so a quarter of
    its weights never learn; and it squashes the output gate twice, to between 0.27 and 0.73.
    """

    def __init__(self, layer: Layer, stride: int, quirks: bool) -> None:
        super().__init__()
        width = layer.width
        self.width, self.quirks = width, quirks
        self.from_input = WindowGates(layer, 7, layer.channels, stride)
        self.from_hidden = WindowGates(layer, 4, width, stride)
        self.from_zigzag = WindowGates(layer, 4, width, stride)
        self.from_new_memory = WindowGates(layer, 1, width, stride)
        self.from_new_zigzag = WindowGates(layer, 1, width, stride)
        self.norm = FrameNorm(SLOTS * width, layer.grid)
        self.merge = nn.Linear(2 * width, width, bias=False)

    def attend(self, query: Tensor, memory: Tensor, state: State) -> Tensor:
        """Add `memory` to the cell's history, and read from that what `query` asks for."""
        if self.quirks:
            query, memory = (x.permute(0, 4, 3, 1, 2) for x in (query.expand_as(memory), memory))
        rows, new = (x.reshape(x.shape[0], 1, -1, self.width) for x in (query, memory))
        history = torch.cat([*state.kept.get((self, "history"), ()), new.to(rows.dtype)], dim=2)
        state.kept[self, "history"] = (history,)
        read = F.scaled_dot_product_attention(rows, history, history, scale=1).reshape(query.shape)
        return read.permute(0, 3, 4, 2, 1) if self.quirks else read

    def forward(self, x: Tensor, state: State) -> Tensor:
        blank = split_slots(state.recall(None, 1, x, SLOTS * self.width)[0])
        hidden, memory = state.kept.get(self, (blank, blank))
        (zigzag,) = state.kept.get("zigzag", (blank,))
        inputs = self.from_input(split_slots(x))

        recall, admit, candidate, emit = map(torch.add, inputs[:4], self.from_hidden(hidden))
        memory = self.norm(join_slots(memory + self.attend(recall.sigmoid(), memory, state)))
        memory = torch.addcmul(split_slots(memory), admit.sigmoid(), candidate.tanh())

        *gates, carried = self.from_zigzag(zigzag)
        forget, admit, candidate = map(torch.add, inputs[4:], gates)
        zigzag = remember(carried.tanh(), forget + FORGET_BIAS, admit, candidate)

        emit = emit + self.from_new_memory(memory)[0] + self.from_new_zigzag(zigzag)[0]
        both = torch.cat([memory, zigzag.expand_as(memory)], dim=-1)
        hidden = (emit.tanh() if self.quirks else emit).sigmoid() * self.merge(both).tanh()
        state.kept |= {self: (hidden, memory), "zigzag": (blank if self.quirks else zigzag,)}
        return join_slots(hidden)


@register_model("e3d-lstm")
@dataclass(eq=False, repr=False)
class E3DLSTM(Stack):
    """A pile of eidetic cells, trained on the squared plus the absolute error."""

    stride: int = 1
    slots: ClassVar[int] = SLOTS

    def cell(self, layer: Layer) -> nn.Module:
        check_sizes(stride=self.stride)
        return EideticCell(layer, self.stride, self.quirks)

    def embed(self, frame: Tensor, state: State) -> Tensor:
        before = state.frames[-2] if len(state.frames) > 1 else torch.zeros_like(frame)
        return torch.cat([fold(before, self.patch), fold(frame, self.patch)], dim=1)

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        error = masked_error(predictions, clip[:, 1:])
        return mean_present(error.square() + error.abs(), clip[:, 1:])
