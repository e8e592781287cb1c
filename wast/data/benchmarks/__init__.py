"""The public benchmarks, read from the layouts that OpenSTL uses. Importing registers them."""

from wast.data.benchmarks import moving_mnist

__all__ = ["moving_mnist"]
