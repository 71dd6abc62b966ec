"""Train a model. Run the same command again to resume; Ctrl-C saves first."""

import argparse
import json
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from tqdm import tqdm

from aesfa.networks.hardware import keep_freed_memory, pick_device
from aesfa.terminal import INTERRUPTED, add_device_option, exit_status, positive
from aesfa.train.data import Folder
from aesfa.train.recipe import Recipe, load_recipe
from aesfa.train.run import Run


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m aesfa.train", description=__doc__)
    add = parser.add_argument
    add("recipe", help="aesfa, live, grin, aesfa-paper, grin-paper, or a recipe file")
    add("--photos", type=Path, required=True, metavar="DIR", help="folder of photos")
    add("--styles", type=Path, required=True, metavar="DIR", help="folder of paintings")
    add("--out", type=Path, required=True, metavar="DIR", help="folder for checkpoint and weights")
    add("--steps", type=positive, metavar="N", help="stretch or shrink the recipe to N steps")
    add("--minutes", type=float, metavar="X", help="skip ahead in the schedule as needed, to end in this time")
    add("--model", metavar="MODEL", help="fine-tune this model, with the recipe's last phase alone")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting, such as loss.content=0.3")
    add_device_option(parser)
    return parser.parse_args()


def recipe_for(args: argparse.Namespace) -> Recipe:
    options = {"minutes": args.minutes, "model": args.model}
    changes = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in options.items() if value is not None]
    recipe = load_recipe(args.recipe, [*args.set, *changes])
    if args.model:
        recipe = recipe.model_copy(update={"phases": recipe.phases[-1:]})
    return recipe.lasting(args.steps) if args.steps else recipe


def device_for(name: str) -> torch.device:
    """Under torchrun, each process takes a GPU of its own and joins the others."""
    device = pick_device(name)
    if dist.is_torchelastic_launched():
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def main() -> int:
    args = parse()
    recipe, folders = recipe_for(args), (Folder(args.photos), Folder(args.styles))
    keep_freed_memory()
    run = Run(recipe, *folders, args.out, device_for(args.device))
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: run.loop.stop())
    done = round(run.loop.position)
    with tqdm(
        total=recipe.steps, initial=done, unit="step", mininterval=1, smoothing=0.02, disable=not run.leads
    ) as bar:
        for loss in run:
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update(round(run.loop.position) - bar.n)
    if dist.is_initialized():
        dist.destroy_process_group()
    for folder in folders:
        if folder.skipped:
            print(f"{folder.folder}: skipped {len(folder.skipped)} unreadable or tiny pictures")
    if run.leads:
        print(f"Saved step {run.loop.step} in {args.out}")
    return INTERRUPTED if run.loop.position < recipe.steps else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
