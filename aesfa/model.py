"""The library's front door: a model, and what it paints."""

import zlib
from collections.abc import Callable
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from aesfa import defaults
from aesfa.engine.engine import Engine
from aesfa.engine.steady import Steadier
from aesfa.engine.strokes import check_stroke_size, with_strokes
from aesfa.errors import AesfaError
from aesfa.files import StrPath, protect
from aesfa.locate import locate_weights
from aesfa.media import images, video_out
from aesfa.media.images import Picture, Pixels
from aesfa.media.video_in import Clip
from aesfa.networks.weights import load_network
from aesfa.style import Style

LONGEST_PAINTING = 2  # Times its short side. The middle of a longer one stands for it.


def load(
    model: StrPath = defaults.MODEL, *, device: str = defaults.DEVICE, precision: str = defaults.PRECISION
) -> "Model":
    """Opens "aesfa" (the shipped weights), a folder of weights, the authors' `main.pth`, or a Hub id "org/name".

    `device` is "auto", "cuda", "cuda:N", "mps" or "cpu". `precision` is "auto", which takes bfloat16 where the
    hardware has it, or "float32".
    """
    return Model(Engine(load_network(locate_weights(model)), device, precision))


class Model:
    """Made by `load`. Threads can share one."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        weights = b"".join(tensor.numpy().tobytes() for tensor in engine.network.state_dict().values())
        self.weights_id = f"{zlib.crc32(weights):08x}"

    def encode_style(self, painting: Picture, *, size: int = defaults.STYLE_SIZE) -> Style:
        """Studies a painting at a short side of `size` pixels. Do it once, and reuse the style."""
        sizes = defaults.STYLE_SIZES
        if not isinstance(size, Integral) or size not in sizes:
            raise AesfaError(f"the style size must be a whole number from {sizes[0]} to {sizes[-1]}, not {size}")
        image = images.on_white(images.read_image(painting))
        width, height = (min(side, LONGEST_PAINTING * size) for side in images.size_for(*image.size, size))
        image = ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS)
        return Style(self.engine.predict_kernels(np.asarray(image)), self.weights_id)

    def stylize(
        self, photo: Picture, style: Style | Picture, *, size: int | None = None, stroke_size: float | None = None
    ) -> Image.Image:
        """The photo, painted: as large as it was, or with a short side of `size`. Transparency is kept.

        A `stroke_size` of 1 sends every pixel through the network, and 2 makes strokes twice as large. By default
        it is 1 up to a short side of 1024, and grows in proportion beyond.
        """
        paint = self._painter(style, stroke_size)
        image = images.read_image(photo)
        size_out = images.output_size(*image.size, size)
        painted = Image.fromarray(paint(np.asarray(images.resized(images.on_white(image), size_out))))
        if image.mode == "RGBA":
            painted.putalpha(images.resized(image.getchannel("A"), size_out))
        return painted

    def stream(self, style: Style | Picture, *, stroke_size: float | None = None) -> Callable[[Pixels], Pixels]:
        """A function that paints one viewer's frames in order: uint8 RGB (H, W, 3) in, and the same out."""
        paint, steady = self._painter(style, stroke_size), Steadier()
        return lambda frame: paint(steady(np.ascontiguousarray(images.checked_pixels(frame))))

    def stylize_file(
        self,
        source: StrPath,
        target: StrPath,
        style: Style | Picture,
        *,
        size: int | None = None,
        stroke_size: float | None = None,
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> None:
        """Paints a picture or a video into `target`, whose suffix says which. It appears whole or not at all.

        A video keeps its sound and timing. `progress` hears of each frame, and can raise to cancel.
        """
        source, target = Path(source), Path(target)
        protect([source, *([Path(style)] if isinstance(style, str | PathLike) else [])], [target])
        if video_out.is_video_target(target):
            clip = Clip(source, size)
            video_out.rewrite(clip, target, self.stream(style, stroke_size=stroke_size), progress)
        else:
            images.write_image(self.stylize(source, style, size=size, stroke_size=stroke_size), target)

    def _painter(self, style: Style | Picture, stroke_size: float | None) -> Callable[[Pixels], Pixels]:
        check_stroke_size(stroke_size)
        if not isinstance(style, Style):
            style = self.encode_style(style)
        if style.weights_id != self.weights_id:
            raise AesfaError("this style was made by a model with other weights; encode its painting again")
        return partial(with_strokes, partial(self.engine.paint, kernels=style.kernels), stroke_size=stroke_size)
