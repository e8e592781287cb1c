"""The checkpoint format: one safetensors file, with the card as JSON in its metadata."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from wast.errors import InputError
from wast.forecasters.card import Card, Preprocessing
from wast.forecasters.pipeline import Pipeline

# Version 1 has no `splatting` in its cards, and means the default.
FORMAT_VERSION = 2


def save_checkpoint(path: str | Path, pipeline: Pipeline, half: bool = False) -> None:
    """Write a checkpoint whole or not at all. `half` stores the weight matrices as float16."""
    tensors = {}
    for name, tensor in pipeline.network.state_dict().items():
        # Vectors stay exact: they are small, and a variance may lie outside float16's range.
        dtype = torch.float16 if half and tensor.is_floating_point() and tensor.ndim > 1 else None
        tensors[name] = tensor.to("cpu", dtype, copy=True).contiguous()
    metadata = {"format_version": str(FORMAT_VERSION), "card": json.dumps(asdict(pipeline.card))}
    partial = Path(f"{path}.partial")
    with partial.open("wb") as file:
        file.write(save(tensors, metadata))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_card(path: str | Path) -> Card:
    """Read a checkpoint's card without its weights."""
    with _opened(path) as (_, card):
        return card


def read_checkpoint(path: str | Path) -> Pipeline:
    """Rebuild the pipeline in a checkpoint, on the CPU and in evaluation mode."""
    with _opened(path) as (file, card):
        pipeline = Pipeline(card)
        try:
            pipeline.network.load_state_dict(
                {name: file.get_tensor(name) for name in list(file.keys())}
            )
        except RuntimeError as error:
            raise InputError(
                f"The weights in {Path(path).name} do not fit the model {card.model!r} that its "
                "card describes; use the version of that model which saved it."
            ) from error
    return pipeline.eval()


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[Any, Card]]:
    try:
        file = safe_open(path, "pt")
        metadata = file.metadata()
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{Path(path).name} was saved by a newer version of wast; upgrade it.")
        fields = json.loads(metadata["card"])
        fields["preprocessing"] = Preprocessing(**fields["preprocessing"])
        fields["in_shape"] = tuple(fields["in_shape"])
        card = Card(**fields)
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{Path(path).name} is not a whole wast checkpoint; use a .safetensors file from "
            "`wast train`, or convert OpenSTL weights with `wast import`."
        ) from error
    with file:
        yield file, card
