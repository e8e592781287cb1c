"""WeatherBench (Rasp et al. 2020): one surface variable, or four at three pressure levels."""

from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np

from wast.data.benchmarks.splits import Absent, Benchmark, runs
from wast.data.benchmarks.weather_files import SOURCE, Series, open_series
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.windows import ClipWindows, Span
from wast.errors import InputError
from wast.metrics.protocol import check_protocol

_HOUR = np.timedelta64(1, "h")
_ROWS = {"5_625": 32, "2_8125": 64, "1_40625": 128}


@dataclass(frozen=True)
class Task:
    variables: tuple[str, ...]
    units: str
    levels: tuple[int, ...] = ()
    frames: tuple[int, int] = (12, 12)
    hours: int = 1
    first_year: int = 2010

    @property
    def multi_variable(self) -> bool:
        return len(self.levels) > 1


_UPPER_AIR = partial(Task, ("r", "t", "u", "v"), "%, K and m/s, mixed", (150, 500, 850))
_TASKS = {
    "t2m": Task(("t2m",), "K"),
    "r": Task(("r",), "%", levels=(1000,)),
    "uv10": Task(("u10", "v10"), "m/s"),
    "tcc": Task(("tcc",), "share of the sky"),
    "mv_4_4_s6": _UPPER_AIR((4, 4), 6, 1979),
    "mv_4_28_s6": _UPPER_AIR((4, 28), 6, 1979),
}


@dataclass(frozen=True, eq=False)
class WeatherFrames:
    """The variables' channels, stacked, at evenly spaced `times`."""

    series: list[Series]
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, span: slice | np.ndarray, /) -> np.ndarray:
        return np.concatenate([series.read(self.times[span]) for series in self.series], axis=1)


class SpreadWindows(Windows):
    """OpenSTL's multi-variable windows. It applies the six-hour step twice, so they take every
    sixth frame, save that the last past frame lies just before the first target."""

    def __init__(self, spans: list[Span], in_frames: int, out_frames: int) -> None:
        self.in_frames, self.out_frames = in_frames, out_frames
        offsets = 1 + 6 * np.arange(1 - in_frames, out_frames)
        offsets = np.insert(offsets, in_frames - 1, 0)
        self._offsets = offsets - offsets[0]
        self._covering = ClipWindows(spans, int(self._offsets[-1]), 1)

    def __len__(self) -> int:
        return len(self._covering)

    def __getitem__(self, index: int) -> np.ndarray:
        span, start = self._covering.locate(index)
        frames = self._covering.spans[span].frames
        assert isinstance(frames, WeatherFrames)
        return frames[start + self._offsets]


def _spans(clips: list[WeatherFrames], first: int, last: int, end: np.datetime64) -> list[Span]:
    """The frames of the years `first` to `last` in each clip; `end` is the files' last time."""
    start, stop = np.datetime64(str(first)), min(np.datetime64(str(last + 1)) - _HOUR, end)
    spans = [Span(clip, *clip.times.searchsorted([start, stop]).tolist()) for clip in clips]
    spans = [span for span in spans if len(span)]
    # OpenSTL uses neither a split's last hour nor the last frame before it; the counts follow.
    return spans[:-1] + [Span(s.frames, s.start, s.start + len(s) - 1) for s in spans[-1:]]


def load(
    name: str,
    task: Task,
    resolution: str,
    root: Path,
    in_frames: int | None,
    out_frames: int | None,
    hours: int | None = None,
    protocol: str = "standard",
) -> Dataset:
    """`hours` is the time between frames; `protocol="openstl"` spaces the multi-variable frames
    as the published scores do."""
    check_protocol(protocol)
    hours = task.hours if hours is None else hours
    if not isinstance(hours, int) or hours < 1:
        raise InputError(f"hours must be a whole number of at least 1, not {hours!r}.")
    frames = (in_frames or task.frames[0], out_frames or task.frames[1])
    grid = (_ROWS[resolution], 2 * _ROWS[resolution])
    folder = root / f"weather_{resolution}deg"
    if not folder.is_dir() and any((root / "weather").glob("*/*deg.nc")):
        folder = root / "weather"
    series = [open_series(folder, variable, task.levels, grid) for variable in task.variables]

    stored = reduce(partial(np.intersect1d, assume_unique=True), [each.times for each in series])
    times = stored[(stored - np.datetime64("2017")) % (hours * _HOUR) == 0 * _HOUR]
    if len(times) < 2:
        raise InputError(f"The files in {folder} share too few times; get more from {SOURCE}.")
    step = np.diff(times).min()
    clips = [WeatherFrames(series, times[r.start : r.stop]) for r in runs(np.diff(times) != step)]
    spread = task.multi_variable and protocol == "openstl"

    def windows(first: int, last: int) -> Windows:
        if spans := _spans(clips, first, last, stored[-1]):
            return SpreadWindows(spans, *frames) if spread else ClipWindows(spans, *frames)
        years = f"{first}–{last}" if last > first else first
        return Absent(f"{folder} has no data for {years}; get it from {SOURCE}.", *frames)

    test = windows(2017, 2018)
    len(test)  # Missing test years must stop a run before its training, not after.
    spacing = step / _HOUR
    years = set((times.astype("datetime64[Y]").astype(int) + 1970).tolist())
    absent = [str(year) for year in range(task.first_year, 2019) if year not in years]
    description = (
        f"WeatherBench {', '.join(task.variables)} at {resolution.replace('_', '.')}°, "
        + (f"{6 * spacing:g} hours apart as published" if spread else f"every {spacing:g} h")
        + f". {task.first_year}–2015 train, 2016 validates, and 2017–2018 test."
        + (f" The files lack {', '.join(absent)}." if absent else "")
    )
    levels = [f" {level} hPa" for level in task.levels] or [""]
    channels = tuple(variable + level for variable in task.variables for level in levels)
    published = partial(load, name, task, resolution, root, *frames, hours, "openstl")
    return Benchmark(
        name,
        windows(task.first_year, 2015),
        windows(2016, 2016),
        test,
        frame_shape=(len(channels), *grid),
        units=task.units,
        channels=channels,
        period=int(24 / spacing) if spacing < 24 and 24 % spacing == 0 and not spread else None,
        latitudes=series[0].latitudes,
        description=description,
        # The two wind components are one variable to OpenSTL.
        variables=tuple(c.split()[0] if task.multi_variable else name for c in channels),
        as_published=published if task.multi_variable and not spread else None,
    )


for _key, _task in _TASKS.items():
    for _resolution in _ROWS:
        _name = f"weather_{_key}_{_resolution}"
        register_dataset(_name)(partial(load, _name, _task, _resolution))
