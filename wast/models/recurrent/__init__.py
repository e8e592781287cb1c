"""The recurrent baselines: one rollout, many cells. Importing this registers them."""

from wast.models.recurrent import convlstm, crevnet, dmvfn, e3d, mau, mim, phydnet, prednet, predrnn

__all__ = ["convlstm", "crevnet", "dmvfn", "e3d", "mau", "mim", "phydnet", "prednet", "predrnn"]
