"""The samples, in the gallery's order. CREDITS.md says where each bundled file comes from."""

from pathlib import Path

import numpy as np

from wast.clip import Clip
from wast.io import read_clip

from .downloads import listed
from .generated import moving_digits, subband_patterns
from .sample import Sample


def _taxi_flows(path: Path) -> Clip:
    """The file holds bare counts, from day 72 of a record that starts on 1 January 2016."""
    with np.load(path) as arrays:
        frames = np.moveaxis(arrays["flow"], -1, 1)
    times = np.datetime64("2016-03-13", "ns") + np.timedelta64(30, "m") * np.arange(len(frames))
    channels = ("arrivals", "departures")
    return Clip(frames, variable="flow", units="trips", channels=channels, times=times)


def _radar_coverage(*paths: Path) -> Clip:
    """Pooled 4×, as the radar checkpoint was trained, and cut to the quarter that radars cover."""
    rain = read_clip(paths, max_side=192).to_xarray()
    for axis in rain.dims[1:]:
        rain = rain.dropna(axis, how="all")
    return Clip.from_xarray(rain)


_CATALOGUE = (
    Sample(
        "air-temperature",
        "Air temperature",
        "Five days of a February cold wave over North America, every six hours.",
        "NCEP/NCAR Reanalysis 1, provided by the NOAA PSL, Boulder, Colorado, USA",
        checkpoint="wast-weather",
        now=14,
        steps=4,
        period=4,
        bundled="air_temperature.nc",
    ),
    Sample(
        "city",
        "City at night",
        "A camera drifts past lit towers: steady motion and much fine detail.",
        "City clip from Kivy's examples, CC0",
        checkpoint="wast-general",
        now=60,
        steps=4,
        max_side=192,
        bundled="city.mp4",
    ),
    Sample(
        "bunny",
        "Big Buck Bunny",
        "An animated rabbit stretches in front of a still background.",
        "© Blender Foundation, peach.blender.org, CC BY 3.0; scaled down",
        checkpoint="wast-general",
        now=40,
        steps=4,
        max_side=192,
        bundled="bunny.mp4",
    ),
    Sample(
        "digits",
        "Moving digits",
        "Two handwritten digits bounce and cross, as in the Moving MNIST benchmark.",
        "MNIST test digits: LeCun, Cortes and Burges, CC BY-SA 3.0",
        checkpoint="wast-mnist",
        now=10,
        steps=10,
        bundled="digits.png",
        make=moving_digits,
    ),
    Sample(
        "sea-temperature",
        "Sea temperature",
        "The cold tongue off Ecuador, month by month, with the land missing.",
        "OSTIA, Met Office; British Crown copyright, Open Government Licence",
        checkpoint="wast-general",
        now=25,
        steps=4,
        period=12,
        bundled="sea_temperature.nc",
    ),
    Sample(
        "patterns",
        "Subband patterns",
        "Eight discs that light up one wavelet subband each. The lower four flicker.",
        "Generated",
        checkpoint="wast-general",
        now=12,
        steps=4,
        period=2,
        make=subband_patterns,
    ),
    Sample(
        "radar",
        "Rain radar",
        "Three hours of rain over the Netherlands on 26 August 2010, every five minutes.",
        "KNMI, CC BY 4.0, from pysteps-data",
        checkpoint="wast-radar",
        now=16,
        steps=6,
        downloads=listed("radar/knmi_20100826/"),
        megabytes=2.2,
        make=_radar_coverage,
    ),
    Sample(
        "taxi",
        "New York taxis",
        "Arrivals and departures on a grid over Manhattan, every half hour.",
        "NYC Taxi and Limousine Commission trip records, gridded by STSAN (MIT)",
        checkpoint="wast-traffic",
        now=446,  # A Tuesday at 07:00, as the rush begins.
        steps=4,
        period=336,  # The week before is a harder baseline here than the day before.
        downloads=listed("traffic/NYTaxi/"),
        megabytes=0.3,
        make=_taxi_flows,
    ),
    Sample(
        "motorway",
        "Motorway",
        "A dashboard camera: the road streams outwards from the horizon.",
        "Udacity, CarND-LaneLines-P1, MIT",
        checkpoint="wast-driving",
        now=30,
        steps=4,
        max_side=256,
        downloads=listed("driving/udacity/"),
        megabytes=2.7,
    ),
    Sample(
        "sign-language",
        "Sign language",
        "A person signs the word for book: quick hands and a still room.",
        "Intel, sample-videos, CC BY 4.0",
        checkpoint="wast-human",
        now=97,
        steps=4,
        max_side=192,
        downloads=listed("general/sign_language"),
        megabytes=0.3,
    ),
)

SAMPLES = {sample.key: sample for sample in _CATALOGUE}
