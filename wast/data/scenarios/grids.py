"""Air temperature and taxi flows: one long record each, split by time."""

from pathlib import Path

import numpy as np

from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset
from wast.data.scenarios.cycles import BlendedCounts, BlendedWeather
from wast.data.scenarios.files import locate
from wast.data.windows import ClipWindows, Span
from wast.errors import InputError
from wast.io import read_clip


@register_dataset("ncep")
def air_temperature(
    root: Path, in_frames: int | None, out_frames: int | None, augment: bool = False
) -> Dataset:
    """Six-hourly NCEP air temperature over North America, 2013 and 2014."""
    clip = read_clip(locate(root, "weather/ncep_air_2013_2014/air_temperature.nc"))
    assert clip.y is not None
    test = len(clip) - 368

    def split(
        *ranges: tuple[int, int | None], kind: type[ClipWindows] = ClipWindows
    ) -> ClipWindows:
        return kind([Span(clip.frames, *r) for r in ranges], in_frames or 4, out_frames or 4)

    # Left out of everything: the first 20 days, and the explorer's sample, steps 1676 to 1695.
    return Dataset(
        "NCEP air temperature",
        train=split((80, 1672), (1864, test - 4), kind=BlendedWeather if augment else ClipWindows),
        validation=split((1700, 1860)),
        test=split((test, None)),
        frame_shape=clip.frames[0].shape,
        units=clip.units,
        period=4,
        latitudes=clip.y.values,
        description="Tested on the last 368 steps, October to December 2014.",
    )


@register_dataset("nytaxi")
def taxi_flows(
    root: Path,
    in_frames: int | None,
    out_frames: int | None,
    augment: bool = False,
    validation_days: int = 14,
) -> Dataset:
    """Half-hourly taxi arrivals and departures in Manhattan, from January 2016.

    The last `validation_days` of `flow_val` validate, and the rest of it joins the training data.
    """
    if validation_days not in range(1, 15):
        raise InputError(f"validation_days must be from 1 to 14, not {validation_days!r}.")
    files = [locate(root, f"traffic/NYTaxi/flow_{part}.npz") for part in ("train", "val", "test")]
    parts = [read_clip(file, variable="flow", axes="tyxc").frames for file in files]
    # The three files are one record, so that the seasonal baseline has a past for every window.
    frames, ends = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
    ends[1] = ends[2] - 48 * int(validation_days)
    train, validation, test = ([Span(frames, *ends[i : i + 2])] for i in range(3))
    counts = in_frames or 4, out_frames or 4
    return Dataset(
        "New York taxi flows",
        (BlendedCounts if augment else ClipWindows)(train, *counts),
        ClipWindows(validation, *counts),
        ClipWindows(test, *counts),
        frame_shape=frames[0].shape,
        units="trips",
        period=7 * 48,
        channels=("arrivals", "departures"),
        description="Tested on flow_test.npz, the last 18 days.",
    )
