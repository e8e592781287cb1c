"""`wast bench`: measure the speed of networks and of every interface."""

import json
from typing import Annotated

from typer import Option

from wast.cli.options import Device
from wast.errors import unknown

_PARTS = ("networks", "interfaces")


def main(
    part: Annotated[str | None, Option(help="Only networks, or only interfaces.")] = None,
    shape: Annotated[
        list[str] | None,
        Option(help="Only taxibj, weather, kitti, human, odd or tenfold; may be repeated."),
    ] = None,
    model: Annotated[str, Option(help="The network to time.")] = "wast-released",
    quick: Annotated[bool, Option(help="The first shape and the small inputs alone.")] = False,
    threads: Annotated[int, Option(min=1, help="CPU threads for the networks.")] = 1,
    as_json: Annotated[bool, Option("--json", help="Print a JSON line a row.")] = False,
    device: Device = None,
) -> None:
    """Time the tuned path beside stock layers, and each feature through each interface.

    All of it takes most of an hour on a CPU, nearly all spent in the stock layers.
    """
    from wast.bench import interfaces, networks, tables
    from wast.forecasters import best_device

    if part not in (None, *_PARTS):
        raise unknown("part", str(part), _PARTS)
    shapes = shape or list(networks.SHAPES)[: 1 if quick else None]
    for name in set(shapes) - networks.SHAPES.keys():
        raise unknown("shape", name, networks.SHAPES)

    cases = networks.cases(model, shapes, best_device(device), threads)
    parts = {
        "networks": (map(networks.measure, cases), tables.network_cells),
        "interfaces": (interfaces.measure(quick), tables.interface_cells),
    }
    for name in [part] if part else _PARTS:
        rows, cells = parts[name]
        for line in map(json.dumps, rows) if as_json else tables.markdown(map(cells, rows)):
            print(line, flush=True)
