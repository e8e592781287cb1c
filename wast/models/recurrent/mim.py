"""Memory In Memory (Wang et al., 2019, arXiv:1811.07490).

Two small LSTMs, fed on the change between steps, take the place of the forget gate. OpenSTL leaves
one of their memories in the module, so that each batch starts from the end of the previous one;
here every clip starts afresh, as its first batch does.
"""

import torch
from torch import Tensor, nn

from wast.models.recurrent.parts import conv, remember, stretch
from wast.models.recurrent.predrnn import FORGET_BIAS, SpatiotemporalCell
from wast.models.recurrent.rollout import State
from wast.models.recurrent.stack import Layer, Stack
from wast.models.registry import register_model


class PeepholeLSTM(nn.Module):
    """One step of an LSTM whose gates also see its memory, through a weight for each value."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.gates = layer.gates(4, layer.width, layer.width)
        self.peepholes = nn.Parameter(torch.zeros(*layer.grid, 3 * layer.width))

    def forward(self, x: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        forget, admit, candidate, emit = self.gates(x, hidden)
        to_forget, to_admit, to_emit = stretch(self.peepholes, x).movedim(-1, 0).chunk(3)
        forget = torch.addcmul(forget + FORGET_BIAS, to_forget, memory)
        memory = remember(memory, forget, torch.addcmul(admit, to_admit, memory), candidate)
        return torch.addcmul(emit, to_emit, memory).sigmoid() * memory.tanh(), memory


class MIMCell(nn.Module):
    """A spatiotemporal LSTM whose memory passes a non-stationary and a stationary module."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.width, self.lowest = layer.width, layer.index == 1
        self.from_input = layer.gates(4, layer.width)
        self.from_hidden = layer.gates(3, layer.width)
        self.from_zigzag = layer.gates(4, layer.width)
        self.changing, self.steady = PeepholeLSTM(layer), PeepholeLSTM(layer)
        self.merge = conv(2 * layer.width, layer.width, 1, bias=False)

    def forward(self, x: Tensor, state: State) -> Tensor:
        hidden, memory, steady, before = state.recall(self, 4, x, self.width)
        change, changing = state.recall(self.changing, 2, x, self.width)
        if self in state.kept:  # The first frame shows no change.
            # As in the authors' code, higher cells are fed the change that the one below has found.
            seen = x - before if self.lowest else state.kept["change"][0]
            change, changing = state.kept[self.changing] = self.changing(seen, change, changing)

        inputs, (zigzag,) = self.from_input(x), state.kept["zigzag"]
        admit, candidate, emit = map(torch.add, inputs[1:], self.from_hidden(hidden))
        retained, steady = self.steady(change, memory, steady)
        memory = torch.addcmul(retained, admit.sigmoid(), candidate.tanh())

        forget, admit, candidate, emit = map(
            torch.add, (*inputs[:3], emit), self.from_zigzag(zigzag)
        )
        zigzag = remember(zigzag, forget + FORGET_BIAS, admit, candidate)
        hidden = emit.sigmoid() * self.merge(torch.cat([memory, zigzag], dim=1)).tanh()
        state.kept |= {self: (hidden, memory, steady, x), "zigzag": (zigzag,), "change": (change,)}
        return hidden


@register_model("mim")
class MIM(Stack):
    """One spatiotemporal LSTM under a pile of MIM cells."""

    def cell(self, layer: Layer) -> nn.Module:
        return MIMCell(layer) if layer.index else SpatiotemporalCell(layer)
