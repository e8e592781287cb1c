"""Write a checkpoint as an ONNX file, checked against PyTorch before it is kept."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from wast.errors import InputError
from wast.forecasters import CLASSICAL, Pipeline, find_checkpoint, read_checkpoint
from wast.forecasters.guidance import FLOWS
from wast.ops.inference import for_inference

_TOLERANCE = 1e-4
# Tracing takes a length of one, or two equal lengths, to be so always; no level halves these so.
_TRACED_SIZE = (131, 203)
_CHECKED = ((32, 64), (21, 38))


@dataclass(frozen=True)
class Exported:
    """What an ONNX file takes, and how closely it follows PyTorch."""

    inputs: dict[str, list[int | str]]
    """The shape of each input; a name stands for any length."""
    error: float
    """The largest difference found, as a share of the forecast's largest value."""

    def describe(self) -> str:
        shapes = (f"{name} [{', '.join(map(str, shape))}]" for name, shape in self.inputs.items())
        return f"it takes {' and '.join(shapes)}, and ONNX Runtime agrees to {self.error:.0e}."


def export_onnx(model: str | Path | Pipeline, out: str | Path) -> Exported:
    """Write one pass of a checkpoint, with its normalisation, from `past` to `forecast`.

    The file takes any batch, and any frame size unless the model's graph depends on it.
    """
    out = Path(out).expanduser()
    if out.suffix != ".onnx":
        raise InputError(f"The file to write must end in .onnx, as in {out.stem}.onnx.")
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise InputError("Export needs more packages: pip install onnx onnxruntime onnxscript.")
    if isinstance(model, str) and model in CLASSICAL:
        raise InputError(f"{model} has no network to export; name a trained model.")
    pipeline = model if isinstance(model, Pipeline) else read_checkpoint(find_checkpoint(model))
    pipeline = cast(Pipeline, for_inference(pipeline).cpu())
    # The exporter and the runtime raise many kinds of error at what they cannot do.
    try:
        data, exported = _convert(pipeline, any_size=True)
    except Exception:
        try:
            data, exported = _convert(pipeline, any_size=False)
        except Exception as error:
            raise InputError(
                f"{pipeline.card.model} has operations that ONNX does not reproduce; run it with"
                " wast.load, or export another model."
            ) from error
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(data)
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}); choose another.") from error
    return exported


def _convert(pipeline: Pipeline, any_size: bool) -> tuple[bytes, Exported]:
    import onnxruntime

    trained = pipeline.card.in_shape[2:]
    example = _inputs(pipeline, 2, _TRACED_SIZE if any_size else trained)
    free = {0: "batch"} | ({3: "height", 4: "width"} if any_size else {})
    with _quietly():
        program = torch.onnx.export(
            pipeline,
            tuple(example.values()),
            input_names=list(example),
            output_names=["forecast"],
            dynamic_shapes=[free] * len(example),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["card"] = json.dumps(asdict(pipeline.card))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the exporting machine.
    program.model.graph.metadata_props.clear()
    data = program.model_proto.SerializeToString()

    # ONNX forgets what tracing assumed about sizes, so only running the file can check it.
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    errors = []
    for batch, size in [(1, trained), *((3, size if any_size else trained) for size in _CHECKED)]:
        inputs = _inputs(pipeline, batch, size)
        expected = pipeline(**inputs)
        (found,) = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        scale = max(expected.abs().max().item(), pipeline.std.max().item())
        torch.testing.assert_close(torch.tensor(found), expected, rtol=0, atol=_TOLERANCE * scale)
        errors.append((torch.tensor(found) - expected).abs().max().item() / scale)
    return data, Exported({port.name: port.shape for port in session.get_inputs()}, max(errors))


def _inputs(pipeline: Pipeline, batch: int, size: tuple[int, int]) -> dict[str, Tensor]:
    """Random frames in the data's units, and flows where the model takes them."""
    card, random = pipeline.card, torch.Generator().manual_seed(0)
    noise = torch.rand(batch, *card.in_shape[:2], *size, generator=random)
    inputs = {"past": pipeline.mean + pipeline.std * noise}
    if card.preprocessing.base == "flow":
        count = min(FLOWS, card.in_frames - 1)
        inputs["flows"] = torch.randn(batch, count, 2, *size, generator=random)
    return inputs


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the exporter's remarks on its own workings, and its dump of a graph that fails."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
