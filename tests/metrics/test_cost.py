"""Counts of parameters and multiply-adds against hand arithmetic."""

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from wast.metrics import count_multiply_adds, count_parameters
from wast.ops.conv import Conv2d


def test_convolutions_and_linear_layers_count_the_same_in_inference_mode():
    network = nn.Sequential(
        Conv2d(3, 4, 3, padding=1), Conv2d(4, 4, (5, 9), padding="same", groups=4), nn.Linear(10, 2)
    )
    frames = torch.zeros(1, 3, 6, 10)
    expected = 60 * 4 * 3 * 9 + 60 * 4 * 45 + 4 * 6 * 10 * 2
    assert count_multiply_adds(network, frames) == expected
    with torch.inference_mode():
        assert count_multiply_adds(network, frames) == expected
    assert count_parameters(network) == (108 + 4) + (180 + 4) + (20 + 2)


def test_attention_counts_both_of_its_products():
    query, key = torch.zeros(1, 2, 5, 8), torch.zeros(1, 2, 7, 8)
    assert count_multiply_adds(scaled_dot_product_attention, query, key, key) == 2 * 2 * 5 * 7 * 8
