"""Data to train and evaluate on: windows of frames, in three splits."""

from wast.data.catalogue import list_datasets, load_dataset, register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.windows import ClipWindows, Span

__all__ = [
    "ClipWindows",
    "Dataset",
    "Span",
    "Windows",
    "list_datasets",
    "load_dataset",
    "register_dataset",
]
