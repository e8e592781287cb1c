"""Time a network on the tuned path, on stock layers, and at the floor set by its multiply-adds."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import cache
from multiprocessing import get_context
from threading import Event, Thread
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from wast.metrics import count_multiply_adds
from wast.models import Progress, create_model, training_loss
from wast.ops.conv import Conv2d, laid_out, using_path
from wast.ops.inference import for_inference
from wast.training.learner import choose_precision

SHAPES = {
    "taxibj": (4, 2, 32, 32),
    "weather": (12, 1, 32, 64),
    "kitti": (10, 3, 128, 160),
    "human": (4, 3, 256, 256),
    "odd": (3, 2, 29, 35),
    "tenfold": (4, 2, 102, 102),
}
"""The paper's four; then odd sides, and ten times the pixels of the first."""

# A case runs again, at most this often, until it has had this many seconds.
_RUNS, _SECONDS = 30, 12.0
# The first run also sets up kernels and memory, so it stands alone only if it takes this long,
# and never in training, where that set-up can be most of it.
_LONG_SECONDS = 30.0


@dataclass(frozen=True)
class Case:
    model: str
    shape: tuple[int, int, int, int]
    training: bool
    batch: int
    precision: str
    device: str
    threads: int


def cases(model: str, shapes: Sequence[str], device: torch.device, threads: int) -> Iterator[Case]:
    """Training and inference, at batch 1 and 16, in float32 and the device's mixed precision."""
    precisions = dict.fromkeys(["float32", choose_precision("auto", device)])
    for name in shapes:
        for training in True, False:
            # Stock layers would need over 70 GB to train the two large shapes at batch 16.
            too_large = training and device.type == "cpu" and name in ("kitti", "human")
            for batch in (1,) if too_large or name == "tenfold" else (1, 16):
                for precision in precisions:
                    yield Case(
                        model, SHAPES[name], training, batch, precision, str(device), threads
                    )


def measure(case: Case) -> dict[str, Any]:
    """The case's seconds and peak megabytes on each path, and its floor in seconds."""
    paths = ["stock", "tuned"]
    if case.device.startswith("cuda"):
        paths += ["banded", "fft", *(["graph"] if case.batch == 1 and not case.training else [])]
    row = asdict(case)
    for path in paths:
        # A process each, so that no path inherits another's memory or allocator settings.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            row[f"{path}_seconds"], row[f"{path}_megabytes"] = pool.submit(
                _run, case, path
            ).result()
    work = _multiply_adds(case.model, case.shape) * case.batch * (3 if case.training else 1)
    return row | {"floor_seconds": work / _peak_rate(case.precision, case.device, case.threads)}


def _run(case: Case, path: str) -> tuple[float, float]:
    torch.set_num_threads(case.threads)
    torch.manual_seed(0)
    device = torch.device(case.device)
    network = create_model(case.model, case.shape).to(device)
    past = torch.randn(case.batch, *case.shape, device=device)
    with using_path("tuned" if path == "graph" else path):
        if case.training:
            step = _training_step(network, past, case.precision)
        else:
            network = network.eval() if path == "stock" else for_inference(network)
            step = _inference_step(network, past, case.precision)
        with _peak_megabytes(device) as peak:
            step = _graphed(step) if path == "graph" else step
            seconds = _fastest(step, device, least=2 if case.training else 1)
    return seconds, peak[0]


def _autocast(device: torch.device, precision: str) -> Any:
    if precision == "float32":
        return nullcontext()
    # A CUDA graph cannot hold autocast's cache of converted weights.
    return torch.autocast(device.type, getattr(torch, precision), cache_enabled=False)


def _training_step(network: nn.Module, past: Tensor, precision: str) -> Callable[[], None]:
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)

    def step() -> None:
        with _autocast(past.device, precision):
            loss = training_loss(network, past, past, Progress())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def _inference_step(network: nn.Module, past: Tensor, precision: str) -> Callable[[], None]:
    def step() -> None:
        with torch.no_grad(), _autocast(past.device, precision):
            network(past)

    return step


def _graphed(step: Callable[[], None]) -> Callable[[], None]:
    """Capture `step` as a CUDA graph, after the warm-up on a side stream that capture requires."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def _fastest(step: Callable[[], None], device: torch.device, least: int = 1) -> float:
    times: list[float] = []
    while len(times) < least or (
        len(times) < _RUNS and sum(times) < (_SECONDS if times[1:] else _LONG_SECONDS)
    ):
        start = time.perf_counter()
        step()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def _peak_megabytes(device: torch.device) -> Iterator[list[float]]:
    """Yield a list that ends up holding the growth of resident memory, or CUDA's own peak."""
    process, done, peak = psutil.Process(), Event(), [0.0]
    before = process.memory_info().rss

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], (process.memory_info().rss - before) / 2**20)

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
    if device.type == "cuda":
        peak[0] = torch.cuda.max_memory_allocated(device) / 2**20


@cache
def _multiply_adds(model: str, shape: tuple[int, int, int, int]) -> int:
    with torch.device("meta"):
        return count_multiply_adds(create_model(model, shape).eval(), torch.empty(1, *shape))


@cache
def _peak_rate(precision: str, device: str, threads: int) -> float:
    """Multiply-adds a second in one dense product of a size that suits the device."""
    torch.set_num_threads(threads)
    channels = 512 if device == "cpu" else 4096
    dtype = getattr(torch, precision)
    layer = Conv2d(channels, channels, 1).to(device, dtype)
    x = laid_out(torch.randn(4, channels, 32, 32).to(device, dtype))
    return x.numel() * channels / _fastest(_inference_step(layer, x, "float32"), x.device)
