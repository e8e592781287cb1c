"""Look inside a WaST network: its subbands, attention, kernels and what a pixel depends on."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wast.analysis.comparison import check_index
from wast.analysis.subbands import level_of
from wast.clip import Clip
from wast.errors import InputError, unknown
from wast.forecasters import Forecaster, NeuralForecaster

_RESPONSE_SIDE = 65  # Odd, so that zero frequency has a pixel of its own at the centre.


@dataclass(frozen=True)
class BlockInfo:
    """Where a block sits, and the shape of the features that it works on."""

    level: int
    features: int
    slots: tuple[str, ...]
    """A label for each place along its time axis."""
    temporal_slots: tuple[str, ...]
    """Those of its temporal attention, which in the released model has one for all frames."""
    size: tuple[int, int]


@dataclass(frozen=True, eq=False)
class FrequencyAttention:
    """Two gates, one a row and one a column, and their product over the frame."""

    horizontal: np.ndarray
    """`[time, height]`."""
    vertical: np.ndarray
    """`[time, width]`."""
    product: np.ndarray
    """`[time, height, width]`."""


@dataclass(frozen=True, eq=False)
class Kernels:
    """One branch's learned filter for each feature, and what it lets through."""

    weights: np.ndarray
    """`[feature, height, width]`."""
    response: np.ndarray
    """The gain at each of `frequencies` down and across, as `[feature, n, n]`."""
    frequencies: np.ndarray
    """In cycles per pixel of the block's own grid, with 0 at the centre."""


@dataclass(frozen=True, eq=False)
class Dependence:
    """How one forecast pixel changes with each input value, to first order."""

    map: np.ndarray
    """The signed gradient, as `tcyx` like the model's past."""
    by_frame: np.ndarray
    """Each past frame's share of the absolute gradient."""


@dataclass(frozen=True, eq=False)
class Internals:
    """What one forward pass showed. Methods take one `feature`, or by default sum up all."""

    blocks: dict[str, BlockInfo]
    """By names such as `"level1.block0"`, in running order."""
    tensors: Mapping[str, np.ndarray]
    """The recorded probes, without their batch axis."""

    def subbands(self, feature: int | None = None) -> dict[str, np.ndarray]:
        """The bands of the network's own features as `[time, height, width]`; over all features,
        their root mean square. Levels that have no such `feature` are left out."""
        bands = {
            name.replace(".subbands", ""): band
            for name, band in self.tensors.items()
            if ".subbands." in name
        }
        if feature is None:
            return {name: np.sqrt(np.square(band).mean(0)) for name, band in bands.items()}
        check_index([feature], [max(map(len, bands.values()), default=0)], "feature")
        return {name: band[feature] for name, band in bands.items() if feature < len(band)}

    def frequency_attention(
        self, block: str, branch: str = "low", feature: int | None = None
    ) -> FrequencyAttention:
        """The gates of a block's `low` or `high` branch; over all features, their means."""
        if branch not in ("low", "high"):
            raise unknown("branch", branch, ("low", "high"))
        rows = self._of(block, f"frequency_attention.{branch}.horizontal")[..., 0]
        columns = self._of(block, f"frequency_attention.{branch}.vertical")[..., 0, :]
        if feature is not None:
            check_index([feature], [len(rows)], "feature")
            rows, columns = rows[[feature]], columns[[feature]]
        # The mean of the products, which the product of the means is not.
        product = rows.transpose(1, 2, 0) @ columns.transpose(1, 0, 2) / len(rows)
        return FrequencyAttention(rows.mean(0), columns.mean(0), product)

    def temporal_attention(self, block: str) -> np.ndarray:
        """A block's gate for each feature and time slot, as `[feature, time]`."""
        return self._of(block, "temporal_attention")

    def _of(self, block: str, probe: str) -> np.ndarray:
        if block not in self.blocks:
            raise unknown("block", block, self.blocks)
        return self.tensors[f"{block}.{probe}"]


def has_internals(model: Forecaster) -> bool:
    """Whether `model` has the blocks that `look_inside` and `kernels` show."""
    return _wavelet_network(model) is not None


