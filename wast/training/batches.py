"""Training batches, each decided by the seed and its number alone, so a run can resume anywhere."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from torch import Tensor

from wast.data import Windows


class Batches:
    """An endless series of shuffled epochs, cut into batches of equal size."""

    def __init__(
        self,
        windows: Windows,
        size: int,
        seed: int,
        crop: int | None = None,
        mixup: float = 0,
        pin: bool = False,
    ) -> None:
        self.windows, self.size, self.seed = windows, size, seed
        self.crop, self.mixup, self.pin = crop, mixup, pin
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def __getitem__(self, number: int) -> Tensor:
        """A batch of whole windows, `[batch, time, channel, height, width]`."""
        first = number * self.size
        batch = torch.from_numpy(np.stack([self._draw(first + i) for i in range(self.size)]))
        return batch.pin_memory() if self.pin else batch

    def stream(self, first: int, stride: int, workers: int) -> Generator[Tensor, None, None]:
        """Every `stride`-th batch from `first` on, prepared ahead by `workers` threads."""
        numbers = count(first, stride)
        if not workers:
            yield from map(self.__getitem__, numbers)
        pool = ThreadPoolExecutor(workers)
        try:
            ahead = deque(pool.submit(self.__getitem__, next(numbers)) for _ in range(workers))
            for number in numbers:
                ahead.append(pool.submit(self.__getitem__, number))
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.windows))

    def _draw(self, sample: int) -> np.ndarray:
        epoch, place = divmod(sample, len(self.windows))
        index = int(self._order(epoch)[place])
        rng = np.random.default_rng([self.seed, 1, sample])
        window = self._window(index, rng)
        if not self.mixup:
            return window
        other = self._window(int(rng.integers(len(self.windows))), rng)
        return window + rng.beta(self.mixup, self.mixup) * (other - window)

    def _window(self, index: int, rng: np.random.Generator) -> np.ndarray:
        if self.crop:
            return self.windows.draw_crop(index, rng, self.crop)
        return self.windows.draw(index, rng)
