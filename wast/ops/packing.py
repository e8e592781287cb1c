"""Keep a frozen convolution's kernel in oneDNN's own layout, in place of converting it each call.

This uses the two operators with which torch's compiler freezes a model on the CPU.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from wast.ops.depthwise import NARROW

Weights = tuple[Tensor, Tensor | None]
Convolution = nn.Conv2d | nn.Conv3d

# By input channels and precision. Not on the layers, which could then be neither copied nor saved.
_packed: WeakKeyDictionary[nn.Module, dict[tuple[int, torch.dtype], Weights]] = WeakKeyDictionary()


_PRECISIONS = [torch.float32]
if torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported():
    _PRECISIONS.append(torch.bfloat16)


def freeze(layer: Convolution) -> None:
    """Promise that the layer's weights will not change."""
    if torch.backends.mkldnn.is_available():
        _packed[layer] = {}


def applies(layer: Convolution, x: Tensor) -> bool:
    """Packed kernels serve the CPU, and give no gradients."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and layer in _packed
        and x.is_cpu
        and layer.weight.dtype == torch.float32
        and _precision(x) in _PRECISIONS
        and (_precision(x) == torch.float32 or not 1 < layer.groups <= NARROW)
        and not (x.requires_grad or layer.weight.requires_grad)
    )


def convolve(layer: Convolution, x: Tensor, weights: Callable[[], Weights]) -> Tensor:
    """A size-keeping 2D convolution of `x`; `weights` is asked for the kernel and bias once."""
    dilation = layer.dilation[-2:]
    padding = [d * (side // 2) for d, side in zip(dilation, layer.kernel_size[-2:], strict=True)]
    settings = padding, [1, 1], dilation, layer.groups
    x = x.to(_precision(x))
    known, key = _packed[layer], (x.shape[1], x.dtype)
    if key not in known:
        kernel, bias = weights()
        kernel = torch.ops.mkldnn._reorder_convolution_weight(kernel.to(x), *settings, x.shape)
        known[key] = kernel, bias if bias is None else bias.to(x)
    return torch.ops.mkldnn._convolution_pointwise(x, *known[key], *settings, "none", [], "")


def _precision(x: Tensor) -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
