"""The processes that train one model together: this one alone, or those that a launcher started."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from wast.forecasters import best_device

T = TypeVar("T")


class Processes:
    """One process on one device. It touches no global state, so any thread may use it."""

    rank = 0
    count = 1

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def main(self) -> bool:
        """Whether this is the process that writes files and reports."""
        return self.rank == 0

    def wrap(self, module: nn.Module) -> nn.Module:
        """Make a module's backward pass average its gradients over the processes."""
        return module

    def unsynchronised(self, module: nn.Module) -> AbstractContextManager[Any]:
        """Hold back that averaging, while gradients accumulate."""
        return nullcontext()

    def sum(self, values: Sequence[float]) -> list[float]:
        return list(values)

    def share(self, value: T) -> T:
        """The main process's value."""
        return value

    def copy_from_main(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite tensors with those of the main process."""


class Launched(Processes):
    """One of the processes of `torchrun` or `accelerate launch`."""

    def __init__(self, cpu: bool) -> None:
        from accelerate import Accelerator, DistributedDataParallelKwargs

        # Several published models hold weights that they never use.
        options = DistributedDataParallelKwargs(find_unused_parameters=True)
        # Precision is the recipe's to decide, in the same way for any number of processes.
        self.accelerator = Accelerator(cpu=cpu, mixed_precision="no", kwargs_handlers=[options])
        super().__init__(torch.device("cpu") if cpu else self.accelerator.device)
        self.rank, self.count = self.accelerator.process_index, self.accelerator.num_processes

    def wrap(self, module: nn.Module) -> nn.Module:
        return self.accelerator.prepare_model(module)

    def unsynchronised(self, module: nn.Module) -> AbstractContextManager[Any]:
        return self.accelerator.no_sync(module)

    def sum(self, values: Sequence[float]) -> list[float]:
        local = torch.tensor(values, dtype=torch.float64, device=self.device)
        return self.accelerator.reduce(local, "sum").tolist()

    def share(self, value: T) -> T:
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([value])[0]

    def copy_from_main(self, tensors: Iterable[Tensor]) -> None:
        from accelerate.utils import broadcast

        for tensor in tensors:
            tensor.copy_(broadcast(tensor.contiguous()))


@contextmanager
def joined(device: str | None) -> Iterator[Processes]:
    """Join the other processes, if a launcher started any."""
    chosen = best_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(chosen)
        return
    processes = Launched(cpu=chosen.type != "cuda")
    yield processes
    processes.accelerator.state.destroy_process_group()
