"""Paints a large picture piece by piece, in bounded memory and without seams.

Tiles share the whole picture's statistics, and each segment's statistics depend on those before it. So the picture
goes through one segment at a time, and only the few features between two segments are stored whole.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aesfa.engine.programs import STORED, Advance
from aesfa.engine.runtimes import Program, Tensors
from aesfa.networks.network import EPSILON, Network

SIDE = 896


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those among them that it answers for."""

    read: slice
    own: slice

    @property
    def inside(self) -> slice:
        return slice(self.own.start - self.read.start, self.own.stop - self.read.start)


def spans(length: int, side: int, halo: int) -> Iterator[Span]:
    """All of one size, so that one compiled network serves every tile."""
    count = 1 if length <= side else -(-length // (side - 2 * halo))
    stride = -(-length // (count * Network.STEP)) * Network.STEP
    size = min(length, stride + 2 * halo)
    for start in range(0, length, stride):
        first = min(max(0, start - halo), length - size)
        yield Span(slice(first, first + size), slice(start, min(start + stride, length)))


def part(x: Tensor, rows: slice, columns: slice, shrink: int) -> Tensor:
    """Of features (1, H, W, C) at 1/`shrink` of the picture's size, the part under those pixels."""
    return x[:, rows.start // shrink : rows.stop // shrink, columns.start // shrink : columns.stop // shrink]


def paint_in_tiles(
    run: Callable[[Program, Tensors], Tensors],
    network: Network,
    pixels: Tensor,
    kernels: Tensors,
    storage: torch.dtype,
    side: int = SIDE,
) -> Tensor:
    height, width = pixels.shape[1:3]
    tiles = list(product(spans(height, side, network.HALO), spans(width, side, network.HALO)))
    tile_height = tiles[0][0].read.stop
    whole, known = {"pixels": pixels}, kernels
    for segment in range(len(network.NORMS)):
        program = Advance(segment, storage, tile_height // network.STEP)
        following: Tensors = {}
        statistics = Statistics()
        for rows, columns in tiles:
            own = {name: part(x, rows.read, columns.read, height // x.shape[1]) for name, x in whole.items()}
            results = run(program, own | known)
            statistics.add(results, rows, columns)
            for index, x in enumerate(x for name, x in results.items() if "/" not in name):
                name, shrink = f"{STORED}{index}", tile_height // x.shape[1]
                if name not in following:
                    following[name] = large(x.dtype, 1, height // shrink, width // shrink, x.shape[3])
                part(following[name], rows.own, columns.own, shrink).copy_(part(x, rows.inside, columns.inside, shrink))
        whole, known = following, kernels | statistics.of_the_whole()
    return whole[f"{STORED}0"]


def large(dtype: torch.dtype, *shape: int) -> Tensor:
    """NumPy asks for huge pages, which are several times faster to write for the first time."""
    return torch.from_numpy(np.empty(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)


class Statistics:
    """Sums the moments that `Advance` finds in each tile."""

    def __init__(self) -> None:
        self.sums: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, found: Tensors, rows: Span, columns: Span) -> None:
        for name in (key.removesuffix("/pivot") for key in found if key.endswith("/pivot")):
            pivot = found[f"{name}/pivot"].double().flatten()
            blocks = (found[f"{name}/{moment}"] for moment in ("first", "second"))
            first, second = (part(x, rows.inside, columns.inside, Network.STEP).float() for x in blocks)
            count = torch.full_like(pivot, first[..., 0].numel())
            a, b = (x.sum(1).sum((0, 1)).double() for x in (first, second))
            self.sums[name].append(torch.stack([count, a, b + 2 * a * pivot - count * pivot**2]))

    def of_the_whole(self) -> Tensors:
        """Each mean and reciprocal deviation."""
        known: Tensors = {}
        for name, parts in self.sums.items():
            count, total, squares = torch.stack(parts).sum(0).view(3, 1, -1, 1, 1)
            variance = (squares / count - (total / count) ** 2).clamp(min=0)
            known |= {f"{name}.mean": (total / count).float(), f"{name}.scale": (variance + EPSILON).rsqrt().float()}
        return known
