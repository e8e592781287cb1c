"""Keep a frozen convolution's kernel in oneDNN's own layout, in place of converting it each call.

This uses the two operators with which torch's compiler freezes a model on the CPU.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

Weights = tuple[Tensor, Tensor | None]
Convolution = nn.Conv2d | nn.Conv3d

# By input channels. Not on the layers, which could then be neither copied nor saved.
_packed: WeakKeyDictionary[nn.Module, dict[int, Weights]] = WeakKeyDictionary()


def freeze(layer: Convolution) -> None:
    """Promise that the layer's weights will not change."""
    if torch.backends.mkldnn.is_available():
        _packed[layer] = {}


def applies(layer: Convolution, x: Tensor) -> bool:
    """Packed kernels serve float32 on the CPU, and give no gradients."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and layer in _packed
        and x.is_cpu
        and x.dtype == layer.weight.dtype == torch.float32
        and not (x.requires_grad or layer.weight.requires_grad or torch.is_autocast_enabled("cpu"))
    )


def convolve(layer: Convolution, x: Tensor, weights: Callable[[], Weights]) -> Tensor:
    """A size-keeping 2D convolution of `x`; `weights` is asked for the kernel and bias once."""
    dilation = layer.dilation[-2:]
    padding = [d * (side // 2) for d, side in zip(dilation, layer.kernel_size[-2:], strict=True)]
    settings = padding, [1, 1], dilation, layer.groups
    known = _packed[layer]
    if x.shape[1] not in known:
        kernel, bias = weights()
        kernel = torch.ops.mkldnn._reorder_convolution_weight(kernel, *settings, x.shape)
        known[x.shape[1]] = kernel, bias
    return torch.ops.mkldnn._convolution_pointwise(x, *known[x.shape[1]], *settings, "none", [], "")
