"""Where the SimVP family goes beyond the originals, which the import tests compare it with."""

import pytest
import torch

import wast
from tests.models.tiny import TINY, unsettled
from wast.models.simvp import shell
from wast.models.simvp.metaformers import change_divergence
from wast.models.simvp.tokens import WindowAttention


def attend_by_hand(layer, features):
    """Full attention, allowed only within the cells of a grid that starts `shift` pixels in."""
    window, (height, width) = layer.window, features.shape[2:]
    y, x = (
        axis.flatten()
        for axis in torch.meshgrid(*map(torch.arange, (height, width)), indexing="ij")
    )
    row, column = (y - layer.shift) // window, (x - layer.shift) // window
    together = (row[:, None] == row) & (column[:, None] == column)
    offset = (y[:, None] - y + window - 1) * (2 * window - 1) + x[:, None] - x + window - 1
    bias = layer.bias[offset * together].permute(2, 0, 1).masked_fill(~together, -torch.inf)
    query, key, value = layer.enter(features)[0].reshape(3, layer.heads, -1, height * width)
    weights = (query.mT @ key / len(query[0]) ** 0.5 + bias).softmax(-1)
    return layer.leave((value @ weights.mT).reshape(features.shape))


@pytest.mark.parametrize("size", [(8, 12), (7, 10), (1, 3)])
@pytest.mark.parametrize("shift", [0, 2])
def test_swin_attends_neither_across_the_frames_edges_nor_to_padding(size, shift):
    torch.manual_seed(0)
    layer = WindowAttention(16, 4, shift, wrap=False)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    features = torch.randn(1, 16, *size)
    torch.testing.assert_close(layer(features), attend_by_hand(layer, features))


def test_clips_that_are_coded_in_groups_get_the_same_forecast(monkeypatch):
    network = unsettled(wast.create_model("tau", (3, 2, 9, 12), 5, **TINY["tau"]))
    past = torch.rand(3, 3, 2, 9, 12)
    whole = network(past)
    monkeypatch.setattr(shell, "_GROUP_VALUES", 2 * 3 * 4 * 9 * 12)
    assert len(network._groups(past)) == 2
    torch.testing.assert_close(network(past), whole)


def test_tau_regulariser_ignores_missing_pixels():
    forecast, truth = torch.rand(2, 2, 4, 1, 3, 8, generator=torch.Generator().manual_seed(0))
    present = change_divergence(forecast[..., :6], truth[..., :6])
    truth[..., 6:] = torch.nan
    torch.testing.assert_close(change_divergence(forecast, truth), present * 6 / 8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"width": 5}, "even width"),
        ({"encoder_kernel": 4}, "odd"),
        ({"drop_path": 1.0}, "drop_path"),
        ({"widht": 8}, "did you mean 'width'"),
    ],
)
def test_bad_options_are_explained(options, words):
    with pytest.raises(wast.InputError, match=words):
        wast.create_model("tau", **options)
