"""The recurrent baselines: one rollout, many cells. Importing this registers them."""

from wast.models.recurrent import convlstm

__all__ = ["convlstm"]
