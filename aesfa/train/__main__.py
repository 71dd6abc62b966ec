"""Train a model. Run the same command again to resume; Ctrl-C saves first."""

import argparse
import ctypes
import platform
import signal
import sys
from pathlib import Path

from tqdm import tqdm

from aesfa.networks.hardware import pick_device
from aesfa.terminal import INTERRUPTED, add_device_option, exit_status, positive
from aesfa.train.data import Folder
from aesfa.train.loop import Run
from aesfa.train.recipe import load_recipe


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m aesfa.train", description=__doc__)
    parser.add_argument("recipe", help="'aesfa', or a recipe file")
    parser.add_argument("--photos", type=Path, required=True, metavar="DIR", help="folder of photos")
    parser.add_argument("--styles", type=Path, required=True, metavar="DIR", help="folder of paintings")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder for checkpoint and weights")
    parser.add_argument("--steps", type=positive, metavar="N", help="stretch or shrink the recipe to N steps")
    add_device_option(parser)
    return parser.parse_args()


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and faulting them in again is a quarter of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def main() -> int:
    args = parse()
    recipe = load_recipe(args.recipe)
    recipe = recipe.lasting(args.steps or recipe.steps)
    folders = Folder(args.photos), Folder(args.styles)
    keep_freed_memory()
    run = Run(recipe, *folders, args.out, pick_device(args.device))
    stops: list[int] = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: stops.append(number))
    with tqdm(total=recipe.steps, initial=run.step, unit="step", mininterval=1, smoothing=0.02) as bar:
        for loss in run:
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
            if stops:
                break
    run.save()
    for folder in folders:
        if folder.skipped:
            print(f"{folder.folder}: skipped {len(folder.skipped)} unreadable or tiny pictures")
    print(f"Saved step {run.step} of {recipe.steps} in {args.out}")
    return INTERRUPTED if stops else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
