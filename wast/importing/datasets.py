"""What OpenSTL's data sets fed to a network, which neither its weights nor its config record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Feed:
    """The frames of one `dataname`, and what its loader did to them."""

    in_shape: tuple[int, int, int, int]
    out_frames: int
    picture: bool = True
    units: str | None = None
    bgr: bool = False
    mean: Sequence[float] = ()
    std: Sequence[float] = ()


_DIGITS = Feed((10, 1, 64, 64), 10)
_KINETICS = Feed((4, 3, 256, 256), 4, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
_WEATHER = {"t2m": (1, "K"), "r": (1, "%"), "uv10": (2, "m/s"), "tcc": (1, None)}

FEEDS = {
    **dict.fromkeys(("mmnist", "mfmnist", "noisymmnist"), _DIGITS),
    "mmnist_cifar": Feed((10, 3, 64, 64), 10),
    "bair": Feed((4, 3, 64, 64), 12),
    **dict.fromkeys(("kth", "kth20"), Feed((10, 1, 128, 128), 20)),
    "kth40": Feed((10, 1, 128, 128), 40),
    "human": Feed((4, 3, 256, 256), 4, bgr=True),
    # OpenSTL tests these weights on BGR frames, but they were trained on RGB.
    "kitticaltech": Feed((10, 3, 128, 160), 1),
    **dict.fromkeys(("kinetics", "kinetics400", "kinetics600"), _KINETICS),
    "taxibj": Feed((4, 2, 32, 32), 4, picture=False),
    "weather": Feed((12, 1, 32, 64), 12, picture=False, units="K"),
    **{
        f"weather_{variable}_{spacing}": Feed((12, channels, rows, 2 * rows), 12, False, units)
        for variable, (channels, units) in _WEATHER.items()
        for spacing, rows in (("5_625", 32), ("1_40625", 128))
    },
    **{f"weather_mv_4_{n}_s6_5_625": Feed((4, 12, 32, 64), n, picture=False) for n in (4, 28)},
}


def dataset_of(config: Path) -> str | None:
    """The data set that OpenSTL files this config under, as in `configs/weather/t2m_5_625/`."""
    for folder in config.resolve().parents[:2]:
        name = folder.name
        if folder.parent.name == "weather":
            name = f"weather_{name.replace('mv_4_s6', 'mv_4_4_s6')}"
        if name in FEEDS:
            return name
    return None
