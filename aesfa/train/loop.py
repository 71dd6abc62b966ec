"""The training loop, for every network and recipe."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from aesfa.errors import AesfaError
from aesfa.networks.folds import folded
from aesfa.networks.hardware import fastest_dtype
from aesfa.networks.network import Network
from aesfa.train.batches import Batches
from aesfa.train.initial import keep_borders_invisible
from aesfa.train.objective import Objective
from aesfa.train.optimiser import Optimiser
from aesfa.train.recipe import Recipe

MAX_FAILED_STEPS = 20


def fast_copy(network: Network) -> Network:
    return folded(network).to(fastest_dtype(network.colours.mean.device))


class Loop:
    """Trains `network` in place, on its device. Under torchrun, each process takes a batch of its own."""

    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        batches_for: Callable[[Recipe, Network, int], Batches],
        copy: Callable[[Network], Network] = fast_copy,
    ) -> None:
        self.recipe, self.network = recipe, network
        self.step, self.seconds, self.stopping = 0, 0.0, False
        worker = copy(network)
        keep_borders_invisible(worker)
        self.optimiser = Optimiser(network, worker, recipe)
        rank = dist.get_rank() if dist.is_initialized() else 0
        self.objective = Objective(worker, batches_for(recipe, worker, rank))
        self.losses: Callable[[int, int], dict[str, Tensor]] = self.objective
        if dist.is_initialized():
            self.losses = DistributedDataParallel(self.objective, broadcast_buffers=False)

    @property
    def position(self) -> float:
        return min(self.recipe.steps, self.recipe.position(self.step, self.seconds))

    def stop(self) -> None:
        """Ends the loop after the step under way, in every process. A signal handler may call it."""
        self.stopping = True

    def __iter__(self) -> Iterator[dict[str, float]]:
        """Takes the remaining steps, yielding each one's losses: none if they were not finite, and so not used."""
        failed, stopped = 0, False
        while self.position < self.recipe.steps and not stopped:
            started = time.perf_counter()
            terms = self.losses(self.step, self.recipe.phase_at(self.position))
            torch.stack(list(terms.values())).sum().backward()
            failed = 0 if self.optimiser.step(self.recipe.rate_at(self.step, self.position)) else failed + 1
            if failed == MAX_FAILED_STEPS:
                raise AesfaError(f"the loss is no longer finite at step {self.step}; lower the rates")
            seconds, stopped = self.agreed(time.perf_counter() - started, self.stopping)
            self.step, self.seconds = self.step + 1, self.seconds + seconds
            yield {} if failed else {name: term.item() for name, term in terms.items()}

    def agreed(self, seconds: float, stopping: bool) -> tuple[float, bool]:
        """Processes that differed on these would take different numbers of steps, and wait for each other for ever."""
        values = torch.tensor([seconds, stopping], device=self.network.colours.mean.device)
        if dist.is_initialized():
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values[0].item(), bool(values[1])

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step, "seconds": self.seconds, "optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.seconds = state["step"], state["seconds"]
        self.optimiser.load_state_dict(state["optimiser"])
