"""PhyDNet (Le Guen and Thome, 2020, arXiv:2003.01460): a learnt PDE beside a ConvLSTM."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wast.errors import InputError
from wast.models.recurrent.convlstm import LSTMCell
from wast.models.recurrent.parts import Gates, check_lists, check_sizes, conv, doubling
from wast.models.recurrent.rollout import Recurrent, State
from wast.models.recurrent.sampling import TeacherForcing
from wast.models.recurrent.stack import Chain
from wast.models.registry import Shape, register_model

ORDERS = 7
"""The derivatives along each axis, from the 0th, and the side of the filters that take them."""


def activated(*layers: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    """The layers in turn, each followed by a group norm and a leaky ReLU."""
    return nn.Sequential(
        *(
            nn.Sequential(
                layer,
                nn.GroupNorm(math.gcd(16, layer.out_channels // 2), layer.out_channels),
                nn.LeakyReLU(0.2, inplace=True),
            )
            for layer in layers
        )
    )


class PhyCell(nn.Module):
    """An Euler step of a sum of spatial derivatives, corrected towards what is observed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.derivatives = conv(width, ORDERS**2, ORDERS)
        self.norm = nn.GroupNorm(ORDERS, ORDERS**2)
        self.coefficients = conv(ORDERS**2, width, 1)
        self.gain = conv(2 * width, width, 3)

    def forward(self, x: Tensor, state: State) -> Tensor:
        (hidden,) = state.recall(self, 1, x, x.shape[1])
        gain = self.gain(torch.cat([x, hidden], dim=1)).sigmoid()
        expected = hidden + self.coefficients(self.norm(self.derivatives(hidden)))
        hidden = torch.addcmul(expected, gain, x - expected)
        state.kept[self] = (hidden,)
        return hidden

    def moment_penalty(self) -> Tensor:
        """How far filter (i, j) is from the derivative of order i down and j across.

        It takes that derivative when its moment (i, j) is 1 and its others are 0.
        """
        filters = self.derivatives.weight
        offsets = range(-(ORDERS // 2), ORDERS // 2 + 1)
        taylor = filters.new_tensor(
            [[u**order / math.factorial(order) for u in offsets] for order in range(ORDERS)]
        )
        with torch.autocast(filters.device.type, enabled=False):
            moments = (taylor @ filters @ taylor.T).flatten(2)
        wanted = torch.eye(ORDERS**2, device=filters.device)[:, None].expand_as(moments)
        return F.mse_loss(moments, wanted) * filters.shape[1]


@register_model("phydnet")
class PhyDNet(Recurrent):
    """Both branches work on `width` channels, on a grid `shrink` (2 or 4) times coarser.

    `lstm_widths` are the ConvLSTM's layers before its last. `unit_range` ends in a sigmoid, as
    published; that suits only frames which are not normalised. The forcing options are those of
    `TeacherForcing`, whose defaults agree on the published 200 epochs.
    """

    def __init__(
        self,
        in_shape: Shape,
        out_frames: int,
        width: int = 64,
        lstm_widths: Sequence[int] = (128, 128),
        shrink: int = 4,
        unit_range: bool = False,
        forcing_per_epoch: float = 0.003,
        forcing_per_run: float = 0.6,
    ) -> None:
        check_sizes(width=width, shrink=shrink)
        check_lists(lstm_widths=lstm_widths)
        if shrink not in (2, 4) or width % 4:
            raise InputError(
                f"shrink must be 2 or 4 and width a multiple of 4, not {shrink} and {width}."
            )
        super().__init__(out_frames, shrink, TeacherForcing(forcing_per_epoch, forcing_per_run))
        channels, half = in_shape[1], width // 2
        self.encoder = activated(
            conv(channels, half, 3, 2), conv(half, half, 3), conv(half, width, 3, shrink // 2)
        )
        self.to_physical, self.from_physical, self.to_residual, self.from_residual = (
            activated(conv(width, width, 3), conv(width, width, 3)) for _ in range(4)
        )
        self.physical = PhyCell(width)
        self.residual = Chain(
            LSTMCell(Gates([below, hidden], 4, hidden, 3, bias=True))
            for below, hidden in pairwise([width, *lstm_widths, width])
        )
        self.decoder = activated(doubling(width, half), conv(half, half, 3))
        self.head = doubling(half, channels) if shrink == 4 else conv(half, channels, 3)
        self.unit_range = unit_range

    def advance(self, frame: Tensor, state: State) -> Tensor:
        x = self.encoder(frame)
        self.physical(self.to_physical(x), state)
        return self.residual(self.to_residual(x), state)

    def decode(self, features: Tensor, state: State) -> Tensor:
        both = self.from_physical(*state.kept[self.physical]) + self.from_residual(features)
        frame = self.head(self.decoder(both))
        return frame.sigmoid() if self.unit_range else frame

    def loss(self, predictions: Tensor, clip: Tensor, state: State) -> Tensor:
        # The paper's loss. OpenSTL goes on to take the squared error between it and the frames.
        summed_over_steps = super().loss(predictions, clip, state) * predictions.shape[1]
        return summed_over_steps + self.physical.moment_penalty()