def look_inside(model: Forecaster, past: Clip | np.ndarray, channel: int = 0) -> Internals:
    """Record a forward pass. `channel` matters to a model that takes channels one at a time."""
    network, clip = _required_network(model), Clip.of(past)
    check_index([channel], [clip.frames.shape[1]], "channel")
    trace = model.inspect(clip, ["*.subbands.*", "*attention*"], steps=1)
    row = channel if model.card and model.card.channels is None else 0
    tensors = {name: tensor[row].numpy().copy() for name, tensor in trace.items()}
    blocks = {}
    for name in network.blocks():
        gates = f"{name}.frequency_attention.low"
        features, slots, height, _ = tensors[f"{gates}.horizontal"].shape
        width = tensors[f"{gates}.vertical"].shape[-1]
        level = level_of(name)
        labels = _slot_labels(network, level, slots)
        by_slot = tensors[f"{name}.temporal_attention"].shape[-1] == slots
        gated = labels if by_slot else ("all frames",)
        blocks[name] = BlockInfo(level, features, labels, gated, (height, width))
    return Internals(blocks, tensors)


def kernels(model: Forecaster, block: str) -> dict[str, Kernels]:
    """The depthwise kernels of a block's `low` and `high` branches."""
    blocks = _required_network(model).blocks()
    if block not in blocks:
        raise unknown("block", block, blocks)
    found = {}
    for branch, tensor in blocks[block].kernels().items():
        weights = tensor.detach().float().cpu().numpy().copy()
        side = max(_RESPONSE_SIDE, *weights.shape[-2:]) | 1
        response = np.fft.fftshift(np.abs(np.fft.fft2(weights, (side, side))), axes=(-2, -1))
        found[branch] = Kernels(weights, response, np.fft.fftshift(np.fft.fftfreq(side)))
    return found


def dependence(
    model: Forecaster, past: Clip | np.ndarray, pixel: tuple[int, int, int, int]
) -> Dependence:
    """Which inputs the forecast at `pixel` (step, channel, row, column) of any network rests on."""
    if not isinstance(model, NeuralForecaster):
        raise InputError(f"{model.name} has no gradient to follow; choose a trained network.")
    clip = Clip.of(past)
    check_index(pixel[1:], clip.frames.shape[1:], "channel, row and column")
    if pixel[0] < 0:
        raise InputError(f"The forecast's steps count from 0, so there is no step {pixel[0]}.")
    gradient = model.sensitivity(clip, pixel)
    totals = np.abs(gradient).sum((1, 2, 3))
    return Dependence(gradient, totals / (totals.sum() or 1))


def _slot_labels(network: Any, level: int, count: int) -> tuple[str, ...]:
    """Below full resolution a time slot is a wavelet coefficient: low-pass ones, then high-pass."""
    # An odd past starts with its first frame twice.
    frames = [max(1, slot + 1 - network.in_frames % 2) for slot in range(network.slots)]
    if level == 0:
        return tuple(
            f"frame {frame}" if slot or network.in_frames % 2 == 0 else "padding"
            for slot, frame in enumerate(frames)
        )
    if level == 1:
        places = [f"frames {a}–{b}" for a, b in zip(frames[::2], frames[1::2], strict=True)]
    else:
        places = [f"coefficient {index + 1}" for index in range(network.slots // 2)]
    kinds = ("smooth", "striped") if network.transform.released else ("steady", "changing")
    return tuple(f"{place}, {kind}" for kind in kinds for place in places)[:count]


def _wavelet_network(model: Forecaster) -> Any:
    """The part of a model's network that offers `blocks()`, or None."""
    parts = () if model.network is None else model.network.modules()
    return next((part for part in parts if inspect.ismethod(getattr(part, "blocks", None))), None)


def _required_network(model: Forecaster) -> Any:
    if (network := _wavelet_network(model)) is None:
        raise InputError(f"{model.name} has no wavelet blocks to show; choose a WaST model.")
    return network
