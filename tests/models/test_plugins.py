"""A user's model, defined outside the package, under the commands."""

import json
import sys
from importlib.metadata import EntryPoint

import numpy as np
import pytest
import torch

import wast
from wast import cli
from wast.forecasters import Card, Pipeline, save_checkpoint
from wast.models import plugins, registry

SOURCE = """
import torch
import wast

@wast.register_model("blend")
class Blend(torch.nn.Module):
    def __init__(self, in_shape, out_frames, bias=True):
        super().__init__()
        self.mix = torch.nn.Linear(in_shape[0], out_frames, bias)

    def forward(self, past):
        return self.mix(past.movedim(1, -1)).movedim(-1, 1)
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The file, in a process that forgets it afterwards."""
    wast.list_models()
    monkeypatch.setattr(registry, "_builders", dict(registry._builders))
    monkeypatch.setattr(plugins, "_imported", set())
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("WAST_PLUGINS", "")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_blend.py").write_text(SOURCE)
    yield tmp_path / "my_blend.py"
    sys.modules.pop("my_blend", None)


def test_a_plugin_trains_and_is_evaluated(plugin, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", line.split())
        with pytest.raises(SystemExit) as ended:
            cli.main(line.split()[0])
        assert ended.value.code == 0
        return capsys.readouterr().out

    time, _, x = np.ogrid[:80, :8, :8]
    np.save("waves.npy", np.sin(x - 0.5 * time) + np.zeros((8, 1)))
    data = "--data waves.npy --plugin my_blend.py"
    model = "--model blend --in-frames 2 --out-frames 1"
    run(f"train {data} {model} --steps 30 --learning-rate 0.1 --out run")
    scores = json.loads(run(f"evaluate run {data} --json"))["scores"]
    assert scores["run"]["parameters"] == 3
    assert scores["run"]["mse"] < 0.5 * scores["persistence"]["mse"]


def test_an_installed_package_needs_no_option(plugin, monkeypatch):
    entry = EntryPoint("blend", "my_blend", "wast.models")
    monkeypatch.setattr(plugins, "entry_points", lambda group: [entry] * (group == entry.group))
    sys.path.append(str(plugin.parent))
    assert wast.create_model("blend", (3, 1, 4, 4), 2)(torch.rand(1, 3, 1, 4, 4)).shape[1] == 2


@pytest.mark.parametrize("name", ["blend", "my_blend", "my_blend.py"])
def test_a_checkpoint_cannot_name_code_to_run(plugin, name):
    sys.path.append(str(plugin.parent))
    pipeline = Pipeline(Card("convmixer", {"width": 2, "hidden": 2, "blocks": 2}, (2, 1, 4, 4), 2))
    pipeline.card.model = name
    save_checkpoint("model.safetensors", pipeline)
    with pytest.raises(wast.InputError, match="--plugin"):
        wast.load("model.safetensors")
    assert "blend" not in wast.list_models()


def test_a_missing_plugin_is_named(plugin, monkeypatch):
    monkeypatch.setenv("WAST_PLUGINS", "my_blnd.py")
    with pytest.raises(wast.InputError, match=r"no plug-in my_blnd\.py"):
        wast.create_model("blend")


def test_a_model_of_the_package_cannot_be_replaced(plugin):
    with pytest.raises(wast.InputError, match="another name"):
        wast.register_model("tau")(torch.nn.Identity)
