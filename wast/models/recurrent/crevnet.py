"""CrevNet (Yu et al., ICLR 2020): one reversible network both encodes and decodes.

It predicts each stack of three frames from the stack one frame earlier. Tensors are
`[batch, channel, 3, height, width]`, and travel as two halves that update each other in turn.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wast.losses import mse
from wast.models.recurrent.parts import check_lists, check_sizes, fold, remember, unfold
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.registry import Shape, register_model


class Coupling(nn.Module):
    """Adds a function of one half to the other, which can be undone, and may halve the grid."""

    def __init__(self, width: int, halve: bool, first: bool) -> None:
        super().__init__()
        self.halve = halve
        channels, inner = width // 4 if halve else width, width // 2
        layers: list[nn.Module] = []
        for source, target in ((channels, inner), (inner, inner), (inner, width)):
            stride = (1, 2, 2) if halve and not layers else (1, 1, 1)
            convolution = nn.Conv3d(source, target, 3, stride, padding=1, bias=False)
            layers += [nn.BatchNorm3d(source), nn.ReLU(inplace=True), convolution]
        self.change = nn.Sequential(*layers[2 if first else 0 :])

    def forward(self, updated: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        change = self.change(kept)
        if self.halve:
            updated, kept = fold(updated, 2), fold(kept, 2)
        return kept, updated + change

    def undo(self, kept: Tensor, updated: Tensor) -> tuple[Tensor, Tensor]:
        kept = unfold(kept, 2) if self.halve else kept
        updated = updated - self.change(kept)
        return unfold(updated, 2) if self.halve else updated, kept


class ReversiblePredictor(nn.Module):
    """A spatiotemporal LSTM reads one half, and is blended into the other by an attention gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.memory_gates = nn.Conv3d(3 * width, 3 * width, 3, padding=1)
        self.zigzag_gates = nn.Conv3d(3 * width, 3 * width, 3, padding=1)
        self.emit = nn.Conv3d(4 * width, width, 3, padding=1)
        self.merge = nn.Conv3d(2 * width, width, 1)
        self.attention = nn.Conv3d(width, width, 1)

    def forward(self, x: Tensor, other: Tensor, state: State) -> tuple[Tensor, Tensor]:
        hidden, memory = state.recall(self, 2, x, x.shape[1])
        (zigzag,) = state.recall("zigzag", 1, x, x.shape[1])
        memory = remember(memory, *self.memory_gates(torch.cat([x, hidden, memory], 1)).chunk(3, 1))
        zigzag = remember(zigzag, *self.zigzag_gates(torch.cat([x, zigzag, memory], 1)).chunk(3, 1))
        emit = self.emit(torch.cat([x, hidden, memory, zigzag], dim=1)).sigmoid()
        hidden = emit * self.merge(torch.cat([memory, zigzag], dim=1)).tanh()
        state.kept |= {self: (hidden, memory), "zigzag": (zigzag,)}
        return torch.addcmul(other, self.attention(hidden).sigmoid(), hidden - other), x


@register_model("crevnet")
class CrevNet(Recurrent):
    """`blocks` counts the couplings at each halving of the grid, and `layers` the predictors.

    Nothing is lost on the way in, so the width follows: 32 for each channel with three halvings.
    With `quirks` a forecast starts cold from the last three frames, as in OpenSTL, although
    training has warmed the memories on all the frames before.
    """

    window = 3

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        blocks: Sequence[int] = (4, 5, 3),
        layers: int = 8,
        quirks: bool = False,
    ) -> None:
        check_lists(blocks=blocks)
        check_sizes(layers=layers)
        super().__init__(out_frames, 2 ** len(blocks))
        self.history = self.window if quirks else None
        widths = [2 * in_shape[1] * 4**stage for stage in range(len(blocks))]
        self.couplings = nn.ModuleList(
            Coupling(widths[stage], halve=stage > 0 and index == 0, first=stage == index == 0)
            for stage, count in enumerate(blocks)
            for index in range(count)
        )
        self.predictors = nn.ModuleList(ReversiblePredictor(widths[-1]) for _ in range(layers))
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def advance(self, frame: Tensor, state: State) -> Tensor:
        frames = state.frames[-self.window :]
        if state.guessed:
            # Each step predicts the whole stack anew; only true frames overrule it.
            frames[-state.guessed :] = state.kept["stack"][0].unbind(2)[-state.guessed :]
        halves = fold(torch.stack(frames, dim=2), 2).chunk(2, dim=1)
        for coupling in self.couplings:
            halves = coupling(*halves)
        for predictor in self.predictors:
            halves = predictor(*halves, state)
        return torch.cat(halves, dim=1)

    def decode(self, features: Tensor, state: State) -> Tensor:
        halves = features.chunk(2, dim=1)
        for coupling in reversed(self.couplings):
            halves = coupling.undo(*halves)  # type: ignore[operator]
        stack = unfold(torch.cat(halves, dim=1), 2)
        state.kept["stack"] = (stack,)
        if state.for_loss:
            state.extras.append(stack)
        return stack[:, :, -1]

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        stacks = torch.stack(state.extras, dim=1)[..., : clip.shape[-2], : clip.shape[-1]]
        truth = clip[:, 1:].unfold(1, self.window, 1).movedim(-1, 3)
        return mse(stacks, truth) * len(state.extras)
