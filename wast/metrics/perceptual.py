"""LPIPS (Zhang et al. 2018), through the optional TorchMetrics."""

from functools import cache

import torch
from torch import Tensor, nn

from wast.errors import InputError

_SMALLEST_SIDE = 31  # Below this, AlexNet's second pooling has nothing left to pool.


@cache
def _network(device: torch.device) -> nn.Module:
    try:
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

        metric = LearnedPerceptualImagePatchSimilarity("alex", normalize=True)
    except ImportError as error:
        raise InputError(
            "LPIPS needs two more packages: pip install torchmetrics torchvision."
        ) from error
    except OSError as error:
        raise InputError(
            "LPIPS could not download AlexNet's weights; run once with a connection, or copy "
            f"them into {torch.hub.get_dir()}/checkpoints."
        ) from error
    return metric.net.to(device).eval()


def lpips(forecast: Tensor, truth: Tensor) -> Tensor:
    """One distance for each of the grey or RGB `[frame, channel, height, width]` frames in 0..1."""
    channels, height, width = truth.shape[1:]
    if channels not in (1, 3) or min(height, width) < _SMALLEST_SIDE:
        raise InputError(
            f"LPIPS needs grey or RGB frames of at least {_SMALLEST_SIDE} pixels a side, but "
            f"these are {channels}×{height}×{width}; leave it out."
        )
    pair = [frames.expand(-1, 3, -1, -1) for frames in (forecast, truth)]
    return _network(truth.device)(*pair, normalize=True).flatten()
