"""Frames and what they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wast import timeline
from wast.errors import InputError

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False)
class Coordinate:
    """The positions along one axis of a frame, such as latitudes."""

    name: str
    values: np.ndarray
    units: str | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """A sequence of frames.

    `frames` is float32 `[time, channel, height, width]`: pictures as RGB or grey in 0..1, fields
    in their own units, NaN where missing.
    """

    frames: np.ndarray
    picture: bool = False
    name: str = ""
    variable: str | None = None
    units: str | None = None
    channels: tuple[str, ...] | None = None
    times: np.ndarray | None = None
    """One a frame: `datetime64`, `cftime` dates in an odd calendar, or numbers in `time_units`."""
    y: Coordinate | None = None
    x: Coordinate | None = None
    fps: float | None = None
    scale: float = 1
    """What the file holds for a value of 1: 255 for an 8-bit picture. Arrays are saved so."""
    axes: str | None = None
    """The order of the axes in the file, such as `tyxc`."""
    time_name: str = "time"
    time_units: str | None = None
    levels: Coordinate | None = None
    """The positions of the channels, such as pressure levels."""
    auxiliary: tuple[Coordinate, ...] = ()
    """Further coordinates: `[height, width]` latitudes, or scalars such as a map projection."""
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The file's description of each variable that was read, by name."""
    notes: tuple[str, ...] = ()
    """What the reader assumed or noticed, a sentence each."""
    earlier_times: np.ndarray | None = None
    """The times before a window of something longer, since a short one shows no usual step."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", np.asarray(self.frames, dtype=np.float32))
        if self.frames.ndim != 4:
            raise InputError(
                "Frames must be [time, channel, height, width], but have shape "
                f"{self.frames.shape}."
            )
        if self.times is not None:
            object.__setattr__(self, "times", np.asarray(self.times))
            if len(self.times) != len(self):
                raise InputError(f"There are {len(self.times)} times for {len(self)} frames.")

    @classmethod
    def of(cls, past: Any) -> "Clip":
        """Take a clip as it is, or wrap a `tcyx` array or tensor, or a labelled xarray object.

        uint8 is a picture, scaled to 0..1. Masked and infinite values count as missing.
        """
        if isinstance(past, Clip):
            return past
        if type(past).__module__.startswith("xarray"):
            return cls.from_xarray(past)
        if hasattr(past, "detach"):  # A tensor. NumPy has no bfloat16.
            past = past.detach().cpu()
            past = (past.float() if past.is_floating_point() else past).numpy()
        try:
            array = np.asanyarray(past)
        except ValueError as error:
            raise InputError("Frames must all have the same shape.") from error
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"Frames must be real numbers, not {array.dtype.name}; "
                "to forecast from a file, open it with wast.read_clip."
            )
        picture = array.dtype == np.uint8
        frames = np.asarray(np.ma.filled(array.astype(np.float32), np.nan))
        frames[np.isinf(frames)] = np.nan
        return cls(frames / 255, picture=True, scale=255) if picture else cls(frames)

    @classmethod
    def from_xarray(
        cls,
        data: "xarray.DataArray | xarray.Dataset",
        variable: str | None = None,
        axes: str | None = None,
    ) -> "Clip":
        """Read labelled data by the same rules as a NetCDF file."""
        from wast.io.labelled import from_xarray

        return from_xarray(data, variable, axes)

    def to_xarray(self) -> "xarray.DataArray":
        """The frames with their times, coordinates and units; a lone channel gets no axis."""
        from wast.io.labelled import to_xarray

        return to_xarray(self)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice) -> Self:
        if not isinstance(span, slice):
            raise TypeError("A clip takes a slice, as in clip[:12]; one frame is clip.frames[i].")
        times = earlier = None
        if self.times is not None:
            times = self.times[span]
            start, _, step = span.indices(len(self))
            earlier = self._times_until(start) if step == 1 else None
        fps = self.fps and self.fps / abs(span.step or 1)
        return replace(self, frames=self.frames[span], times=times, earlier_times=earlier, fps=fps)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.frames, dtype=dtype, copy=copy)

    def continued(self, frames: np.ndarray) -> Self:
        """Wrap the `frames` that follow this clip: the same meaning, with time carried on."""
        past = self._times_until(len(self))
        times = None if past is None else timeline.continue_times(past, len(frames))
        return replace(self, frames=frames, times=times, earlier_times=past, notes=())

    def _times_until(self, stop: int) -> np.ndarray | None:
        if self.times is None:
            return None
        earlier = self.earlier_times
        if earlier is None or earlier.dtype != self.times.dtype:
            return self.times[:stop]
        return np.concatenate([earlier[-timeline.RECENT :], self.times[:stop]])

    @property
    def south_up(self) -> bool:
        """Whether the first row is the southernmost, so that a map is drawn from the last."""
        if self.y is None or len(self.y.values) < 2:
            return False
        labels = f"{self.y.name} {self.y.units} {self.y.attributes.get('standard_name')}".lower()
        on_a_map = any(word in labels for word in ("lat", "north", "projection_y"))
        return on_a_map and bool(self.y.values[0] < self.y.values[-1])

    def value_range(self) -> tuple[float, float]:
        """The least and greatest value that is not missing; NaN if all are."""
        ends = (np.fmin, np.fmax)
        low, high = (float(end.reduce(self.frames, axis=None, initial=np.nan)) for end in ends)
        return low, high

    def missing_share(self) -> float:
        """The share of values that are missing, from 0 to 1."""
        missing = sum(np.count_nonzero(np.isnan(frame)) for frame in self.frames)
        return float(missing / max(self.frames.size, 1))

    def remarks(self) -> tuple[str, ...]:
        """The reader's notes, and a sentence on uneven time steps if there are any."""
        uneven = None if self.times is None else timeline.unevenness(self.times, self.time_units)
        return (*self.notes, uneven) if uneven else self.notes

    def describe(self) -> str:
        """Say in plain text what this is: frames, size, axes, units, range and missing share."""
        text = self.outline(f"{len(self)} frame{'' if len(self) == 1 else 's'}", self.times)
        low, high = self.value_range()
        if np.isnan(low):
            return " ".join([text, "Every value is missing.", *self.remarks()])
        share = self.missing_share()
        missing = f"{100 * share:.3g}% are" if share else "none is"
        values = f"Values run from {low:.5g} to {high:.5g}, and {missing} missing."
        return " ".join([text, values, *self.remarks()])

    def outline(self, extent: str, times: np.ndarray | None) -> str:
        """The part of a description that needs no values, for an `extent` such as `20 frames`."""
        _, channels, height, width = self.frames.shape
        if self.picture and channels in (1, 3):
            kind = "grey" if channels == 1 else "RGB"
        else:
            kind = f"{channels} channel{'' if channels == 1 else 's'}"
            kind += f" ({', '.join(self.channels)})" if self.channels else ""
        parts = [f"{extent} of {height} × {width} (height × width)", kind]
        parts += [f"axes {self.axes}"] if self.axes else []
        parts += [f"variable {self.variable}"] if self.variable else []
        parts += [f"in {self.units}"] if self.units else []
        if times is not None and len(times) > 1:
            first, last = (timeline.format_time(time, self.time_units) for time in times[[0, -1]])
            step = timeline.describe_step(times, self.time_units)
            parts.append(f"from {first} to {last} in steps of {step}")
        elif self.fps:
            parts.append(f"{self.fps:.4g} frames a second")
        return f"{self.name or 'Clip'}: {', '.join(parts)}."

    def __repr__(self) -> str:
        return f"<{self.outline(f'{len(self)} frames', self.times).removesuffix('.')}>"

    def _repr_html_(self) -> str:
        """Play the clip in a notebook."""
        from wast.io.pictures import to_html

        return to_html(self)
