"""Pixels in, pixels out, at any size, on the best device and precision at hand."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from aesfa import defaults
from aesfa.engine import programs
from aesfa.engine.levels import folded_on_levels
from aesfa.engine.runtimes import OpenVINORuntime, Runtime, TorchRuntime
from aesfa.engine.tiles import paint_in_tiles
from aesfa.errors import AesfaError
from aesfa.media.images import Pixels
from aesfa.networks.aesfa import AesFA, Kernels
from aesfa.networks.hardware import has_bfloat16, pick_device

MAX_UNTILED_PIXELS = 2_500_000

# Normalisation magnifies rounding errors along with the little signal there is in a faint or tiny picture.
FLAT_DEVIATION, FAINT_DEVIATION = 0.01, 24
TINY_PIXELS = 128 * 128


class Engine:
    """Holds no state from one call to the next, so threads can share it."""

    def __init__(self, network: AesFA, device: str, precision: str) -> None:
        if precision not in defaults.PRECISIONS:
            raise AesfaError(f"precision {precision!r} is not one of {', '.join(defaults.PRECISIONS)}")
        self.network, self.device = network, pick_device(device)
        self.dtype = torch.bfloat16 if precision == "auto" and has_bfloat16(self.device) else torch.float32
        self.torch = TorchRuntime(partial(folded_on_levels, network), self.device)
        self.runtime: Runtime = OpenVINORuntime(folded_on_levels(network)) if self.device.type == "cpu" else self.torch

    def predict_kernels(self, painting: Pixels) -> Kernels:
        # Every painting has its own size and is seen once, so compiling for it would not pay.
        return self.torch.run(programs.predict, {"pixels": padded(painting)}, torch.float32)

    def paint(self, photo: Pixels, kernels: Kernels) -> Pixels:
        height, width = photo.shape[:2]
        if cv2.meanStdDev(photo)[1].max() < FLAT_DEVIATION:
            flat = self.torch.run(programs.paint_flat, {"pixels": padded(photo[:1, :1]), **kernels}, torch.float32)
            return np.tile(flat["painted"][0, 0, 0].numpy(), (height, width, 1))
        pixels, run = padded(photo), partial(self.runtime.run, dtype=self.dtype_for(photo))
        if pixels[..., 0].numel() <= MAX_UNTILED_PIXELS:
            painted = run(programs.paint, {"pixels": pixels, **kernels})["painted"]
        else:
            painted = paint_in_tiles(run, pixels, kernels, len(self.network.stages))
        return np.ascontiguousarray(painted[0, :height, :width].numpy())

    def dtype_for(self, photo: Pixels) -> torch.dtype:
        delicate = photo[..., 0].size < TINY_PIXELS or cv2.meanStdDev(photo)[1].max() < FAINT_DEVIATION
        return torch.float32 if delicate else self.dtype


def padded(pixels: Pixels) -> Tensor:
    """A batch of one, mirrored at the right and bottom to a size that the network takes."""
    bottom, right = (max(-side % AesFA.STEP, 2 * AesFA.STEP - side) for side in pixels.shape[:2])
    return torch.from_numpy(cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_REFLECT))[None]
