"""A style and the controls that go with it, applied to a picture or to one viewer's frames."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain, islice
from numbers import Real
from operator import call
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from aesfa import defaults
from aesfa.engine.engine import Engine
from aesfa.engine.finish import in_own_colours, laid_over, softened
from aesfa.engine.steady import Steadier
from aesfa.engine.strokes import enlarged, shrunk
from aesfa.errors import AesfaError, check_range
from aesfa.media.images import Picture, Pixels, checked_pixels, name_of, read_mask
from aesfa.networks.network import Kernels
from aesfa.pipeline import in_order
from aesfa.style import Style

SHAPE_TOLERANCE = 0.03


class Controls(TypedDict, total=False):
    strength: float
    """From 0, the untouched photo, to 1, fully painted."""
    keep_colours: bool
    """Takes only the painting's brushwork."""
    stroke_size: float | None
    """1 sends every pixel through the network, and 2 makes strokes twice as large. By default it is 1 up to a short
    side of 1024, and grows in proportion beyond."""
    mask: Picture | None
    """Where to paint: its white parts or, if it has transparency, its opaque ones."""
    regions: Sequence[tuple[Picture, Style | Picture]]
    """Pairs of a mask and a style, each painted over what came before."""


class Layer(NamedTuple):
    engine: Engine
    kernels: Kernels
    share: Callable[[int, int], float | NDArray[np.float32]]
    """How much of this layer shows in a picture of that width and height."""


class Painter:
    """Paints pictures that have nothing to do with each other."""

    def __init__(
        self,
        prepare: Callable[[Style | Picture], tuple[Engine, Kernels]],
        style: Style | Picture,
        *,
        strength: float = defaults.STRENGTH,
        keep_colours: bool = defaults.KEEP_COLOURS,
        stroke_size: float | None = None,
        mask: Picture | None = None,
        regions: Sequence[tuple[Picture, Style | Picture]] = (),
    ) -> None:
        check_range("the strength", strength, 0, 1)
        if stroke_size is not None and not (isinstance(stroke_size, Real) and 1 <= stroke_size < math.inf):
            raise AesfaError(f"the stroke size must be 1 or more, not {stroke_size}")
        if not all(isinstance(region, tuple | list) and len(region) == 2 for region in regions):
            raise AesfaError("regions are pairs of a mask and a style")
        self.strength, self.keep_colours, self.stroke_size = float(strength), keep_colours, stroke_size
        self.layers = [Layer(*prepare(own), share_by(where)) for where, own in [(mask, style), *regions]]

    def __call__(self, photo: Pixels, unpainted: Pixels | None = None) -> Pixels:
        """`unpainted` is what shows where there is no paint, if that is not `photo` itself."""
        photo, small = self.seen(photo)
        return self.finish(photo, small, self.paint([small])[0], unpainted)

    def seen(self, photo: Pixels) -> tuple[Pixels, Pixels]:
        """The photo, and what the network sees of it."""
        photo = np.ascontiguousarray(checked_pixels(photo))
        return photo, shrunk(photo, self.stroke_size)

    def paint(self, small: Sequence[Pixels]) -> list[Sequence[Pixels]]:
        """The network's part: for each photo, each layer's paint."""
        return list(zip(*(layer.engine.paint(small, layer.kernels) for layer in self.layers), strict=True))

    def finish(self, photo: Pixels, small: Pixels, paint: Sequence[Pixels], unpainted: Pixels | None = None) -> Pixels:
        result = unpainted = photo if unpainted is None else unpainted
        for layer, painted in zip(self.layers, paint, strict=True):
            painted = enlarged(painted, small, photo)
            painted = in_own_colours(painted, photo) if self.keep_colours else painted
            result = laid_over(result, painted, layer.share(photo.shape[1], photo.shape[0]))
        return laid_over(unpainted, result, self.strength)


class Stream:
    """Made by `Model.stream`. Call it with one viewer's frames in order: uint8 RGB (H, W, 3) in, and the same out."""

    def __init__(self, painter: Painter) -> None:
        self.painter = painter
        self.steadiers = [Steadier() for _ in painter.layers]

    def __call__(self, frame: Pixels) -> Pixels:
        frame, small = self.painter.seen(frame)
        with ThreadPoolExecutor(1) as helper:
            following = helper.submit(self.follow, small)
            paint = self.painter.paint([small])[0]
        return self.painter.finish(frame, small, list(map(call, following.result(), paint)))

    def map(self, frames: Iterable[Pixels]) -> Generator[Pixels]:
        """The same as a call for each frame, but working ahead, and on a GPU in batches. Frames are of one size."""

        def begin(batch: list[Pixels]) -> list[tuple[Pixels, Pixels, Sequence[Pixels]]]:
            whole, small = zip(*map(self.painter.seen, batch), strict=True)
            return list(zip(whole, small, self.painter.paint(small), strict=True))

        engine, remaining = self.painter.layers[0].engine, iter(frames)
        batches = iter(lambda: list(islice(remaining, engine.batch)), [])
        with closing(in_order(begin, batches, engine.workers)) as begun:
            for frame, small, paint in chain.from_iterable(begun):
                yield self.painter.finish(frame, small, list(map(call, self.follow(small), paint)))

    def follow(self, small: Pixels) -> list[Callable[[Pixels], Pixels]]:
        return [steadier.follow(small) for steadier in self.steadiers]


def share_by(mask: Picture | None) -> Callable[[int, int], float | NDArray[np.float32]]:
    if mask is None:
        return lambda width, height: 1.0
    return lru_cache(1)(partial(fitted, read_mask(mask), name_of(mask, "the mask")))


def fitted(mask: NDArray[np.uint8], name: str, width: int, height: int) -> NDArray[np.float32]:
    rows, columns = mask.shape
    if abs(columns * height - rows * width) > SHAPE_TOLERANCE * rows * width + max(rows, columns):
        raise AesfaError(f"{name}: a mask of {columns}×{rows} has another shape than the picture, {width}×{height}")
    return softened(mask, width, height)
