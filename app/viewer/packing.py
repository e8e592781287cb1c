"""Split a scene into JSON and one binary file of frames, which static/arrays.js reads."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .scene import Chart, Panel, PixelLine

_MISSING = 65535


class Packer:
    """Frames travel as 16-bit steps between each array's extremes, and each array only once."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self._packed: dict[int, dict[str, Any]] = {}

    def plain(self, value: Any) -> Any:
        """`value` as strict JSON. A dataclass becomes an object that names its `kind`."""
        if is_dataclass(value):
            parts = {f.name: self._field(value, f.name) for f in fields(value)}
            return {"kind": type(value).__name__, **parts}
        if isinstance(value, np.ndarray | np.generic):
            return self.plain(value.tolist())
        if isinstance(value, Mapping):
            return {key: self.plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [self.plain(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    def _field(self, owner: Any, name: str) -> Any:
        value = getattr(owner, name)
        if isinstance(owner, Chart) and name == "numbers":
            return None
        if isinstance(owner, Panel | PixelLine) and isinstance(value, np.ndarray):
            if id(value) not in self._packed:
                log = isinstance(owner, Panel) and owner.scale.log
                self._packed[id(value)] = self._frames(value, log)
            return self._packed[id(value)]
        return self.plain(value)

    def _frames(self, frames: np.ndarray, log: bool) -> dict[str, Any]:
        values = np.log10(np.maximum(frames, np.finfo(np.float32).tiny)) if log else frames
        present = np.isfinite(values)
        gaps = not present.all()
        known = values[present] if gaps else values
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
        step = max((high - low) / (_MISSING - 3), 1e-7 * abs(low), 1e-30)
        if low < 0 < high:
            low = step * math.floor(low / step)  # Zero then has a code, and reads as exactly zero.
        with np.errstate(invalid="ignore"):
            codes = ((values - np.float32(low)) / np.float32(step) + 0.5).astype("<u2")
        if gaps:
            codes[~present] = _MISSING
        offset = len(self.buffer)
        self.buffer += codes.tobytes()
        where = {"offset": offset, "shape": list(frames.shape)}
        return where | {"low": low, "step": step, "log": log, "gaps": gaps}
