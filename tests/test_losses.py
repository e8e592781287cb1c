import numpy as np
import pytest
import pywt
import torch

from wast import HFFL
from wast.losses import mse


def equation_10(error, levels, alpha, tau):
    """The paper's loss for one frame, with NumPy and PyWavelets."""
    approximation, *details = pywt.wavedec2(error, "haar", "periodization", levels)
    total = 0
    for band in [approximation, *(band for level in details for band in level)]:
        distance = np.abs(np.fft.fft2(band, norm="ortho"))
        weight = np.abs(np.log(distance)) ** alpha
        if band is approximation:
            rows, columns = (np.fft.fftfreq(side) * side for side in band.shape)
            weight[np.hypot(rows[:, None], columns) <= tau * max(band.shape)] = 0
        total += (weight * distance**2).mean()
    return total


@pytest.mark.parametrize(("levels", "alpha", "tau"), [(1, 1, 0.1), (2, 0.5, 0.23)])
def test_hffl_equals_the_papers_equation(levels, alpha, tau):
    forecast, truth = torch.randn(2, 22, 36, generator=torch.Generator().manual_seed(0))
    expected = 0.3 * equation_10((forecast - truth).numpy(), levels, alpha, tau)
    loss = HFFL(0.3, levels=levels, alpha=alpha, tau=tau)(forecast, truth)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_a_checkerboard_error_costs_nothing_only_as_released():
    board = torch.from_numpy((-1.0) ** np.indices((16, 16)).sum(0)).float()
    assert HFFL(variant="released")(board, 0 * board) == 0
    # All its energy is one coefficient of size 16 among the 64 of the diagonal band.
    assert HFFL()(board, 0 * board).item() == pytest.approx(np.log(16) * 16**2 / 64, rel=1e-4)


@pytest.mark.parametrize("variant", ["paper", "released"])
def test_a_perfect_forecast_has_no_loss_and_no_gradient(variant):
    forecast = torch.ones(2, 8, 8, requires_grad=True)
    loss = HFFL(variant=variant)(forecast, forecast.detach())
    assert loss == 0
    assert (torch.autograd.grad(loss, forecast)[0] == 0).all()


def test_missing_truth_counts_for_nothing():
    forecast = torch.tensor([1.0, 5.0, 3.0], requires_grad=True)
    loss = mse(forecast, torch.tensor([0.0, torch.nan, 1.0]))
    assert loss == 2.5
    assert torch.autograd.grad(loss, forecast)[0].tolist() == [1, 0, 2]
