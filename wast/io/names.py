"""What file names say: which files belong together, in what order, and when they are from."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

import numpy as np
from natsort import natsorted, ns

Names = list[PurePosixPath]

_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"(?:(?:[-_T. ]| at )?(\d\d)(?:[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d))?)?)?(?!\d)"
)
_DECIMAL = re.compile(r"(?<![\d.])(\d+\.)(\d+)(?![\d.])")
_COPY = re.compile(r"( ?\(\d+\)| copy( \d+)?| - copy)$", re.IGNORECASE)


def stamp_in(name: str) -> np.ndarray | None:
    """The date and time in a file's name, if they are written year first."""
    if found := _STAMP.search(name):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
        with suppress(ValueError):
            return np.array([datetime(year, month, day, hour, minute, second)], "datetime64[s]")
    return None


def series(paths: Names, whole_clips: bool) -> dict[str, Names]:
    """Group files by folder and sort them, with a label for each group.

    Unless each file is known to be a whole clip, strays are dropped and series told apart.
    """
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    groups = {}
    for folder in natsorted(folders, key=lambda one: one.parts, alg=ns.IGNORECASE):
        inside = _sorted(folders[folder])
        parts = {"": inside} if whole_clips else _side_by_side(_without_strays(inside))
        for pattern, names in parts.items():
            groups["/".join(filter(None, [*folder.parts, pattern]))] = names
    return groups


def _sorted(paths: Names) -> Names:
    """2 before 10, and 0.25 before 0.5, unless a 1.10 shows that the dot is not decimal."""
    fractions = [found[2] for path in paths for found in _DECIMAL.finditer(path.stem)]
    counted = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    width = 0 if counted else max(map(len, fractions), default=0)

    def key(path: PurePosixPath) -> tuple[str, str]:
        return _DECIMAL.sub(lambda one: one[1] + one[2].ljust(width, "0"), path.stem), path.suffix

    return natsorted(paths, key=key, alg=ns.IGNORECASE)


def _without_strays(paths: Names) -> Names:
    """Leave out the odd `frame5 copy.png`, and a `legend.png` among numbered files."""
    copies = [path for path in paths if _COPY.search(path.stem)]
    if 2 * len(copies) >= len(paths):  # Windows numbers a batch "shot", "shot (2)" and so on.
        return paths
    stems = {path.stem for path in paths}
    doubles = {path for path in copies if _COPY.sub("", path.stem) in stems}
    paths = [path for path in paths if path not in doubles]
    numbered = [path for path in paths if re.search(r"\d", path.stem)]
    return numbered if len(numbered) >= 0.75 * len(paths) else paths


def _side_by_side(paths: Names) -> dict[str, Names]:
    """Split series that count through the same numbers, such as `1.png` and `1_mask.png`."""
    patterns = defaultdict(list)
    for path in paths:
        patterns[re.sub(r"\d+", "*", path.name.lower())].append(path)
    numbers = {tuple(re.findall(r"\d+", path.stem)) for path in paths}
    if (
        len(patterns) > 1
        and min(map(len, patterns.values())) > 1
        and len(numbers) < 0.75 * len(paths)
    ):
        return patterns
    return {"": paths}
