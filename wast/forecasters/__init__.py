"""Everything that turns past frames into future ones: classical rules and trained networks."""

from wast.forecasters.base import Forecaster, Trace
from wast.forecasters.card import Card, Preprocessing
from wast.forecasters.checkpoint import read_card, read_checkpoint, save_checkpoint
from wast.forecasters.classical import CLASSICAL
from wast.forecasters.loading import find_checkpoint, list_checkpoints, load
from wast.forecasters.neural import NeuralForecaster, best_device
from wast.forecasters.pipeline import Pipeline

__all__ = [
    "CLASSICAL",
    "Card",
    "Forecaster",
    "NeuralForecaster",
    "Pipeline",
    "Preprocessing",
    "Trace",
    "best_device",
    "find_checkpoint",
    "list_checkpoints",
    "load",
    "read_card",
    "read_checkpoint",
    "save_checkpoint",
]
