"""The stopwatch, and the rows that it fills."""

import statistics
import time
from collections.abc import Callable
from typing import Any

Row = dict[str, Any]

MODEL = "wast-general"
_ENOUGH_SECONDS = 3.0


def timed(
    feature: str, interface: str, subject: str, work: Callable[[], object], repeats: int = 1
) -> Row:
    """The median of up to `repeats` runs of `work`; slow work gets fewer, as it varies less."""
    runs: list[float] = []
    while len(runs) < repeats and sum(runs) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    seconds = statistics.median(runs)
    return {"feature": feature, "interface": interface, "input": subject, "seconds": seconds}
