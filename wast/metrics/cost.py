"""The size of a network, and the arithmetic in one forecast."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from wast.ops.conv import stock_layers


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def _attention_flops(
    query: Sequence[int], key: Sequence[int], value: Sequence[int], *_: Any, **__: Any
) -> int:
    return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def count_multiply_adds(function: Callable[..., Any], *inputs: Any) -> int:
    """The multiply-adds in the convolutions and matrix products of `function(*inputs)`.

    Forecasting papers call this figure FLOPs. Norms, activations and resampling are not counted.
    """
    from torch.utils.flop_counter import FlopCounterMode

    # PyTorch's counter knows the attention kernels of GPUs only.
    extra = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops}
    counter = FlopCounterMode(display=False, custom_mapping=extra)
    with torch.no_grad(), stock_layers(), counter:
        function(*inputs)
    return counter.get_total_flops() // 2
