"""Split frames into wavelet subbands, and say where the energy and the error lie."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from wast.analysis.comparison import Comparison
from wast.clip import Clip
from wast.errors import InputError
from wast.ops.wavelet import dwt

WAVELETS = ("haar", "db2", "db4", "sym4", "coif1")
"""A few orthogonal families, for which the bands' energies add up. Any PyWavelets name works."""

BANDS = ("LLL", "LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")


def level_of(name: str) -> int:
    """The level in the name of a band, block or probe, such as `"level1.HLL"`."""
    return int(name.removeprefix("level").partition(".")[0])


def max_levels(clip: Clip | np.ndarray) -> int:
    """The deepest transform that leaves a band two pixels on its shorter side."""
    return max(1, int(math.log2(min(Clip.of(clip).frames.shape[-2:]))) - 1)


def decompose(
    clip: Clip | np.ndarray, wavelet: str = "haar", levels: int = 1
) -> dict[str, np.ndarray]:
    """The eight `tcyx` bands of each level, by names such as `"level1.HLL"`.

    The letters say low or high along time, height and width. Each level splits the `LLL` of the
    one before. A coefficient is NaN if any value that it depends on is missing.
    """
    if not 1 <= levels <= max_levels(clip):
        raise InputError(f"These frames allow 1 to {max_levels(clip)} levels, not {levels}.")
    # In float32, rounding a field near 300 K would pass for fine detail.
    approximation = torch.from_numpy(Clip.of(clip).frames.astype(np.float64))
    named: dict[str, np.ndarray] = {}
    for level in range(1, levels + 1):
        bands = dwt(approximation, wavelet, dims=(0, 2, 3))
        approximation = bands["LLL"]
        named |= {f"level{level}.{name}": band.float().numpy() for name, band in bands.items()}
    return named


def band_energy(bands: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each band's share of the variance. An `LLL` that a deeper level splits is left out."""
    return _shares(_energies(bands, centred=True))


def error_by_band(
    comparison: Comparison, wavelet: str = "haar", levels: int = 1
) -> dict[str, dict[str, float]]:
    """Each model's mean squared error, split into parts by band. Empty without a truth."""
    parts = {}
    for label in comparison.forecasts if comparison.truth is not None else ():
        error = np.subtract(*comparison.scored(label))
        total = np.nanmean(np.square(error, dtype=np.float64))
        energies = _energies(decompose(np.nan_to_num(error), wavelet, levels), centred=False)
        parts[label] = {name: float(share * total) for name, share in _shares(energies).items()}
    return parts


def energy_kept(
    comparison: Comparison, wavelet: str = "haar", levels: int = 1
) -> dict[str, dict[str, float]]:
    """Each forecast's energy over the truth's, by band: a model that blurs is below 1 in the
    detail bands. NaN where the truth has none, and empty without a truth."""
    ratios = {}
    for label in comparison.forecasts if comparison.truth is not None else ():
        pair = comparison.scored(label)
        missing = np.isnan(pair[0] + pair[1])
        made, real = (
            _energies(decompose(np.where(missing, np.nan, frames), wavelet, levels), centred=True)
            for frames in pair
        )
        ratios[label] = {name: made[name] / real[name] if real[name] else math.nan for name in real}
    return ratios


def _energies(bands: Mapping[str, np.ndarray], centred: bool) -> dict[str, float]:
    """Each band's part of the mean square. Means, not sums: neither missing values nor the
    padding of an odd length may favour a level."""
    approximations = [name for name in bands if name.endswith(".LLL")]
    energies = {}
    for name, values in bands.items():
        if name in approximations[:-1]:
            continue
        band = np.ma.masked_invalid(values.astype(np.float64))
        if centred and name in approximations:
            band = band - band.mean((0, -2, -1), keepdims=True)
        level = level_of(name)
        energies[name] = float(np.ma.filled((band * band).mean(), 0.0)) / 8**level
    return energies


def _shares(energies: Mapping[str, float]) -> dict[str, float]:
    total = sum(energies.values())
    return {name: energy / total if total else 0.0 for name, energy in energies.items()}
