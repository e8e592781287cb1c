"""Turn weights saved by OpenSTL, or by the WaST authors' code, into checkpoints."""

from wast.importing.convert import import_weights

__all__ = ["import_weights"]
