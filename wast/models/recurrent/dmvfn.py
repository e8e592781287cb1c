"""The Dynamic Multi-scale Voxel Flow Network (Hu et al., 2023, arXiv:2303.09875).

The next frame is a blend of the last two, each warped. A voxel flow has five channels: a
displacement across and down for each of the two frames, in pixels, and the logit of the blend.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.errors import InputError
from wast.losses import masked_error
from wast.models.recurrent.parts import check_lists, check_sizes, conv, doubling
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.registry import Shape, register_model
from wast.ops.conv import laid_out


def activated(channels: int, width: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(channels, width, 3, stride), nn.PReLU(width))


def warp(pair: Tensor, flow: Tensor) -> Tensor:
    """Sample two frames, side by side in the channels, at each pixel plus its displacement."""
    height, width = pair.shape[-2:]
    moves = flow[:, :4].unflatten(1, (2, 2)).flatten(0, 1)
    across = (moves[:, 0] + torch.arange(width, device=flow.device)) * (2 / (width - 1))
    down = (moves[:, 1] + torch.arange(height, device=flow.device)[:, None]) * (2 / (height - 1))
    frames = pair.unflatten(1, (2, -1)).flatten(0, 1)
    grid = torch.stack([across, down], dim=-1) - 1
    return F.grid_sample(frames, grid, padding_mode="border", align_corners=True).reshape_as(pair)


def laplacian_norm(error: Tensor) -> Tensor:
    """The mean magnitude of `[..., height, width]` at each level of its Laplacian pyramid, summed.

    The coarse remainder counts too: without it, a wrong overall brightness would cost nothing.
    """

    def resamplers(size: int) -> tuple[Tensor, Tensor]:
        places = torch.arange(size, device=error.device)
        binomial = error.new_tensor([6, 4, 1, 0])[(places[::2, None] - places).abs().clamp(max=3)]
        return F.normalize(binomial, p=1), F.normalize(binomial.T, p=1)

    total = error.new_zeros(error.shape[:-2])
    with torch.autocast(error.device.type, enabled=False):
        for _ in range(5 if error.shape[-1] > 32 else 3):
            (rows_down, rows_up), (columns_down, columns_up) = map(resamplers, error.shape[-2:])
            coarse = rows_down @ (error @ columns_down.T)
            total = total + (error - rows_up @ coarse @ columns_up.T).abs().mean((-2, -1))
            error = coarse
    return total + error.abs().mean((-2, -1))


class FlowBlock(nn.Module):
    """Corrects a voxel flow: a wide path sees motion `scale` times smaller, a thin one detail."""

    def __init__(self, channels: int, width: int, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.reduce = nn.Sequential(
            activated(channels, width // 2, 2), activated(width // 2, width, 2)
        )
        self.motion = nn.Sequential(*(activated(width, width) for _ in range(3)))
        self.narrow = activated(width, width // 4)
        self.detail = nn.Sequential(activated(channels, 8, 2), activated(8, 8))
        self.head = doubling(width // 4 + 8, 5, kernel=4)

    def forward(self, frames: Tensor, flow: Tensor) -> Tensor:
        x = small = laid_out(torch.cat([frames, flow[:, 4:], flow[:, :4]], dim=1))
        if self.scale > 1:
            small = F.interpolate(x, scale_factor=1 / self.scale, mode="bilinear")
            small = torch.cat([small[:, :-4], small[:, -4:] / self.scale], dim=1)
        coarse = self.reduce(small)
        coarse = self.narrow(coarse + self.motion(coarse))
        coarse = F.interpolate(coarse, scale_factor=2 * self.scale, mode="bilinear")
        return self.head(torch.cat([coarse, self.detail(x)], dim=1))


@register_model("dmvfn")
class DMVFN(Recurrent):
    """One block for each of `widths` and `scales`, of which a router picks about `usage` per clip.

    Training draws the blocks at random. So does OpenSTL when forecasting, with one draw for a whole
    batch; here each clip takes its likeliest draw, so that a forecast can be repeated. `unit_range`
    clips to 0..1, as published. The loss weighs each block by `decay` times the next, and has no
    VGG term, which would need ImageNet weights and pictures.
    """

    window = history = 2

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        widths: Sequence[int] = (160, 160, 160, 80, 80, 80, 44, 44, 44),
        scales: Sequence[int] = (4, 4, 4, 2, 2, 2, 1, 1, 1),
        router_width: int = 32,
        usage: float = 0.5,
        decay: float = 0.8,
        unit_range: bool = False,
    ) -> None:
        check_lists(widths=widths, scales=scales)
        check_sizes(router_width=router_width)
        if len(widths) != len(scales) or min(widths) < 4:
            raise InputError(
                f"Give a width of 4 or more for each of the scales {scales}, not {widths}."
            )
        super().__init__(out_frames, 4 * math.lcm(*scales))
        self.usage, self.decay, self.unit_range = usage, decay, unit_range
        self.blocks = nn.ModuleList(
            FlowBlock(4 * in_shape[1] + 5, width, scale)
            for width, scale in zip(widths, scales, strict=True)
        )
        self.router = nn.Sequential(
            conv(2 * in_shape[1], router_width, 3),
            nn.ReLU(inplace=True),
            conv(router_width, router_width, 3),
        )
        self.scores = nn.Linear(router_width, len(widths))

    def chances(self, pair: Tensor) -> Tensor:
        """`[batch, block]`: how likely each block is to run."""
        scores = (
            self.scores(self.router(laid_out(pair)).movedim(1, -1).mean((1, 2))).float().sigmoid()
        )
        shares = scores / (scores.sum(dim=1, keepdim=True) + 1e-6)
        return (self.usage * len(self.blocks) * shares).clamp(max=1)

    def advance(self, frame: Tensor, state: State) -> Tensor:
        pair = torch.cat(state.frames[-2:], dim=1)
        chances = self.chances(pair)
        if state.for_loss:
            # The draw, with the gradient of its chance.
            chosen = (torch.rand_like(chances) < chances) + (chances - chances.detach())
        else:
            chosen = (chances > 0.5) | (chances == chances.amax(dim=1, keepdim=True))
        (flow,), warped = state.recall(None, 1, pair, 5), pair
        can_skip = not (state.for_loss or pair.is_meta or torch.compiler.is_exporting())
        for block, runs in zip(self.blocks, chosen.unbind(1), strict=True):
            if can_skip and not runs.any():
                continue
            frames = torch.cat([pair, warped], dim=1)
            if can_skip and not runs.all():
                flow = flow.index_put((runs,), flow[runs] + block(frames[runs], flow[runs]))
            else:
                change = block(frames, flow)
                if state.for_loss and block is not self.blocks[-1]:
                    # Each block is scored as if it had run, so that it learns while left out.
                    state.extras.append(self._blend(warp(pair, flow + change), flow + change))
                flow = flow + (change if can_skip else change * runs[:, None, None, None])
            warped = warp(pair, flow)
        prediction = self._blend(warped, flow)
        if state.for_loss:
            state.extras.append(prediction)
        return prediction

    def _blend(self, warped: Tensor, flow: Tensor) -> Tensor:
        older, newer = warped.chunk(2, dim=1)
        frame = torch.addcmul(newer, flow[:, 4:].sigmoid(), older - newer)
        return frame.clamp(0, 1) if self.unit_range else frame

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        count = len(self.blocks)
        drafts = torch.stack(state.extras, dim=1)[..., : clip.shape[-2], : clip.shape[-1]]
        errors = masked_error(drafts.unflatten(1, (-1, count)), clip[:, self.window :, None])
        weights = self.decay ** torch.arange(count, device=clip.device).flip(0)
        return (laplacian_norm(errors).mean((0, 1, 3)) * weights).sum()
