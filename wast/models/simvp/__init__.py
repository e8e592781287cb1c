"""The recurrent-free baselines: one encoder and decoder around thirteen translators."""

from wast.models.simvp import inception, metaformers

__all__ = ["inception", "metaformers"]
