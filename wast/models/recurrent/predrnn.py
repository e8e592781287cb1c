"""PredRNN and its successors, whose second memory zigzags: up the cells, then on to the next frame.

PredRNN: Wang et al., NeurIPS 2017. PredRNN++: arXiv:1804.06300. PredRNNv2: arXiv:2103.09504.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.models.recurrent.parts import conv, remember
from wast.models.recurrent.rollout import State
from wast.models.recurrent.stack import Chain, Layer, Stack
from wast.models.registry import register_model

FORGET_BIAS = 1.0
"""Added to forget gates, so that an untrained cell remembers."""


class SpatiotemporalCell(nn.Module):
    """Two LSTM memories behind one output gate. With `report`, their increments go to `extras`."""

    def __init__(self, layer: Layer, report: bool = False) -> None:
        super().__init__()
        self.width, self.report = layer.width, report
        self.from_input = layer.gates(7, layer.channels)
        self.from_hidden = layer.gates(4, layer.width)
        self.from_zigzag = layer.gates(3, layer.width)
        self.from_memories = layer.gates(1, 2 * layer.width)
        self.merge = conv(2 * layer.width, layer.width, 1, bias=False)

    def forward(self, x: Tensor, state: State) -> Tensor:
        hidden, memory = state.recall(self, 2, x, self.width)
        (zigzag,) = state.recall("zigzag", 1, x, self.width)
        inputs = self.from_input(x)

        forget, admit, candidate, emit = map(torch.add, inputs[:4], self.from_hidden(hidden))
        in_time = admit.sigmoid() * candidate.tanh()
        memory = torch.addcmul(in_time, (forget + FORGET_BIAS).sigmoid(), memory)

        forget, admit, candidate = map(torch.add, inputs[4:], self.from_zigzag(zigzag))
        in_space = admit.sigmoid() * candidate.tanh()
        zigzag = torch.addcmul(in_space, (forget + FORGET_BIAS).sigmoid(), zigzag)

        both = torch.cat([memory, zigzag], dim=1)
        hidden = (emit + self.from_memories(both)[0]).sigmoid() * self.merge(both).tanh()
        state.kept |= {self: (hidden, memory), "zigzag": (zigzag,)}
        if self.report and state.for_loss:
            state.extras.append(torch.cat([in_time, in_space]))
        return hidden


class CausalCell(nn.Module):
    """The two memories in cascade: the new temporal memory helps to gate the zigzag one.

    With `quirks` the temporal gates look at the zigzag memory in place of their own, as in
    OpenSTL 0.3.
    """

    def __init__(self, layer: Layer, quirks: bool) -> None:
        super().__init__()
        self.width, self.quirks = layer.width, quirks
        self.from_input = layer.gates(7, layer.channels)
        self.from_hidden = layer.gates(4, layer.width)
        self.from_memory = layer.gates(3, layer.width)
        self.from_zigzag = layer.gates(3, layer.width)
        self.from_new_memory = layer.gates(4, layer.width)
        self.from_new_zigzag = layer.gates(1, layer.width)
        self.merge = conv(2 * layer.width, layer.width, 1, bias=False)

    def forward(self, x: Tensor, state: State) -> Tensor:
        hidden, memory = state.recall(self, 2, x, self.width)
        (zigzag,) = state.recall("zigzag", 1, x, self.width)
        inputs = self.from_input(x)

        *gates, emit = map(torch.add, inputs[:4], self.from_hidden(hidden))
        peeks = self.from_memory(zigzag if self.quirks else memory)
        forget, admit, candidate = map(torch.add, gates, peeks)
        memory = remember(memory, forget + FORGET_BIAS, admit, candidate)

        forget, admit, candidate, emit = map(
            torch.add, (*inputs[4:], emit), self.from_new_memory(memory)
        )
        also_forget, also_admit, carried = self.from_zigzag(zigzag)
        forget = forget + also_forget + FORGET_BIAS
        zigzag = remember(carried.tanh(), forget, admit + also_admit, candidate)

        # The paper's output gate really is a tanh.
        emit = (emit + self.from_new_zigzag(zigzag)[0]).tanh()
        hidden = emit * self.merge(torch.cat([memory, zigzag], dim=1)).tanh()
        state.kept |= {self: (hidden, memory), "zigzag": (zigzag,)}
        return hidden


class GradientHighway(nn.Module):
    """A switch between a new value and the previous one, which gives gradients a short way back."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.gates = layer.gates(2, layer.width, layer.width)
        nn.init.uniform_(self.gates.conv.weight, -1e-3, 1e-3)

    def forward(self, x: Tensor, state: State) -> Tensor:
        (carried,) = state.recall(self, 1, x, self.gates.width)
        candidate, switch = self.gates(x, carried)
        carried = torch.addcmul(carried, switch.sigmoid(), candidate.tanh() - carried)
        state.kept[self] = (carried,)
        return carried


@register_model("predrnn")
class PredRNN(Stack):
    """A pile of spatiotemporal LSTMs."""

    def cell(self, layer: Layer) -> nn.Module:
        return SpatiotemporalCell(layer)


@register_model("predrnn++")
class PredRNNPlusPlus(Stack):
    """A pile of causal LSTMs, with a gradient highway above the first."""

    def cell(self, layer: Layer) -> nn.Module:
        if layer.index > 0:
            return CausalCell(layer, self.quirks)
        return Chain([CausalCell(layer, self.quirks), GradientHighway(layer)])


@register_model("predrnnv2")
@dataclass(eq=False, repr=False)
class PredRNNv2(Stack):
    """PredRNN, trained to keep its memories apart with a loss of weight `decoupling`."""

    reverse_sampling: bool = True
    decoupling: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.head.in_channels
        self.projection = conv(width, width, 1, bias=False)

    def cell(self, layer: Layer) -> nn.Module:
        return SpatiotemporalCell(layer, report=True)

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        pairs = (self.projection(increments).flatten(2).chunk(2) for increments in state.extras)
        cosines = [F.cosine_similarity(in_time, in_space, dim=2) for in_time, in_space in pairs]
        overlap = torch.stack(cosines).abs().mean()
        return super().loss(predictions, clip, state) + self.decoupling * overlap
