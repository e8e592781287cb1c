"""PredNet (Lotter et al., 2017, arXiv:1605.08104): predictions flow down, and their errors up."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.losses import masked_error
from wast.models.recurrent.parts import check_lists, check_sizes, conv, mean_present
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.registry import Shape, register_model


@register_model("prednet")
class PredNet(Recurrent):
    """One level for the pixels, and one at half the size for each of `widths`.

    `pixel_max` holds predictions between 0 and itself, as published; that suits only frames which
    are not normalised. Past the last true frame a prediction is taken as true. With `quirks` the
    prediction before it is, as in OpenSTL, which makes all motion look like error.
    """

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        widths: Sequence[int] = (32, 64, 128, 256),
        kernel: int = 3,
        pixel_max: float | None = None,
        quirks: bool = False,
    ) -> None:
        check_lists(widths=widths)
        check_sizes(kernel=kernel)
        super().__init__(out_frames, 2 ** len(widths))
        self.widths, self.pixel_max, self.quirks = [in_shape[1], *widths], pixel_max, quirks
        self.gates = nn.ModuleList(
            conv(3 * width + above, 4 * width, kernel)
            for width, above in pairwise([*self.widths, 0])
        )
        self.estimates = nn.ModuleList(conv(width, width, kernel) for width in self.widths)
        self.targets = nn.ModuleList(
            conv(2 * width, above, kernel) for width, above in pairwise(self.widths)
        )
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)

    def advance(self, frame: Tensor, state: State) -> Tensor:
        if "estimates" not in state.kept:
            maps = [F.avg_pool2d(frame, 2**level) for level in range(len(self.widths))]
            pairs = zip(maps, self.widths, strict=True)
            self._predict([state.recall(None, 1, x, 2 * width)[0] for x, width in pairs], state)
        estimates = state.kept["estimates"]
        target = state.kept["stale"][0] if self.quirks and state.guessed else frame
        state.kept["stale"] = estimates[:1]
        errors: list[Tensor] = []
        for level, estimate in enumerate(estimates):
            if level:
                target = F.max_pool2d(self.targets[level - 1](errors[-1]), 2).relu()
            excess = estimate - target
            errors.append(torch.cat([excess, -excess], dim=1).relu())
        return self._predict(errors, state)

    def _predict(self, errors: list[Tensor], state: State) -> Tensor:
        """Update each level's LSTM from the top down, and estimate its next target."""
        above: list[Tensor] = []
        estimates: list[Tensor] = []
        for level, error in reversed(list(enumerate(errors))):
            width = self.widths[level]
            hidden, memory = state.recall(level, 2, error, width)
            gates = self.gates[level](torch.cat([hidden, error, *above], dim=1))
            gates, candidate = gates.split([3 * width, width], dim=1)
            # Keras's hard sigmoid, whose slope is not PyTorch's 1/6.
            forget, admit, emit = F.hardtanh(0.2 * gates + 0.5, 0, 1).chunk(3, dim=1)
            memory = torch.addcmul(forget * memory, admit, candidate.tanh())
            hidden = emit * memory.tanh()
            state.kept[level] = hidden, memory
            estimate = self.estimates[level](hidden)
            if level:
                above, estimate = [F.interpolate(hidden, scale_factor=2)], estimate.relu()
            elif self.pixel_max is not None:
                estimate = estimate.relu().clamp(max=self.pixel_max)
            estimates.insert(0, estimate)
        state.kept["estimates"] = tuple(estimates)
        return estimates[0]

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        # The mean of the lowest error units, of which one in each pair is zero.
        return mean_present(masked_error(predictions, clip[:, 1:]).abs(), clip[:, 1:]) / 2
