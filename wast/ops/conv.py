"""Convolution layers that take the tuned path."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


class Conv2d(nn.Conv2d):
    """`nn.Conv2d`."""


@contextmanager
def stock_layers() -> Iterator[None]:
    yield
