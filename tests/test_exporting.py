"""ONNX Runtime gives the forecast that PyTorch gives."""

import json
import sys

import numpy as np
import pytest
import torch

import wast
from tests.models.tiny import unsettled
from wast import cli
from wast.exporting import export_onnx
from wast.forecasters import Card, Pipeline, Preprocessing, save_checkpoint
from wast.models import registry

onnxruntime = pytest.importorskip("onnxruntime")


def test_wast_exports_with_its_normalisation_at_any_size(tmp_path, monkeypatch):
    # Tracing takes seconds a block, so this has just one.
    options = {"width": 2, "levels": 1, "first_level": 1, "blocks": 1, "bottleneck": False}
    preprocessing = Preprocessing("dataset", [3.0, -1.0], [2.0, 0.5], "last", bgr=True)
    pipeline = unsettled(Pipeline(Card("wast", options, (3, 2, 16, 16), 2, preprocessing)))
    monkeypatch.chdir(tmp_path)
    save_checkpoint("model.safetensors", pipeline)
    monkeypatch.setattr(sys, "argv", ["export", "model.safetensors", "--out", "model.onnx"])
    with pytest.raises(SystemExit, match="0"):
        cli.main("export")

    session = onnxruntime.InferenceSession("model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["card"])["model"] == "wast"
    assert wast.__path__[0].encode() not in (tmp_path / "model.onnx").read_bytes()
    for size in [(16, 16), (9, 40), (33, 7)]:
        past = np.random.default_rng(0).normal(size=(3, 2, *size)).astype("float32")
        (found,) = session.run(None, {"past": past[None]})
        expected = wast.load("model.safetensors", "cpu").predict(past).frames
        np.testing.assert_allclose(found[0], expected, atol=1e-4)


class Branching(torch.nn.Module):
    """Its graph depends on the frame size, which a traced one cannot."""

    def __init__(self, in_shape, out_frames):
        super().__init__()

    def forward(self, past):
        return past + (1 if past.shape[-1] % 2 else 2)


class Noisy(Branching):
    def forward(self, past):
        return past + torch.rand_like(past)


def pipeline_of(kind, monkeypatch):
    monkeypatch.setitem(registry._builders, "mine", kind)
    return Pipeline(Card("mine", {}, (2, 1, 6, 8), 2))


def test_a_graph_that_is_wrong_at_other_sizes_is_fixed_to_its_own(tmp_path, monkeypatch):
    exported = export_onnx(pipeline_of(Branching, monkeypatch), tmp_path / "model.onnx")
    assert exported.inputs == {"past": ["batch", 2, 1, 6, 8]}


def test_a_file_that_disagrees_is_not_written(tmp_path, monkeypatch):
    with pytest.raises(wast.InputError, match="does not reproduce"):
        export_onnx(pipeline_of(Noisy, monkeypatch), tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "out", "words"),
    [("persistence", "a.onnx", "no network"), ("a.safetensors", "a.safetensors", "end in .onnx")],
)
def test_what_cannot_be_exported_is_explained(model, out, words):
    with pytest.raises(wast.InputError, match=words):
        export_onnx(model, out)
