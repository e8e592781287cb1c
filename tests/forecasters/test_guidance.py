import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import grid_sample

from wast import load
from wast.forecasters.flow import splat
from wast.forecasters.guidance import Guidance, channels


@pytest.mark.parametrize("splatting", [False, True])
def test_an_answer_of_zeros_is_optical_flow(splatting):
    rows, columns = np.indices((40, 48))
    wave = np.stack([np.sin((columns - 1.5 * t) / 5) * np.cos(rows / 6) for t in range(4)])[:, None]
    guide = Guidance.measure(torch.tensor(wave[None]).float(), 2, splatting=splatting)
    forecast = guide.forecast(torch.zeros(1, 2, channels(splatting), 20, 24))[0]
    np.testing.assert_allclose(forecast, load("optical-flow").predict(wave, 2).frames, atol=0.05)


@given(st.integers(2, 6), st.integers(1, 6), st.integers(1, 19), st.integers(1, 19), st.booleans())
def test_guidance_serves_any_lengths_and_sizes(frames, steps, height, width, splatting):
    torch.manual_seed(0)
    past = torch.randn(1, frames, 2, height, width, requires_grad=True)
    guide = Guidance.measure(past, steps, splatting=splatting)
    half = (height + 1) // 2, (width + 1) // 2
    assert guide.features.shape == (2, frames, channels(splatting), *half)
    forecast = guide.forecast(guide.features[:, -1:].expand(-1, steps, -1, -1, -1))
    assert forecast.shape == (2, steps, 1, height, width)
    assert torch.autograd.grad(forecast.sum(), past)[0].isfinite().all()


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.7, 3, 100]))
def test_splatting_is_the_transpose_of_bilinear_sampling(height, width, reach):
    torch.manual_seed(0)
    frames, offsets = torch.randn(2, 3, height, width), reach * torch.randn(2, 2, 2, height, width)
    places = offsets + torch.tensor(np.indices((height, width))[::-1].copy())
    grid = (2 * places.movedim(2, -1) + 1) / torch.tensor([width, height]) - 1
    for step in range(2):
        image = torch.zeros_like(frames, requires_grad=True)
        grid_sample(image, grid[:, step], align_corners=False).backward(frames)
        torch.testing.assert_close(splat(frames, offsets)[:, step], image.grad, atol=1e-4, rtol=0)


def test_an_object_arrives_on_still_ground_and_leaves_its_trail():
    torch.manual_seed(0)
    past, paint = torch.randn(48, 96).repeat(4, 1, 1), torch.randn(12, 12)
    for time, frame in enumerate(past):
        frame[18:30, 18 + 4 * time : 30 + 4 * time] = paint
    flows = torch.zeros(1, 3, 2, 48, 96)
    flows[0, :, 0, 18:30, 30:42] = torch.tensor([-12.0, -8, -4]).view(3, 1, 1)
    guide = Guidance.measure(past[None, :, None], 4, flows)
    # Four frames on, the object covers columns 46 to 57; maps are at half resolution.
    arriving = guide.arrivals.velocity[0, 3, 0, 0, 12]
    assert arriving[23:29] == pytest.approx([-4] * 6, abs=0.05)
    assert arriving[15:21] == pytest.approx([0] * 6, abs=0.05)
    assert not guide.offsets[0, 3, 0, 24, 46:58].any()
