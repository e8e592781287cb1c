import copy

import numpy as np
import pytest
import torch

from wast import create_model, list_checkpoints, load
from wast.forecasters import Card, Pipeline, Preprocessing
from wast.models import Progress
from wast.ops.conv import stock_layers, using_path

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def exact_float32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def gradients(network, past):
    loss = network.training_loss(past, past.flip(1), Progress())
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, network.parameters())]).cpu()


@pytest.mark.parametrize("path", ["tuned", "banded", "fft"])
@pytest.mark.parametrize("name", ["wast", "wast-released"])
def test_gradients_equal_the_cpus_stock_layers(name, path):
    torch.manual_seed(0)
    network, past = create_model(name, (4, 2, 31, 32), drop_path=0), torch.randn(4, 4, 2, 31, 32)
    on_gpu = copy.deepcopy(network).cuda()
    with stock_layers():
        expected = gradients(network, past)
    with using_path(path):
        assert (gradients(on_gpu, past.cuda()) - expected).norm() < 1e-3 * expected.norm()


def test_a_mixed_precision_step_never_waits_for_the_host():
    pipeline = Pipeline(Card("wast", {}, (4, 2, 32, 32), 4, Preprocessing(base="last"))).cuda()
    past = torch.randn(4, 4, 2, 32, 32, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = pipeline.training_loss(past, past, Progress())
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("name", list_checkpoints())
def test_a_checkpoint_forecasts_as_on_the_cpu(name):
    model = load(name, "cpu")
    past = np.random.default_rng(0).random(model.card.in_shape)
    expected = model.predict(past).frames
    error = load(name, "cuda").predict(past).frames - expected
    assert np.abs(error).max() < 1e-2 * np.abs(expected).max()
