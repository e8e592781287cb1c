"""Fold and lay out a network for fast inference."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import Tensor, nn

from wast.ops import packing
from wast.ops.memory import keep_freed_memory

_CONVOLUTIONS = (nn.Conv2d, nn.Conv3d)
_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


def for_inference(network: nn.Module) -> nn.Module:
    """A frozen copy of `network` that computes the same function in evaluation mode, faster.

    A batch norm that follows a convolution in an `nn.Sequential` is folded into it. A module with
    more to fold defines `fold()`, which is called on the copy after that.
    """
    keep_freed_memory(256)
    network = deepcopy(network).eval()
    with torch.no_grad():
        for module in list(network.modules()):
            # A subclass with its own forward may not run its layers one after another.
            if type(module).forward is nn.Sequential.forward:
                _fold_norms(module)
        for module in list(network.modules()):
            if callable(fold := getattr(module, "fold", None)) and not isinstance(fold, nn.Module):
                fold()
    for module in network.modules():
        if isinstance(module, _CONVOLUTIONS):
            packing.freeze(module)
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    network.zero_grad()
    return network.eval().requires_grad_(False)


def norm_as_affine(norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The scale and shift of each channel that a batch norm applies in evaluation mode."""
    assert isinstance(norm, _NORMS) and norm.running_var is not None
    assert norm.running_mean is not None
    scale = (norm.running_var + norm.eps).rsqrt() * (norm.weight if norm.affine else 1)
    return scale, (norm.bias if norm.affine else 0) - norm.running_mean * scale


def scale_output(conv: nn.Conv2d | nn.Conv3d, scale: Tensor, shift: Tensor | float = 0.0) -> None:
    """Change `conv` so that each output channel comes out times `scale` plus `shift`."""
    bias = 0 if conv.bias is None else conv.bias
    conv.weight = nn.Parameter(conv.weight * scale.view(-1, *[1] * (conv.weight.ndim - 1)))
    conv.bias = nn.Parameter(bias * scale + shift)


def scale_input(conv: nn.Module, scale: Tensor, shift: Tensor) -> None:
    """Change a 1×1 `conv` so that it takes each input channel times `scale` plus `shift`."""
    assert isinstance(conv, nn.Conv2d)
    bias = 0 if conv.bias is None else conv.bias
    conv.bias = nn.Parameter(bias + conv.weight.flatten(1) @ shift)
    conv.weight = nn.Parameter(conv.weight * scale[:, None, None])


def _fold_norms(layers: nn.Module) -> None:
    for (_, conv), (name, norm) in pairwise(list(layers.named_children())):
        if (
            isinstance(conv, _CONVOLUTIONS)
            and isinstance(norm, _NORMS)
            and norm.track_running_stats
        ):
            scale_output(conv, *norm_as_affine(norm))
            setattr(layers, name, nn.Identity())
