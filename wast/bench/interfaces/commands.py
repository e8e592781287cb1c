"""Time the commands, each from the start of its process to its end."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import wast
from wast.bench.interfaces.inputs import WORKING_SIDE, Input
from wast.bench.interfaces.timing import MODEL, Row, timed


def command_line(*arguments: object) -> list[str]:
    """The `wast` command of this very package, whether it is installed or a checkout."""
    home = str(Path(wast.__file__).parents[1])
    start = f"import sys; sys.path.insert(0, {home!r}); from wast.cli import main; main()"
    return [sys.executable, "-c", start, *map(str, arguments)]


def time_commands(inputs: Sequence[Input], repeats: int) -> Iterator[Row]:
    yield timed("--help", "command", "", partial(_run, "--help"), repeats)
    for each in inputs:
        path, out = each.path, each.path.with_stem("forecast")
        commands: dict[str, list[object]] = {
            "predict": ["predict", path, "--model", MODEL, "--out", out],
            "evaluate 4 windows": ["evaluate", MODEL, "--data", path, "--windows", 4],
        }
        for feature, arguments in commands.items():
            work = partial(_run, *arguments, "--max-side", WORKING_SIDE)
            yield timed(feature, "command", each.name, work, repeats)


def _run(*arguments: object) -> None:
    result = subprocess.run(command_line(*arguments), capture_output=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"wast {arguments[0]} failed:\n{result.stderr}")
