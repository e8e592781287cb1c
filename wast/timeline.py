"""Time axes: their usual step, whether they are even, and how they go on.

Times are `datetime64`, `timedelta64`, plain numbers, or `cftime` dates in an odd calendar.
"""

import calendar
from datetime import datetime, timedelta
from typing import Any

import numpy as np

RECENT = 13  # A forecast goes on at the pace of this many last frames.
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def add_months(date: Any, months: int) -> Any:
    """The same day and hour `months` later, or that month's last day."""
    year, month = divmod(date.year * 12 + date.month - 1 + months, 12)
    first = date.replace(year=year, month=month + 1, day=1)
    return first.replace(day=min(date.day, _days_in_month(first)))


def continue_times(times: np.ndarray, count: int) -> np.ndarray | None:
    """The `count` times that follow at the usual step, or None where no step shows."""
    if len(times) < 2:
        return None
    times = times[-RECENT:]
    if months := _month_step(times):
        return np.array(_continue_months(_dates(times), months, count), dtype=times.dtype)
    if not (step := _usual_step(times)):
        return None
    return times[-1] + np.array([step * ahead for ahead in range(1, count + 1)])


def describe_step(times: np.ndarray, units: str | None = None) -> str:
    """The usual step in words: `6 hours`, `1 month`."""
    if months := _month_step(times):
        return _plural(months // 12, "year") if months % 12 == 0 else _plural(months, "month")
    return _describe_gap(_usual_step(times), units)


def unevenness(times: np.ndarray, units: str | None = None) -> str | None:
    """A sentence on how the steps differ, or None if they are even."""
    if len(times) < 3:
        return None
    gaps = np.diff(times)
    if _month_step(times):
        even = len(set(np.diff(_month_numbers(times)))) == 1
    else:
        # Stamps are often rounded, or a few seconds late.
        even = gaps.max() - gaps.min() <= abs(_usual_step(times)) / 20
    if even:
        return None
    return (
        f"Time steps are uneven, from {_describe_gap(gaps.min(), units)} to "
        f"{_describe_gap(gaps.max(), units)}; a forecast takes them as equal and goes on in steps "
        f"of {describe_step(times[-RECENT:], units)}."
    )


def frames_after_gaps(times: np.ndarray | None) -> list[int]:
    """The frames before which at least one is missing."""
    days = _days_between(times)
    return (np.flatnonzero(days > 1.5 * np.median(days)) + 1).tolist() if len(days) else []


def period(times: np.ndarray | None) -> int | None:
    """The frames in a day, or in a year of monthly frames."""
    if not len(steps := _days_between(times)):
        return None
    days = float(np.median(steps))
    if 28 <= days <= 31:
        return 12
    # At under a minute a frame, a day of history is too much to hold for a baseline.
    if 1 / 1440 <= days < 1 and abs(1 / days - round(1 / days)) < 1e-6:
        return round(1 / days)
    return None


def format_time(time: Any, units: str | None = None) -> str:
    """One time, without the digits that say nothing."""
    if isinstance(time, np.timedelta64):
        return _describe_gap(time, None)
    if isinstance(time, np.datetime64):
        time = np.datetime_as_string(time, unit="ms").replace("T", " ").removesuffix(".000")
    elif isinstance(time, int | float | np.number):
        return f"{time:.10g} {units or ''}".strip()
    return str(time).removesuffix(":00")


def _days_between(times: np.ndarray | None) -> np.ndarray:
    """The steps of a time axis in days; none unless it holds dates or durations."""
    if times is None or times.dtype.kind not in "MmO":
        return np.empty(0)
    return np.diff(times).astype("timedelta64[us]") / np.timedelta64(1, "D")


def _usual_step(times: np.ndarray) -> Any:
    """The median step: one that occurs, so that a lost frame does not stretch the forecast."""
    gaps = np.sort(np.diff(times))
    return gaps[(len(gaps) - 1) // 2]


def _dates(times: np.ndarray) -> list[Any]:
    return (times.astype("datetime64[us]") if times.dtype.kind == "M" else times).tolist()


def _days_in_month(date: Any) -> int:
    if isinstance(date, datetime):
        return calendar.monthrange(date.year, date.month)[1]
    return date.daysinmonth


def _month_numbers(times: np.ndarray) -> np.ndarray:
    if times.dtype.kind == "M":
        return times.astype("datetime64[M]").astype(np.int64)
    return np.array([12 * date.year + date.month for date in times])


def _month_step(times: np.ndarray) -> int:
    """The usual step in calendar months, or 0 where time does not go by months."""
    if times.dtype.kind not in "MO" or (np.diff(months := _month_numbers(times)) < 1).any():
        return 0
    dates = _dates(times)
    if not all(isinstance(date, datetime) or hasattr(date, "daysinmonth") for date in dates):
        return 0
    days = [date.day for date in dates]
    month_ends = all(date.day == _days_in_month(date) for date in dates)
    on_one_day = len(set(days)) == 1 or month_ends or _at_mid_month(dates)
    # Every 30 days also stays near one day of the month for a while, but with equal gaps.
    near_one_day = max(days) - min(days) <= 2 and len(set(np.diff(times))) > 1
    return int(_usual_step(months)) if on_one_day or near_one_day else 0


def _mid_month(date: Any) -> Any:
    start = date.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return start + timedelta(days=_days_in_month(date) / 2)


def _at_mid_month(dates: list[Any]) -> bool:
    return all(date == _mid_month(date) for date in dates)


def _continue_months(dates: list[Any], months: int, count: int) -> list[Any]:
    ahead = [add_months(dates[-1], months * step) for step in range(1, count + 1)]
    if all(date.day == _days_in_month(date) for date in dates):
        return [date.replace(day=_days_in_month(date)) for date in ahead]
    return [_mid_month(date) for date in ahead] if _at_mid_month(dates) else ahead


def _describe_gap(gap: Any, units: str | None) -> str:
    if isinstance(gap, np.timedelta64):
        seconds = float(gap / np.timedelta64(1, "s"))
    elif isinstance(gap, timedelta):
        seconds = gap.total_seconds()
    else:
        return f"{gap:.6g} {(units or '').partition(' since')[0]}".strip()
    for unit, length in _SECONDS.items():
        if seconds and seconds % length == 0:
            return _plural(int(seconds // length), unit)
    return f"{seconds:.6g} seconds"


def _plural(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"
