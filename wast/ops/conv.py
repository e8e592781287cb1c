"""Convolution layers that take the fastest known path, and the switch that turns it off."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv3d

from wast.ops import depthwise, packing

PATHS = ("tuned", "stock", "banded", "fft")
"""The last two are `tuned` with another form of depthwise convolution, for comparing on a GPU."""

_path: ContextVar[str] = ContextVar("path", default="tuned")
_HAS_ONEDNN = torch.backends.mkldnn.is_available()
# PyTorch gives oneDNN no single input of this many values or fewer.
_SMALLEST_FOR_ONEDNN = 20_480
# Up to here, a 3D convolution is faster as a 2D one over all frames, zeros and all.
_FEW_FRAMES = 6


@contextmanager
def using_path(name: str) -> Iterator[None]:
    """Run the layers inside on one of `PATHS`."""
    token = _path.set(name)
    try:
        yield
    finally:
        _path.reset(token)


def stock_layers() -> AbstractContextManager[None]:
    """Run on PyTorch's own layers and memory layout: the reference for values and for speed."""
    return using_path("stock")


def current_path() -> str:
    """The path in force. An exported graph is for another runtime, which has its own tricks."""
    if torch.compiler.is_compiling():
        return "stock" if torch.compiler.is_exporting() else "tuned"
    return _path.get()


def laid_out(x: Tensor) -> Tensor:
    """`[batch, channel, height, width]` in the memory layout of the current path."""
    stock = current_path() == "stock"
    return x.contiguous(memory_format=torch.contiguous_format if stock else torch.channels_last)


class Conv2d(nn.Conv2d):
    """`nn.Conv2d`, faster where it is depthwise or 1×1, most of all on channels-last input."""

    def forward(self, input: Tensor) -> Tensor:
        path = current_path()
        if path == "stock" or input.ndim != 4 or not self._keeps_size():
            return super().forward(input)
        is_depthwise = 1 < self.groups == self.in_channels == self.out_channels
        if is_depthwise and path != "tuned" and self.dilation == (1, 1):
            output = getattr(depthwise, path)(input, self.weight)
            return output if self.bias is None else output + self.bias[:, None, None]
        if input.device.type == "cpu" and _HAS_ONEDNN:
            # Only the general path trims a kernel that is larger than the frame.
            fits = all(k // 2 < n for k, n in zip(self.kernel_size, input.shape[2:], strict=True))
            if fits and packing.applies(self, input):
                return packing.convolve(self, laid_out(input), lambda: (self.weight, self.bias))
            if is_depthwise:
                return depthwise.strips(input, self.weight, self.bias, self.dilation[0])
            if self.kernel_size == (1, 1) and input.numel() > _SMALLEST_FOR_ONEDNN:
                # Dilating one tap changes nothing, but keeps PyTorch from handing small batches to
                # BLAS, which reaches half of oneDNN's speed on AMD processors.
                return conv2d(input, self.weight, self.bias, dilation=2, groups=self.groups)
        return super().forward(input)

    def _keeps_size(self) -> bool:
        rows, columns = self.kernel_size
        reach = (self.dilation[0] * (rows // 2), self.dilation[0] * (columns // 2))
        return (
            self.stride == (1, 1)
            and self.dilation[0] == self.dilation[1]
            and rows % 2 == columns % 2 == 1
            and self.padding in (reach, "same")
            and self.padding_mode == "zeros"
        )


class VideoConv(nn.Conv3d):
    """A size-keeping 3D convolution of `[batch, channel, height, width, time]`.

    Channels-last, that order shares its memory with `[batch, time × channel, height, width]`, so a
    network goes between 3D and 2D layers without a copy. The kernel has the usual order.
    """

    def __init__(self, in_channels: int, out_channels: int, side: int = 3) -> None:
        super().__init__(
            in_channels, out_channels, (3, side, side), padding=(1, side // 2, side // 2)
        )

    def forward(self, input: Tensor) -> Tensor:
        if current_path() == "stock":
            return super().forward(input.movedim(4, 2).contiguous()).movedim(2, 4)
        frames = input.shape[4]
        if frames > _FEW_FRAMES:
            return conv3d(input, self.weight.movedim(2, 4), self.bias, padding="same")
        planes = laid_out(input.movedim(4, 1).flatten(1, 2))
        if packing.applies(self, planes):
            output = packing.convolve(self, planes, lambda: self._over_frames(frames))
        else:
            output = conv2d(planes, *self._over_frames(frames), padding="same")
        return output.unflatten(1, (frames, -1)).movedim(1, 4)

    def _over_frames(self, frames: int) -> tuple[Tensor, Tensor]:
        """The kernel and bias of the same convolution as a 2D one of time × channel."""
        assert self.bias is not None
        time = torch.arange(frames, device=self.weight.device)
        tap = time - time[:, None] + 1
        band = self.weight[:, :, tap.clamp(0, 2)] * ((tap >= 0) & (tap <= 2))[..., None, None]
        return band.permute(2, 0, 3, 1, 4, 5).flatten(2, 3).flatten(0, 1), self.bias.repeat(frames)
