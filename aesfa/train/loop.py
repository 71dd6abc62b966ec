"""The training loop, and the checkpoint that it resumes from."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch

from aesfa.errors import AesfaError
from aesfa.files import replacing
from aesfa.networks.folds import folded
from aesfa.networks.hardware import has_bfloat16
from aesfa.networks.weights import TENSORS, read_tensors, save_network
from aesfa.train.data import Folder
from aesfa.train.initial import initial_network, keep_borders_invisible
from aesfa.train.objective import Objective
from aesfa.train.optimiser import Optimiser
from aesfa.train.recipe import Recipe

FORMAT_VERSION = 1
CHECKPOINT, METRICS = "checkpoint.pt", "metrics.jsonl"
SAVE_EVERY = 250
MAX_FAILED_STEPS = 20


class Run:
    """A run in the folder `out`. If the folder has a checkpoint, the run goes on from there."""

    def __init__(self, recipe: Recipe, photos: Folder, styles: Folder, out: Path, device: torch.device) -> None:
        self.recipe, self.out = recipe, out
        self.step, self.seconds = 0, 0.0
        self.unsaved: list[dict[str, float]] = []
        self.network = initial_network(recipe.seed).to(device)
        saved = self.read_checkpoint()
        if saved:
            self.network.load_state_dict(saved["network"])
            self.step, self.seconds = saved["step"], saved["seconds"]
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.worker = folded(self.network).to(dtype)
        keep_borders_invisible(self.worker)
        self.optimiser = Optimiser(self.network, self.worker, recipe)
        if saved:
            self.optimiser.load_state_dict(saved["optimiser"])
        self.objective = Objective(recipe, photos, styles, device, dtype)

    def __iter__(self) -> Iterator[float]:
        """Takes the remaining steps, yielding each one's loss. Between two of them, `save` is safe."""
        failed = 0
        while self.step < self.recipe.steps:
            started = time.perf_counter()
            terms = self.objective(self.worker, self.step)
            loss = torch.stack(list(terms.values())).sum()
            loss.backward()
            if self.optimiser.step(self.step):
                failed = 0
                self.unsaved.append({name: term.item() for name, term in terms.items()})
            elif (failed := failed + 1) == MAX_FAILED_STEPS:
                raise AesfaError(f"{self.out}: the loss is no longer finite at step {self.step}; lower the rates")
            self.step += 1
            self.seconds += time.perf_counter() - started
            if self.step % SAVE_EVERY == 0:
                self.save()
            yield loss.item()

    def save(self) -> None:
        """Writes the checkpoint, weights that `aesfa.load` opens, and the mean losses since the last save."""
        state = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump_json(),
            "step": self.step,
            "seconds": self.seconds,
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
        }
        with replacing(self.out / CHECKPOINT) as partial, partial.open("wb") as file:
            torch.save(state, file)
        save_network(self.network, self.out)
        if self.unsaved:
            totals: Counter[str] = Counter()
            for terms in self.unsaved:
                totals.update(terms)
            means = {name: round(total / len(self.unsaved), 4) for name, total in totals.items()}
            with (self.out / METRICS).open("a") as metrics:
                print(json.dumps({"step": self.step, "seconds": round(self.seconds), **means}), file=metrics)
            self.unsaved.clear()

    def read_checkpoint(self) -> dict | None:
        path = self.out / CHECKPOINT
        if not path.exists():
            if (self.out / TENSORS).exists():
                raise AesfaError(f"{self.out}: holds weights but no checkpoint; choose another folder to keep them")
            return None
        saved = read_tensors(path)
        if not isinstance(saved, dict) or saved.get("format_version") != FORMAT_VERSION:
            raise AesfaError(f"{path}: not a checkpoint that this version of aesfa can resume")
        if Recipe.model_validate_json(saved["recipe"]) != self.recipe:
            raise AesfaError(f"{path}: made with another recipe or --steps; repeat those, or choose another folder")
        return saved
