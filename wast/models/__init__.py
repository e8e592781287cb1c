"""Networks from past frames to future frames."""

from wast.models.objective import Progress, feeds_back, training_loss
from wast.models.registry import Shape, create_model, list_models, register_model

__all__ = [
    "Progress",
    "Shape",
    "create_model",
    "feeds_back",
    "list_models",
    "register_model",
    "training_loss",
]
