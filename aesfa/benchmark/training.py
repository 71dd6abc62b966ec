"""Times the trainer's step beside a plain float32 loop, on the same network, crop, batch and losses."""

import copy
import time
from functools import partial
from itertools import islice

import torch
from pydantic import BaseModel

from aesfa.gallery import ASSETS
from aesfa.networks.hardware import keep_freed_memory, pick_device
from aesfa.networks.weights import load_network
from aesfa.train.batches import PAINTING_PERIOD, Batches
from aesfa.train.data import Folder
from aesfa.train.loop import Loop
from aesfa.train.recipe import load_recipe

WARM_UP, PLAIN_STEPS = 2, 8


class Report(BaseModel):
    recipe: str
    device: str
    crop: int
    batch: int
    samples_a_second: float
    plain_samples_a_second: float

    def __str__(self) -> str:
        ours, plain = self.samples_a_second, self.plain_samples_a_second
        return (
            f"{self.recipe} on {self.device}, {self.batch} crops of {self.crop}: "
            f"{ours:.1f} samples a second, {ours / plain:.1f}× a plain float32 loop's {plain:.1f}"
        )


class PlainBatches(Batches):
    LAYOUT = torch.contiguous_format


def measure(name: str, device_name: str) -> Report:
    """The plain loop has PyTorch's default memory layout, no folds, no reused batches, and Adam alone."""
    recipe, device = load_recipe(name), pick_device(device_name)
    recipe = recipe.model_copy(update={"phases": recipe.phases[-1:]})
    folders = Folder(ASSETS / "photos"), Folder(ASSETS / "styles")

    def seconds_a_step(loop: Loop, steps: int) -> float:
        list(islice(loop, WARM_UP))
        started = time.perf_counter()
        list(islice(loop, steps))
        return (time.perf_counter() - started) / steps

    plain_recipe = recipe.model_copy(update={"reuse": 1, "muon_rate": 0})
    plain_loop = Loop(plain_recipe, load_network(name).to(device), partial(PlainBatches, *folders), copy.deepcopy)
    plain = seconds_a_step(plain_loop, PLAIN_STEPS)
    keep_freed_memory()
    loop = Loop(recipe, load_network(name).to(device), partial(Batches, *folders))
    ours = seconds_a_step(loop, PAINTING_PERIOD * recipe.reuse)
    return Report(
        recipe=name,
        device=str(device),
        crop=recipe.phases[0].crop,
        batch=recipe.batch,
        samples_a_second=recipe.batch / ours,
        plain_samples_a_second=recipe.batch / plain,
    )
