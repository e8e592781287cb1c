"""What holds for every registered model. A new one needs only its line in `tiny.py`."""

import numpy as np
import pytest
import torch

import wast
from tests.models.tiny import TINY, unsettled
from wast.forecasters import Card, Pipeline, read_checkpoint, save_checkpoint
from wast.models import Progress, training_loss
from wast.ops.conv import stock_layers
from wast.training import Recipe, train

every_model = pytest.mark.parametrize("name", wast.list_models())

# Millions of parameters in the benchmark paper's Moving MNIST table.
PUBLISHED = {
    "convlstm": 15.0,
    "prednet": 12.5,
    "predrnn": 23.8,
    "predrnn++": 38.6,
    "mim": 38.0,
    "e3d-lstm": 51.0,
    "crevnet": 5.0,
    "phydnet": 3.1,
    "mau": 4.5,
    "predrnnv2": 23.9,
    "dmvfn": 3.5,
    "simvp": 58.0,
    "tau": 44.7,
    "gsta": 46.8,
    "vit": 46.1,
    "swin": 46.1,
    "uniformer": 44.8,
    "mlp-mixer": 38.2,
    "convmixer": 3.9,
    "poolformer": 37.1,
    "convnext": 37.3,
    "van": 44.5,
    "hornet": 45.7,
    "moganet": 46.8,
}
# Those two counts include weights that OpenSTL allocates and never uses.
UNUSED = {"convlstm": 3.41, "predrnn++": 3.28}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_default_size_is_the_published_one(name):
    with torch.device("meta"):
        millions = sum(p.numel() for p in wast.create_model(name).parameters()) / 1e6
    assert millions + UNUSED.get(name, 0) == pytest.approx(PUBLISHED[name], rel=0.03)


@every_model
@pytest.mark.parametrize(("shape", "out_frames"), [((3, 2, 13, 10), 4), ((5, 3, 7, 17), 1)])
def test_odd_sizes_and_lengths_train_with_gaps_in_the_truth(name, shape, out_frames):
    network = wast.create_model(name, shape, out_frames, **TINY[name])
    past, future = torch.rand(2, *shape), torch.rand(2, out_frames, *shape[1:])
    future[0, 0, 0, :3] = torch.nan
    with torch.autocast("cpu", torch.bfloat16, enabled=out_frames == 1):
        training_loss(network, past, future, Progress()).backward()
    gradients = [p.grad for p in network.parameters() if p.grad is not None]
    assert gradients and all(gradient.isfinite().all() for gradient in gradients)
    with torch.no_grad():
        assert network.eval()(past).shape == future.shape


@every_model
def test_a_saved_and_folded_model_is_the_same_function_at_another_size(name, tmp_path):
    pipeline = unsettled(Pipeline(Card(name, TINY[name], (4, 2, 16, 16), 3)))
    past = torch.rand(2, 4, 2, 11, 22)
    with stock_layers(), torch.no_grad():
        expected = pipeline.network(past)
    assert expected.shape == (2, 3, 2, 11, 22)
    torch.testing.assert_close(
        wast.for_inference(pipeline.network)(past), expected, atol=1e-4, rtol=0
    )

    save_checkpoint(tmp_path / "model.safetensors", pipeline)
    # Alone, so that a clip which depended on its batch would show.
    alone = wast.load(tmp_path, "cpu").forecast(past[1:])
    torch.testing.assert_close(alone, expected[1:], atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def city(root, tmp_path_factory):
    """A real video, very small."""
    frames = wast.read_clip(root / "app/samples/data/city.mp4", max_side=16).frames[:, :1]
    path = tmp_path_factory.mktemp("data") / "city.npy"
    np.save(path, frames)
    return path


@every_model
def test_training_lowers_the_loss_on_real_video(name, city, tmp_path):
    def run(folder, steps, learning_rate):
        tables = {
            "model": {"name": name, "options": TINY[name]},
            "data": {"name": str(city), "in_frames": 3, "out_frames": 1},
            "preprocessing": {"normalisation": "none", "base": "none"},
            "optimiser": {"learning_rate": learning_rate},
            "training": {"steps": steps, "batch_size": 2, "precision": "float32"},
            "validation": {"every": 1.0, "windows": 2, "test_windows": 1},
            "output": {"tensorboard": False, "previews": False},
        }
        train(Recipe.of(tables), tmp_path / folder, device="cpu", quiet=True)
        return read_checkpoint(tmp_path / folder / "model.safetensors")

    def loss(pipeline):
        windows = torch.from_numpy(np.load(city)[:16]).unflatten(0, (4, 4))
        torch.manual_seed(0)
        with torch.no_grad():
            return pipeline.train().training_loss(windows[:, :3], windows[:, 3:], Progress())

    # The same seed gives both runs the same first weights, and the first run leaves them there.
    assert loss(run("after", 10, 5e-3)) < 0.95 * loss(run("before", 1, 1e-12))
