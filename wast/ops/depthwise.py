"""Depthwise convolution that keeps the frame size, in several forms that give the same values.

Each takes frames `[batch, channel, height, width]` and a kernel `[channel, 1, rows, columns]` with
odd sides, and pads with zeros.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad
from torch.nn.grad import conv2d_weight

from wast.ops.memory import prepare_to_train

NARROW = 16
"""oneDNN never returns from a wide bfloat16 kernel of this many channels or fewer."""

# The widest kernel for which oneDNN has a fast depthwise weight gradient.
_STRIP = 3
# Its shifted copies are made for about this many values at a time, so that they stay in the cache.
_GROUP_VALUES = 700_000


def strips(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int = 1) -> Tensor:
    """The CPU's form. PyTorch's own backward pass takes a path up to 25 times slower once a kernel
    is wider than three columns, so both gradients are put in terms that oneDNN does well."""
    # Taps that reach further than the frame is large only ever meet padding.
    for dim in (2, 3):
        spare = kernel.shape[dim] // 2 - (x.shape[dim] - 1) // dilation
        if spare > 0:
            kernel = kernel.narrow(dim, spare, kernel.shape[dim] - 2 * spare)
    x = x.contiguous(memory_format=torch.channels_last)
    if torch.is_autocast_enabled("cpu") and x.dtype != torch.float64:
        dtype = torch.get_autocast_dtype("cpu")
        x, kernel, bias = x.to(dtype), kernel.to(dtype), bias if bias is None else bias.to(dtype)
    if not (torch.is_grad_enabled() and kernel.requires_grad):
        return _convolve(x, kernel, bias, dilation)
    if not torch.compiler.is_compiling():
        prepare_to_train(x.nbytes)
    return _Strips.apply(x, kernel, bias, dilation)


def banded(x: Tensor, kernel: Tensor) -> Tensor:
    """One matrix product a channel: the kernel's longer side becomes a banded matrix."""
    rows, columns = kernel.shape[2:]
    if rows > columns:
        return banded(x.mT, kernel.mT).mT
    batch, channels, height, width = x.shape
    position = torch.arange(width, device=x.device)
    tap = position[:, None] - position + columns // 2
    matrix = kernel[:, 0][..., tap.clamp(0, columns - 1)] * ((tap >= 0) & (tap < columns))
    stacked = pad(x, (0, 0, rows // 2, rows // 2)).unfold(2, rows, 1).permute(1, 0, 2, 4, 3)
    product = stacked.reshape(channels, -1, rows * width) @ matrix.flatten(1, 2)
    return product.view(channels, batch, height, width).transpose(0, 1)


def fft(x: Tensor, kernel: Tensor) -> Tensor:
    """A product of spectra, whose cost does not depend on the kernel's size."""
    (height, width), (rows, columns) = x.shape[2:], kernel.shape[2:]
    size = (height + rows - 1, width + columns - 1)
    spectra = (torch.fft.rfft2(t.float(), size) for t in (x, kernel[:, 0].flip(1, 2)))
    full = torch.fft.irfft2(torch.mul(*spectra), size)
    return full.narrow(2, rows // 2, height).narrow(3, columns // 2, width).to(x.dtype)


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    padding = [dilation * (side // 2) for side in kernel.shape[2:]]
    if x.dtype == torch.bfloat16 and len(kernel) <= NARROW and padding[1] > 3:
        with torch.autocast("cpu", enabled=False):
            bias = bias if bias is None else bias.float()
            return _convolve(x.float(), kernel.float(), bias, dilation).bfloat16()
    return conv2d(x, kernel, bias, 1, padding, dilation, len(kernel))


class _Strips(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.dilation = dilation
        return _convolve(x, kernel, bias, dilation)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, kernel = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        x_grad = kernel_grad = bias_grad = None
        if ctx.needs_input_grad[1]:
            # A kernel of one strip needs no copies.
            copies = min(kernel.shape[2:]) > _STRIP
            count = max(1, _GROUP_VALUES // x[0].numel()) if copies else len(x) * ctx.dilation**2
            groups = (_interleaved_frames(t, ctx.dilation).split(count) for t in (x, grad))
            parts = [
                _kernel_gradient(*pair, *kernel.shape[2:]) for pair in zip(*groups, strict=True)
            ]
            kernel_grad = torch.stack(parts).sum(0)
        if ctx.needs_input_grad[2]:
            bias_grad = grad.movedim(1, -1).sum((0, 1, 2))
        if ctx.needs_input_grad[0]:
            x_grad = _convolve(grad, kernel.flip(2, 3), None, ctx.dilation)
        return x_grad, kernel_grad, bias_grad, None


def _interleaved_frames(x: Tensor, dilation: int) -> Tensor:
    """Stack as a batch the `dilation ** 2` frames on which a dilated kernel is an ordinary one."""
    if dilation == 1:
        return x
    x = pad(x, (0, -x.shape[3] % dilation, 0, -x.shape[2] % dilation)).movedim(1, -1)
    x = x.unflatten(2, (-1, dilation)).unflatten(1, (-1, dilation))
    return x.permute(0, 2, 4, 1, 3, 5).flatten(0, 2).movedim(-1, 1)


def _kernel_gradient(x: Tensor, grad: Tensor, rows: int, columns: int) -> Tensor:
    """Put the kernel's gradient together from upright strips of at most three columns."""
    if columns > max(rows, _STRIP):
        x, grad = (t.mT.contiguous(memory_format=torch.channels_last) for t in (x, grad))
        return _kernel_gradient(x, grad, columns, rows).mT
    # oneDNN also wants frames at least as tall as the kernel, so some padding is made real.
    margin = max(0, rows - x.shape[2] + 1) // 2
    parts = []
    for start in range(0, columns, _STRIP):
        width, left = min(_STRIP, columns - start), columns // 2 - start
        if margin == 0 and width == 2 * left + 1:
            shifted, padding = x, (rows // 2, left)
        else:
            shifted = pad(x, (left, width - 1 - left, margin, margin))
            padding = (rows // 2 - margin, 0)
        shape = (x.shape[1], 1, rows, width)
        parts.append(conv2d_weight(shifted, shape, grad, 1, padding, 1, shape[0]))
    return torch.cat(parts, 3)
