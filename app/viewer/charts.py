"""Plotly figures as plain dictionaries; the browser adds the theme."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .scene import Chart

INK = "var(--ink)"
"""The colour of text, whether the page is light or dark."""
PALETTE = ("#6d66f2", "#e8912d", "#17a398", "#d6568f", "#4aa3e0", "#8c9a2b", "#a8765a", "#8b93a3")
"""One for each model, readable on light and dark."""

_PERCENT_DECADES = [-3, 2.05]

Series = Mapping[str, Any]


def layout(x_title: str, y_title: str, *, counted: bool = False, log: bool = False) -> dict:
    """`counted` keeps the x axis's ticks on whole numbers; `log` is for percentages."""
    ticks = {"tick0": 0, "dtick": 1} if counted else {}
    scale = (
        {"type": "log", "tickformat": "~g", "dtick": 1, "range": _PERCENT_DECADES} if log else {}
    )
    return {
        "xaxis": {"title": {"text": x_title}, **ticks},
        "yaxis": {"title": {"text": y_title}, "hoverformat": ".4~g", **scale},
        "hovermode": "x unified",
        "showlegend": True,
    }


def line_style(name: str, colour: str) -> dict[str, Any]:
    return {"name": name, "mode": "lines+markers", "line": {"color": colour}, "marker": {"size": 5}}


def by_lead(title: str, series: Series, colours: Mapping[str, str], y_title: str) -> Chart:
    """One line for each model over the frames of the forecast."""
    steps = len(next(iter(series.values())))
    traces = [
        {**line_style(name, colours[name]), "x0": 1, "y": values} for name, values in series.items()
    ]
    frame = layout("frames ahead", y_title, counted=steps <= 12)
    frame["yaxis"]["rangemode"] = "tozero"
    return Chart(title, traces, frame, dict(series))


def by_band(
    title: str,
    series: Mapping[str, Mapping[str, float]],
    colours: Mapping[str, str],
    y_title: str,
    *,
    log: bool = False,
) -> Chart:
    """Bars for bands named like `level1.HLL`, side by side for each of `series`."""
    one_level = all(band.startswith("level1.") for values in series.values() for band in values)
    prefix = "level1." if one_level else "level"
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [band.removeprefix(prefix).replace(".", " ") for band in values],
            "y": list(values.values()),
            "marker": {"color": colours[name]},
        }
        for name, values in series.items()
    ]
    frame = layout("band" if one_level else "level and band", y_title, log=log)
    frame["showlegend"] = len(series) > 1
    return Chart(title, traces, frame, dict(series))


def heatmap(title: str, values: np.ndarray, rows: Sequence[str], x_title: str) -> Chart:
    """`values` is `[row, column]`, and the columns are numbered."""
    trace = {
        "type": "heatmap",
        "z": values,
        "y": list(rows),
        "colorscale": "Viridis",
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hovertemplate": f"{x_title} %{{x}}, %{{y}}: %{{z:.3f}}",
        "name": "",
    }
    frame = {
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"type": "category", "autorange": "reversed", "showgrid": False},
    }
    return Chart(title, [trace], frame, {"values": values, "rows": list(rows)})
