"""The library's front door: a model, and what it paints."""

import copy
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import torch
from PIL import Image, ImageOps

from aesfa import defaults
from aesfa.engine.engine import Engine
from aesfa.engine.strokes import shrunk
from aesfa.errors import AesfaError
from aesfa.files import StrPath, protect
from aesfa.media import images, video_out
from aesfa.media.images import Picture
from aesfa.media.video_in import Clip, is_video
from aesfa.networks.network import Kernels
from aesfa.networks.weights import load_network
from aesfa.painter import Controls, Painter, Stream
from aesfa.style import Style, read_style

if TYPE_CHECKING:
    from aesfa.practice import Practice

LONGEST_PAINTING = 2  # Times its short side. The middle of a longer one stands for it.
REFINED_ENGINES = 3


def load(
    model: StrPath = defaults.MODEL, *, device: str = defaults.DEVICE, precision: str = defaults.PRECISION
) -> "Model":
    """Opens "aesfa", "live" or "grin", a folder of weights, the authors' `main.pth`, or a Hub id "org/name".

    `device` is "auto", "cuda", "cuda:N", "mps" or "cpu". `precision` is "auto", which takes bfloat16 where the
    hardware has it, or "float32".
    """
    return Model(Engine(load_network(model), device, precision))


class Model:
    """Made by `load`. Threads can share one."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.network = engine, engine.network.NAME
        weights = b"".join(tensor.numpy().tobytes() for tensor in engine.network.state_dict().values())
        self.weights_id = f"{zlib.crc32(weights):08x}"
        self._refined_engine = lru_cache(REFINED_ENGINES)(self._engine_with)

    def encode_style(self, painting: Style | Picture, *, size: int = defaults.STYLE_SIZE) -> Style:
        """Studies a painting at a short side of `size` pixels, or opens a saved style. Do it once, and reuse it."""
        if isinstance(painting, Style):
            return self._own(painting, "this style")
        if isinstance(painting, str | PathLike) and (saved := read_style(painting)):
            return self._own(saved, f"{painting}: the saved style")
        return Style(self.engine.predict_kernels(np.asarray(studied(painting, size))), self.network, self.weights_id)

    def refine(
        self,
        painting: Picture,
        *,
        seconds: float = defaults.REFINING_SECONDS,
        size: int = defaults.STYLE_SIZE,
        photos: Sequence[Picture] = (),
    ) -> Style:
        """A style that has practised on this painting, with your own `photos` too. The model is left as it was."""
        practice = self.practise(painting, seconds=seconds, size=size, photos=photos)
        deque(practice, 0)
        return practice.result()

    def practise(
        self,
        painting: Picture,
        *,
        seconds: float = defaults.REFINING_SECONDS,
        size: int = defaults.STYLE_SIZE,
        photos: Sequence[Picture] = (),
    ) -> "Practice":
        """`refine`, for a caller who wants to watch it or stop it early."""
        from aesfa.practice import Practice

        if isinstance(painting, str | PathLike) and read_style(painting):
            raise AesfaError(f"{painting}: refining needs the painting itself, not a saved style")
        image = studied(painting, size)
        return Practice(self.engine, self.encode_style(image, size=size), image, photos, seconds)

    def stylize(
        self, photo: Picture, style: Style | Picture, *, size: int | None = None, **controls: Unpack[Controls]
    ) -> Image.Image:
        """The photo, painted: as large as it was, or with a short side of `size`. Transparency is kept."""
        paint = Painter(self.prepare, style, **controls)
        image = images.read_image(photo)
        image = images.resized(image, images.output_size(*image.size, size))
        if image.mode == "RGB":
            return Image.fromarray(paint(np.asarray(image)))
        painted = Image.fromarray(paint(np.asarray(images.on_white(image)), np.asarray(image.convert("RGB"))))
        painted.putalpha(image.getchannel("A"))
        return painted

    def bands(self, photo: Picture, style: Style | Picture) -> tuple[Image.Image, Image.Image]:
        """What the high and the low frequency band each add to the painted photo, at the size that the network sees."""
        if not self.engine.network.HAS_BANDS:
            raise AesfaError(f"{self.network} has no frequency bands")
        engine, kernels = self.prepare(style)
        high, low = engine.paint_bands(shrunk(np.asarray(images.on_white(images.read_image(photo))), None), kernels)
        return Image.fromarray(high), Image.fromarray(low)

    def stream(self, style: Style | Picture, **controls: Unpack[Controls]) -> Stream:
        """A function that paints one viewer's frames in order: uint8 RGB (H, W, 3) in, and the same out."""
        return Stream(Painter(self.prepare, style, **controls))

    def stylize_file(
        self,
        source: StrPath,
        target: StrPath,
        style: Style | Picture,
        *,
        size: int | None = None,
        start: float = 0,
        end: float | None = None,
        progress: Callable[[int, int], object] = lambda done, total: None,
        **controls: Unpack[Controls],
    ) -> None:
        """Paints a picture or a video into `target`, whose suffix says which. It appears whole or not at all.

        A video keeps its sound and timing, from `start` to `end` in seconds. `progress` hears of each frame, and can
        raise to cancel.
        """
        source, target = Path(source), Path(target)
        inputs = [source, style, controls.get("mask"), *(x for region in controls.get("regions", ()) for x in region)]
        protect((Path(x) for x in inputs if isinstance(x, str | PathLike)), [target])
        if video_out.makes_video(source, target):
            video_out.rewrite(Clip(source, size, start, end), target, self.stream(style, **controls).map, progress)
        else:
            photo = Clip(source, None, start, end).first_frame() if is_video(source) else source
            images.write_image(self.stylize(photo, style, size=size, **controls), target)

    def prepare(self, style: Style | Picture) -> tuple[Engine, Kernels]:
        """What paints a style. One that has weights of its own gets an engine of its own."""
        style = self.encode_style(style)
        return self._refined_engine(style) if style.changes else self.engine, style.kernels

    def _engine_with(self, style: Style) -> Engine:
        network = copy.deepcopy(self.engine.network)
        with torch.no_grad():
            for name, change in style.changes.items():
                network.get_parameter(name).add_(change)
        return Engine(network, str(self.engine.device), self.engine.precision)

    @cached_property
    def _kernel_shapes(self) -> dict[str, torch.Size]:
        return {name: x.shape for name, x in self.engine.predict_kernels(np.zeros((1, 1, 3), np.uint8)).items()}

    def _own(self, style: Style, name: str) -> Style:
        if style.network != self.network:
            raise AesfaError(f"{name} was made for the {style.network!r} model, not for {self.network!r}")
        if style.weights_id != self.weights_id:
            raise AesfaError(f"{name} was made by a model with other weights; make it again from its painting")
        shapes = {name: x.shape for name, x in self.engine.network.named_parameters()} if style.changes else {}
        if {key: x.shape for key, x in style.kernels.items()} != self._kernel_shapes or any(
            shapes.get(key) != x.shape for key, x in style.changes.items()
        ):
            raise AesfaError(f"{name} is damaged (it does not fit the network)")
        return style


def studied(painting: Picture, size: int) -> Image.Image:
    """The painting as the network is shown it."""
    sizes = defaults.STYLE_SIZES
    if not isinstance(size, Integral) or size not in sizes:
        raise AesfaError(f"the style size must be a whole number from {sizes[0]} to {sizes[-1]}, not {size}")
    image = images.on_white(images.read_image(painting))
    width, height = (min(side, LONGEST_PAINTING * size) for side in images.size_for(*image.size, size))
    return ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS)
