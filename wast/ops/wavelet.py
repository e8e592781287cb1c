"""A differentiable discrete wavelet transform along any axes, and its inverse.

The values are those of PyWavelets' `dwtn` in `periodization` mode, the only mode in which every
family halves each axis exactly. A band's name has one letter an axis, `L` (low) or `H` (high), in
the order of `dims`: for video that is time, height, width.
"""

from collections.abc import Mapping, Sequence

import pywt
import torch
from torch import Tensor

from wast.errors import InputError

Filter = tuple[float, ...]

# Not functools.cache: torch.compile would look through that into PyWavelets, and give up.
_banks: dict[str, list[Filter]] = {}

_PATTERNS = {
    "LL": "coarse picture",
    "LH": "vertical stripes and edges",
    "HL": "horizontal stripes and edges",
    "HH": "checkerboard and corners",
}


def describe_band(band: str) -> str:
    """Say in plain words what a band of a frame (`"LH"`) or of a video (`"HLH"`) holds."""
    pattern = _PATTERNS[band[-2:]]
    if len(band) == 2:
        return pattern
    if band == "HLL":
        return "flicker and change of the coarse picture"
    return f"{'steady' if band[0] == 'L' else 'changing'} {pattern}"


def filter_bank(wavelet: str) -> list[Filter]:
    """The low and high analysis filters, then the low and high synthesis filters."""
    if wavelet not in _banks:
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise InputError(
                f"There is no discrete wavelet {wavelet!r}; use a PyWavelets name such as haar, "
                "db2, sym4, coif1 or bior2.2."
            )
        _banks[wavelet] = [tuple(taps) for taps in pywt.Wavelet(wavelet).filter_bank]
    return _banks[wavelet]


def dwt(x: Tensor, wavelet: str = "haar", dims: Sequence[int] = (-3, -2, -1)) -> dict[str, Tensor]:
    """Split `x` into its `2 ** len(dims)` subbands, each half as long (rounded up) along `dims`."""
    bands = {"": x}
    for dim in dims:
        bands = {
            name + letter: half
            for name, band in bands.items()
            for letter, half in zip("LH", _analyse(band, wavelet, dim % x.ndim), strict=True)
        }
    return bands


def idwt(
    bands: Mapping[str, Tensor],
    wavelet: str = "haar",
    dims: Sequence[int] = (-3, -2, -1),
    size: Sequence[int] | None = None,
) -> Tensor:
    """Undo `dwt`. `size` gives the original lengths along `dims`, needed where one was odd."""
    ndim = next(iter(bands.values())).ndim
    for dim in reversed(dims):
        bands = {
            name[:-1]: _synthesise(low, bands[name[:-1] + "H"], wavelet, dim % ndim)
            for name, low in bands.items()
            if name.endswith("L")
        }
    x = bands[""]
    for dim, length in zip(dims, size, strict=True) if size else ():
        if torch.compiler.is_exporting() or length != x.shape[dim]:
            x = x.narrow(dim, 0, length)
    return x


def _analyse(x: Tensor, wavelet: str, dim: int) -> tuple[Tensor, Tensor]:
    length = x.shape[dim]
    if torch.compiler.is_exporting() or length % 2:
        # An odd signal repeats its last sample. An exported graph must serve odd and even alike.
        index = torch.arange((length + 1) // 2 * 2, device=x.device)
        x = x.index_select(dim, index.clamp(max=length - 1))
    phases = x.unflatten(dim, (-1, 2)).unbind(dim + 1)
    low, high = filter_bank(wavelet)[:2]
    # Tap j of output k reads sample 2k + offset, with offset = half the filter's length less j.
    offsets = [len(low) // 2 - tap for tap in range(len(low))]
    samples = [_roll(phases[offset % 2], -(offset // 2), dim) for offset in offsets]
    return _weighted_sum(samples, low), _weighted_sum(samples, high)


def _synthesise(low: Tensor, high: Tensor, wavelet: str, dim: int) -> Tensor:
    filters = filter_bank(wavelet)[2:]
    length = len(filters[0])
    phases = []
    for phase in (0, 1):
        samples, weights = [], []
        for tap in range(length):
            # Tap j of coefficient k lands on sample 2k + offset.
            offset = tap + 1 - length // 2
            if offset % 2 == phase:
                samples += [_roll(band, offset // 2, dim) for band in (low, high)]
                weights += [taps[tap] for taps in filters]
        phases.append(_weighted_sum(samples, weights))
    return torch.stack(phases, dim + 1).flatten(dim, dim + 1)


def _roll(x: Tensor, shift: int, dim: int) -> Tensor:
    return x.roll(shift, dim) if shift else x


def _weighted_sum(samples: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    total = samples[0] * weights[0]
    for sample, weight in zip(samples[1:], weights[1:], strict=True):
        total = total.add_(sample, alpha=weight)
    return total
