"""The benchmark's rows as Markdown tables, printed as they arrive."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Row = Mapping[str, Any]

_GPU_PATHS = ("banded", "fft", "graph")


def network_cells(row: Row) -> dict[str, str]:
    cells = {
        "Shape": "×".join(map(str, row["shape"])),
        "Work": "training" if row["training"] else "inference",
        "Batch": str(row["batch"]),
        "Precision": row["precision"],
        "Stock": _duration(row["stock_seconds"]),
        "Tuned": _duration(row["tuned_seconds"]),
        "Gain": f"{row['stock_seconds'] / row['tuned_seconds']:.1f}×",
        "Floor": _duration(row["floor_seconds"]),
        "Peak MB, stock": f"{row['stock_megabytes']:.0f}",
        "Peak MB, tuned": f"{row['tuned_megabytes']:.0f}",
    }
    if "fft_seconds" in row:
        cells |= {path: _duration(row.get(f"{path}_seconds")) for path in _GPU_PATHS}
    return cells


def interface_cells(row: Row) -> dict[str, str]:
    cells = {key.capitalize(): row[key] for key in ("feature", "interface", "input")}
    return cells | {"Time": _duration(row["seconds"])}


def markdown(rows: Iterable[Mapping[str, str]]) -> Iterator[str]:
    """A line for each row, after a heading taken from the first one's keys."""
    for index, cells in enumerate(rows):
        if index == 0:
            yield f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|"
        yield f"| {' | '.join(cells.values())} |"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
