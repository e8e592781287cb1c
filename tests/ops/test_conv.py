import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from wast import for_inference
from wast.ops.conv import Conv2d, VideoConv, using_path


def values_and_gradients(forward, layer, x):
    x = x.clone().requires_grad_()
    y = forward(x)
    pull = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y)
    return y, *torch.autograd.grad(y, [x, *layer.parameters()], pull)


def assert_all_close(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.float() - theirs).abs().max() <= tolerance * theirs.abs().max()


@pytest.mark.parametrize("path", ["tuned", "banded", "fft"])
@given(
    kernel=st.sampled_from([(3, 3), (7, 7), (5, 51), (51, 5), (1, 9), (3, 15), (11, 3)]),
    size=st.tuples(st.integers(1, 3), st.integers(1, 24), st.integers(1, 24)),
    dilation=st.sampled_from([1, 1, 2, 3]),
    bias=st.booleans(),
)
def test_depthwise_equals_pytorch(path, kernel, size, dilation, bias):
    torch.manual_seed(0)
    layer = Conv2d(6, 6, kernel, padding="same", dilation=dilation, groups=6, bias=bias)
    x = torch.randn(size[0], 6, *size[1:])
    expected = values_and_gradients(lambda x: nn.Conv2d.forward(layer, x), layer, x)
    with using_path(path):
        assert_all_close(values_and_gradients(layer, layer, x), expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel_size": 1},
        {"kernel_size": 1, "groups": 4},
        {"kernel_size": 5, "groups": 32, "padding": 2},
        {"kernel_size": 5, "groups": 32, "padding": 1},
        {"kernel_size": 5, "groups": 32, "padding": 2, "stride": 2},
        {"kernel_size": 5, "groups": 32, "padding": 2, "padding_mode": "reflect"},
    ],
)
def test_any_settings_equal_pytorch_on_a_batch_too_large_for_one_group(settings):
    torch.manual_seed(0)
    layer, x = Conv2d(32, 32, **settings), torch.randn(5, 32, 70, 81)
    expected = values_and_gradients(lambda x: nn.Conv2d.forward(layer, x), layer, x)
    assert_all_close(values_and_gradients(layer, layer, x), expected)


@pytest.mark.parametrize("channels", [8, 24])  # With 8, oneDNN's own bfloat16 kernel hangs.
def test_depthwise_follows_autocast(channels):
    torch.manual_seed(0)
    layer, x = (
        Conv2d(channels, channels, (5, 21), padding="same", groups=channels),
        torch.randn(2, channels, 9, 64),
    )
    expected = values_and_gradients(lambda x: nn.Conv2d.forward(layer, x), layer, x)
    actual = values_and_gradients(torch.autocast("cpu")(layer.forward), layer, x)
    assert [t.dtype for t in actual] == [torch.bfloat16] + [torch.float32] * 3
    assert_all_close(actual, expected, 0.03)


@pytest.mark.parametrize("frames", [1, 2, 5, 8])
@pytest.mark.parametrize("side", [1, 3])
def test_video_convolution_equals_conv3d(frames, side):
    torch.manual_seed(0)
    layer, x = VideoConv(3, 4, side), torch.randn(2, 3, 5, 7, frames)

    def plain(x):
        return nn.Conv3d.forward(layer, x.movedim(4, 2)).movedim(2, 4)

    assert_all_close(values_and_gradients(layer, layer, x), values_and_gradients(plain, layer, x))


def test_folding_removes_the_norm_and_leaves_the_original_alone():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(2, 3, 3, bias=False), nn.BatchNorm2d(3), nn.ReLU())
    x = torch.randn(4, 2, 6, 6)
    network(5 * x + 2)
    folded = for_inference(network)
    assert isinstance(folded[1], nn.Identity)
    assert network.training and isinstance(network[1], nn.BatchNorm2d)
    torch.testing.assert_close(folded(x), network.eval()(x))


@pytest.mark.parametrize("groups", [1, 8, 24])
def test_a_folded_convolution_serves_both_precisions(groups):
    torch.manual_seed(0)
    channels = max(groups, 8)
    layer = Conv2d(channels, channels, (5, 21), padding="same", groups=groups)
    folded, x = for_inference(layer), torch.randn(2, channels, 9, 64)
    with torch.autocast("cpu"):
        mixed = folded(x)
    assert mixed.dtype == torch.bfloat16
    assert_all_close([mixed], [nn.Conv2d.forward(layer, x)], 0.03)
    assert_all_close([folded(x)], [nn.Conv2d.forward(layer, x)])
