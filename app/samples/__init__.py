"""Sequences to try the explorer on. No shipped checkpoint was trained on any of them."""

from .catalogue import SAMPLES
from .sample import Sample

__all__ = ["SAMPLES", "Sample"]
