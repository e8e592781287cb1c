"""ConvLSTM (Shi et al., 2015, arXiv:1506.04214), without peepholes, as in the benchmark."""

from torch import Tensor, nn

from wast.models.recurrent.parts import Gates, remember
from wast.models.recurrent.rollout import State
from wast.models.recurrent.stack import Layer, Stack
from wast.models.registry import register_model


class LSTMCell(nn.Module):
    """An LSTM whose four gates are one convolution of the input and the hidden state.

    With `quirks` it emits the candidate in place of the memory, which then has no effect at all.
    OpenSTL 0.3 does so.
    """

    def __init__(self, gates: Gates, quirks: bool = False) -> None:
        super().__init__()
        self.gates, self.quirks = gates, quirks

    def forward(self, x: Tensor, state: State) -> Tensor:
        hidden, memory = state.recall(self, 2, x, self.gates.width)
        forget, admit, candidate, emit = self.gates(x, hidden)
        memory = candidate if self.quirks else remember(memory, forget, admit, candidate)
        hidden = emit.sigmoid() * memory.tanh()
        state.kept[self] = hidden, memory
        return hidden


@register_model("convlstm")
class ConvLSTM(Stack):
    """A pile of convolutional LSTMs."""

    equal_widths = False

    def cell(self, layer: Layer) -> nn.Module:
        return LSTMCell(layer.gates(4, layer.channels, layer.width), self.quirks)
