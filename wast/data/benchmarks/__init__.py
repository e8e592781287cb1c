"""The public benchmarks, read from the layouts that OpenSTL uses. Importing registers them."""

from wast.data.benchmarks import human, kitti, kth, moving_mnist, taxibj, weatherbench
from wast.data.benchmarks.splits import Benchmark

__all__ = ["Benchmark", "human", "kitti", "kth", "moving_mnist", "taxibj", "weatherbench"]
