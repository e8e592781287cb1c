"""The size of a network, and the arithmetic in one forecast."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from wast.ops.conv import stock_layers


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


class _Counter(TorchDispatchMode):
    """Applies PyTorch's formulas. Its own counter also hooks every module of every thread, and
    fails on a view of a parameter taken without gradients."""

    total = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and importing the compiler takes a second.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        from torch.utils.flop_counter import flop_registry

        result = func(*args, **kwargs or {})
        operation = func.overloadpacket
        if operation in flop_registry:
            self.total += flop_registry[operation](*args, **kwargs or {}, out_val=result) // 2
        elif operation is torch.ops.aten._scaled_dot_product_flash_attention_for_cpu:
            query, key, value = (tensor.shape for tensor in args[:3])
            self.total += query[:-1].numel() * key[-2] * (query[-1] + value[-1])
        return result


def count_multiply_adds(function: Callable[..., Any], *inputs: Any) -> int:
    """The multiply-adds in the convolutions and matrix products of `function(*inputs)`.

    Forecasting papers call this figure FLOPs. Norms, activations and resampling are not counted.
    On the `meta` device, counting does no arithmetic.
    """
    counter = _Counter()
    # In inference mode layers reach the counter whole, not as the operations that it knows.
    with torch.inference_mode(False), torch.no_grad(), stock_layers(), counter:
        function(*inputs)
    return counter.total
