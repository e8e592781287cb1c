"""The data behind the shipped checkpoints, split so that no test scene or sample is trained on."""

from wast.data.scenarios import grids, scenes

__all__ = ["grids", "scenes"]
