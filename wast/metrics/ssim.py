"""Structural similarity (Wang et al. 2004) with scikit-image's default window and constants."""

import torch
from torch import Tensor

WINDOW = 7


def _window_sums(planes: Tensor) -> Tensor:
    """Sum every whole 7×7 window. Runs of 4 + 2 + 1 take 8 additions a pixel, not 48."""
    for dim in (-2, -1):
        size = planes.shape[dim]
        pairs = planes.narrow(dim, 0, size - 1) + planes.narrow(dim, 1, size - 1)
        kept = size - WINDOW + 1
        sums = pairs.narrow(dim, 0, kept) + pairs.narrow(dim, 2, kept)
        planes = sums.add_(pairs.narrow(dim, 4, kept)).add_(planes.narrow(dim, 6, kept))
    return planes


def ssim_totals(forecast: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of SSIM over the windows of each `[..., height, width]` plane, and their number.

    Both inputs are divided by the data range. Windows where the truth has a gap are left out.
    """
    # Variances as E[x²] − E[x]² drown in rounding far from zero, as with kelvins, so centre first.
    centre = truth.nanmean((-2, -1), keepdim=True).nan_to_num()
    missing = truth.isnan()
    gaps = bool(missing.any())
    x, y = forecast - centre, truth - centre
    if gaps:
        x, y = x.masked_fill(missing, 0), y.masked_fill(missing, 0)
    area = WINDOW**2
    mean_x, mean_y = _window_sums(x) / area, _window_sums(y) / area
    variances = (_window_sums(x * x + y * y) - area * (mean_x**2 + mean_y**2)) / (area - 1)
    covariance = (_window_sums(x * y) - area * mean_x * mean_y) / (area - 1)
    mean_x, mean_y = mean_x + centre, mean_y + centre
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    similarity = luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)
    if not gaps:
        total = similarity.sum((-2, -1))
        return total, torch.full_like(total, similarity.shape[-2:].numel())
    whole = _window_sums(missing.to(torch.uint8)) == 0
    return similarity.where(whole, 0).sum((-2, -1)), whole.sum((-2, -1))
