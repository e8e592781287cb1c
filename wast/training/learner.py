"""One optimiser step: precision, accumulation, clipping and the moving average of the weights."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from wast.errors import InputError
from wast.forecasters import Pipeline
from wast.models import Progress
from wast.ops.memory import keep_freed_memory
from wast.training.muon import Muon
from wast.training.processes import Processes
from wast.training.recipe import Recipe
from wast.training.schedule import scheduled

Weights = Mapping[str, Tensor]

_OPTIMISERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "muon": Muon}


class _Objective(nn.Module):
    """The loss as a forward pass, which is what distribution and compilation wrap."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline

    def forward(self, windows: Tensor, progress: Progress) -> Tensor:
        now = self.pipeline.card.in_frames
        return self.pipeline.training_loss(windows[:, :now], windows[:, now:], progress)


class Learner:
    """Updates a pipeline's weights in place. Nothing in a step waits for the device."""

    def __init__(self, pipeline: Pipeline, recipe: Recipe, processes: Processes) -> None:
        self.recipe, self.processes, self.device = recipe, processes, processes.device
        keep_freed_memory()
        self.precision = choose_precision(recipe.training.precision, self.device)
        self.objective = processes.wrap(_Objective(pipeline.to(self.device).train()))
        if recipe.training.compile:
            self.objective.compile(dynamic=False)
        self.weights: Weights = pipeline.network.state_dict()
        self.average = copied(self.weights) if recipe.training.average else {}
        self._averaged = [name for name, t in self.average.items() if t.is_floating_point()]

        decayed, spared = _by_decay(pipeline.network)
        self._parameters = decayed + spared
        if not self._parameters:
            raise InputError(f"The model {pipeline.card.model} has no weights to train.")
        settings = recipe.optimiser
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": spared, "weight_decay": 0}]
        self.optimiser = _OPTIMISERS[settings.name](
            groups,
            weight_decay=settings.weight_decay,
            fused=all(p.is_floating_point() for p in self._parameters),
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == "float16")

    def step(self, batches: Sequence[Tensor], progress: Progress, position: float) -> Tensor:
        """Learn from `batches` at `position` of the schedule; return the loss, on the device."""
        settings = self.recipe.optimiser
        rate, momentum = scheduled(settings, position)
        for group in self.optimiser.param_groups:
            group.update(lr=rate, betas=(momentum, settings.betas[1]))

        total = torch.zeros((), device=self.device)
        for number, batch in enumerate(batches, 1):
            last = number == len(batches)
            with nullcontext() if last else self.processes.unsynchronised(self.objective):
                total += self._backward(batch, progress, 1 / len(batches))
        if settings.clip:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self._parameters, settings.clip)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        for parameter in self._parameters:
            parameter.grad = None

        if self.average:
            # A young average forgets quickly, or the random first weights would linger in it.
            decay = min(self.recipe.training.average, (1 + progress.step) / (10 + progress.step))
            torch._foreach_lerp_(
                [self.average[name] for name in self._averaged],
                [self.weights[name] for name in self._averaged],
                1 - decay,
            )
        return total

    @torch.enable_grad()
    def _backward(self, batch: Tensor, progress: Progress, share: float) -> Tensor:
        mixed = self.precision != "float32"
        dtype = getattr(torch, self.precision)
        with torch.autocast(self.device.type, dtype) if mixed else nullcontext():
            loss = self.objective(batch.to(self.device, non_blocking=True), progress) * share
        self.scaler.scale(loss).backward()
        return loss.detach()

    def moments(self) -> Weights:
        """The optimiser's state, by `parameter number.name`."""
        state = self.optimiser.state_dict()["state"]
        return {f"{i}.{name}": t for i, entry in state.items() for name, t in entry.items()}

    def restore_moments(self, moments: Weights) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in moments.items():
            number, name = key.split(".")
            if name != "step":
                # The fused update walks raw memory, so a moment needs its parameter's layout.
                tensor = torch.empty_like(self._parameters[int(number)]).copy_(tensor)
            state.setdefault(int(number), {})[name] = tensor.clone()
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})


def choose_precision(name: str, device: torch.device) -> str:
    """Resolve `auto`: bfloat16 where the hardware computes in it, else float32."""
    if name != "auto":
        return name
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"


def copied(weights: Weights) -> Weights:
    return {name: tensor.clone() for name, tensor in weights.items()}


def _by_decay(network: nn.Module) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """The parameters that take weight decay, and the norms, biases and scales, which do not."""
    decayed: list[nn.Parameter] = []
    spared: list[nn.Parameter] = []
    for name, parameter in network.named_parameters():
        owner = network.get_submodule(name.rpartition(".")[0])
        plain = parameter.squeeze().ndim > 1 and "Norm" not in type(owner).__name__
        if parameter.requires_grad:
            (decayed if plain else spared).append(parameter)
    return decayed, spared
