"""Paints a large picture piece by piece, in bounded memory and without seams.

Tiles share the whole picture's statistics. Each stage's statistics depend on those before it, so there is one
partial pass over the tiles for each stage, and then one that paints.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from aesfa.engine import programs
from aesfa.engine.runtimes import Program, Tensors
from aesfa.networks.aesfa import EPSILON, AesFA

HALO = 80  # No output pixel depends on an input pixel that is further away.
SIDE = 1152


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those among them that it answers for."""

    read: slice
    own: slice

    def inside(self, shrink: int = 1) -> slice:
        return slice((self.own.start - self.read.start) // shrink, (self.own.stop - self.read.start) // shrink)


def spans(length: int, side: int) -> Iterator[Span]:
    """All of one size, so that one compiled network serves every tile."""
    count = 1 if length <= side else -(-length // (side - 2 * HALO))
    stride = -(-length // (count * AesFA.STEP)) * AesFA.STEP
    size = min(length, stride + 2 * HALO)
    for start in range(0, length, stride):
        first = min(max(0, start - HALO), length - size)
        yield Span(slice(first, first + size), slice(start, min(start + stride, length)))


def paint_in_tiles(
    run: Callable[[Program, Tensors], Tensors], pixels: Tensor, kernels: Tensors, stages: int, side: int = SIDE
) -> Tensor:
    tiles = list(product(spans(pixels.shape[1], side), spans(pixels.shape[2], side)))
    known = dict(kernels)

    def each_tile(program: Program) -> Iterator[tuple[Span, Span, Tensors]]:
        for rows, columns in tiles:
            yield rows, columns, run(program, {"pixels": pixels[:, rows.read, columns.read], **known})

    for _ in range(stages):
        parts = defaultdict(list)
        for rows, columns, features in each_tile(programs.unmeasured_features):
            for name, x in features.items():
                shrink = (rows.read.stop - rows.read.start) // x.shape[2]
                parts[name].append(moments(x[:, :, rows.inside(shrink), columns.inside(shrink)].float()))
        for name, measured in parts.items():
            known[f"{name}.mean"], known[f"{name}.scale"] = pooled(measured)
    painted = torch.empty_like(pixels)
    for rows, columns, result in each_tile(programs.paint):
        painted[:, rows.own, columns.own] = result["painted"][:, rows.inside(), columns.inside()]
    return painted


def moments(x: Tensor) -> tuple[int, Tensor, Tensor]:
    mean = x.mean((2, 3), keepdim=True)
    return x.shape[2] * x.shape[3], mean, (x - mean).square_().mean((2, 3), keepdim=True)


def pooled(parts: list[tuple[int, Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """The mean and the reciprocal deviation of the whole, from each part's count, mean and variance."""
    counts, means, variances = zip(*parts, strict=True)
    shares = (torch.tensor(counts) / sum(counts)).view(-1, 1, 1, 1)
    mean = (shares * torch.cat(means)).sum(0, keepdim=True)
    variance = (shares * (torch.cat(variances) + (torch.cat(means) - mean).square())).sum(0, keepdim=True)
    return mean, (variance + EPSILON).rsqrt()
