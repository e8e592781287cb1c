"""Which figures to take, under which conventions, and how to say so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from wast.errors import InputError, unknown

PROTOCOLS = ("standard", "openstl")
METRICS = ("mse", "mae", "rmse", "ssim", "psnr", "skill", "subbands", "latitude_rmse", "lpips")
DEFAULT_METRICS = tuple(name for name in METRICS if name != "lpips")
SUBBANDS = {
    "LL": "smooth shapes",
    "LH": "vertical edges",
    "HL": "horizontal edges",
    "HH": "diagonal detail",
}


@dataclass(frozen=True)
class Scoring:
    """What to measure, and what must be known about the data to do so."""

    metrics: Sequence[str] = DEFAULT_METRICS
    protocol: str = "standard"
    thresholds: Sequence[float] = ()
    """Values at which to take the critical success index."""
    picture: bool = True
    units: str | None = None
    data_range: Sequence[float] = (1.0,)
    """The span of the values, for SSIM and PSNR: one for all channels, or one for each."""
    latitudes: Sequence[float] | None = None
    """Degrees, one for each row."""
    variables: Sequence[str] | None = None
    """The physical variable of each channel. OpenSTL scores weather by variable and per value."""

    def __post_init__(self) -> None:
        check_protocol(self.protocol)
        for name in self.metrics:
            if name not in METRICS:
                raise unknown("metric", name, METRICS)
        if not all(map(math.isfinite, self.thresholds)):
            raise InputError(f"Thresholds must be finite numbers, not {list(self.thresholds)}.")
        if "lpips" in self.metrics and not self.picture:
            raise InputError("LPIPS compares pictures, and this data is a field; leave it out.")

    @property
    def openstl(self) -> bool:
        return self.protocol == "openstl"

    def conventions(self) -> dict[str, str]:
        """Each figure's definition and units, by its key in `Scores`."""
        unit = self.units or ("0..1 pixel values" if self.picture else "data units")
        pooled = "mean over all values present"
        if self.openstl and not self.variables:
            pooled = "summed over a frame's channels and pixels, mean over frames"
        by_variable = self.openstl and len(set(self.variables or ())) > 1
        root = "mean of each variable's root MSE" if by_variable else "root of that MSE"
        spans = ", ".join(f"{span:.4g}" for span in self.data_range)
        return {
            "mse": f"squared error, {pooled}; ({unit})²",
            "mae": f"absolute error, {pooled}; {unit}",
            "rmse": f"{root}; {unit}",
            "ssim": "7×7 uniform window, "
            + (
                "forecast clipped to 0..1, data range 2 as in OpenSTL, which inflates it"
                if self.openstl
                else f"data range {spans}, windows with gaps left out"
            ),
            "psnr": "mean over frames, forecast clipped to 0..1, peak 1; dB"
            if self.openstl
            else f"of the pooled MSE, peak {spans}; dB",
            "skill": "1 − MSE / MSE of persistence; 1 is perfect, 0 no better than the last frame",
            "latitude_rmse": f"root of the mean squared error weighted by cos(latitude); {unit}",
            "lpips": "AlexNet features, forecast clipped to 0..1, mean over complete frames",
            **{
                f"mse_{band}": f"the part of the MSE in the Haar band of {meaning}"
                for band, meaning in SUBBANDS.items()
            },
            **{
                csi_key(level): f"hits / (hits + misses + false alarms) of values ≥ {level:g}"
                for level in self.thresholds
            },
        }


def check_protocol(name: str) -> None:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)


def csi_key(threshold: float) -> str:
    return f"csi_{threshold:.10g}"
