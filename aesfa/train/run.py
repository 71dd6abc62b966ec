"""A run's folder: the checkpoint that it resumes from, its weights, its curves and its sample pictures."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
import torch.distributed as dist
from PIL import Image
from tensorboardX import SummaryWriter

from aesfa.errors import AesfaError
from aesfa.files import replacing
from aesfa.media.images import write_image
from aesfa.networks.locate import TENSORS
from aesfa.networks.weights import build_network, read_tensors, save_network
from aesfa.train.augment import to_square
from aesfa.train.batches import Batches
from aesfa.train.data import Pictures
from aesfa.train.initial import initial_network
from aesfa.train.loop import Loop
from aesfa.train.recipe import Recipe

FORMAT_VERSION = 1
CHECKPOINT, METRICS, SAMPLES, CURVES = "checkpoint.pt", "metrics.jsonl", "samples.jpg", "tensorboard"
SAVE_EVERY = 250


class Run:
    """A run in the folder `out`. If the folder has a checkpoint, the run goes on from there."""

    def __init__(self, recipe: Recipe, photos: Pictures, styles: Pictures, out: Path, device: torch.device) -> None:
        self.recipe, self.out = recipe, out
        self.leads = not dist.is_initialized() or dist.get_rank() == 0
        self.unsaved: dict[str, list[float]] = defaultdict(list)
        saved = self.read_checkpoint()
        if saved:
            network = build_network(recipe.network, saved["settings"])
            network.load_state_dict(saved["network"])
        else:
            network = initial_network(recipe, styles)
        self.loop = Loop(recipe, network.to(device), partial(Batches, photos, styles))
        if saved:
            self.loop.load_state_dict(saved)

    def __iter__(self) -> Iterator[float]:
        """Takes the remaining steps, yielding each one's loss, and saves on the way and at the end."""
        for terms in self.loop:
            for name, value in terms.items():
                self.unsaved[name].append(value)
            if self.loop.step % SAVE_EVERY == 0:
                self.save()
            yield sum(terms.values()) if terms else float("nan")
        self.save()

    def save(self) -> None:
        if not self.leads:
            return
        network = self.loop.network
        state = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump_json(),
            "settings": network.settings,
            "network": network.state_dict(),
            **self.loop.state_dict(),
        }
        with replacing(self.out / CHECKPOINT) as unfinished, unfinished.open("wb") as file:
            torch.save(state, file)
        save_network(network, self.out)
        if self.unsaved:
            self.report({name: round(fmean(values), 4) for name, values in self.unsaved.items()})
            self.unsaved.clear()

    def report(self, means: dict[str, float]) -> None:
        step, sample = self.loop.step, self.loop.objective.sample
        assert sample is not None
        with (self.out / METRICS).open("a") as metrics:
            print(json.dumps({"step": step, "seconds": round(self.loop.seconds), **means}), file=metrics)
        sheet = to_square(torch.cat(sample[:8].unbind(), 2).nan_to_num().clamp(0, 1).cpu())
        write_image(Image.fromarray(sheet), self.out / SAMPLES)
        with SummaryWriter(str(self.out / CURVES), filename_suffix=f".{step}") as curves:
            for name, value in {"total": sum(means.values()), **means}.items():
                curves.add_scalar(f"loss/{name}", value, step)
            curves.add_image("samples", sheet, step, dataformats="HWC")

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
            raise AesfaError(f"{path}: made with another recipe or options; repeat those, or choose another folder")
        return saved
