"""Time each feature through each interface: the library, the commands, HTTP and the page."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from wast.bench.interfaces.commands import time_commands
from wast.bench.interfaces.explorer import time_explorer
from wast.bench.interfaces.inputs import write_inputs
from wast.bench.interfaces.library import time_library
from wast.bench.interfaces.timing import Row


def measure(quick: bool = False) -> Iterator[Row]:
    """Yield rows with the keys `feature`, `interface`, `input` and `seconds` (wall time).

    The inputs are generated, and the model is `wast-general`. `quick` leaves out the large inputs
    and times everything once; otherwise a figure is the median of up to five runs.
    """
    repeats = 1 if quick else 5
    with TemporaryDirectory(prefix="wast-bench-", ignore_cleanup_errors=True) as folder:
        inputs = write_inputs(Path(folder), large=not quick)
        for part in time_library, time_commands, time_explorer:
            yield from part(inputs, repeats)
