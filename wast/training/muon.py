"""AdamW, with the updates of hidden weight matrices orthogonalised (Muon; Jordan et al. 2024)."""

from collections import defaultdict

import torch
from torch import Tensor

# A quintic whose iteration drives every singular value close to 1, from the Muon write-up.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MOMENTUM = 0.95
# Depthwise kernels and layers at the data's own few channels are no matrices to speak of.
_SMALLEST_SIDE = 16


class Muon(torch.optim.AdamW):
    """Takes AdamW's arguments. Orthogonal updates are scaled to the size of AdamW's (Liu et al.
    2025), so one learning rate serves both kinds of parameter.

    `torch.optim.Muon` takes only 2D weights and treats them one by one; this one takes convolution
    kernels, and does all matrices of a shape in one product, which is much faster on a CPU.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None and _is_matrix(weight):
                    by_shape[len(weight), weight[0].numel()].append(weight)
            for shape, weights in by_shape.items():
                updates = _orthogonalise(torch.stack([self._direction(w) for w in weights]))
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(
                        update.reshape(weight.shape), alpha=0.2 * max(shape) ** 0.5 * group["lr"]
                    )
                    weight.grad = None  # AdamW then passes it over.
        super().step()

    def _direction(self, weight: Tensor) -> Tensor:
        """Nesterov momentum, as a matrix."""
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            # AdamW expects a step count in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        return weight.grad.lerp(momentum, _MOMENTUM).flatten(1)


def _is_matrix(weight: Tensor) -> bool:
    depthwise = weight.ndim > 2 and weight.shape[1] == 1
    return (
        weight.ndim > 1 and not depthwise and min(len(weight), weight[0].numel()) >= _SMALLEST_SIDE
    )


def _orthogonalise(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
