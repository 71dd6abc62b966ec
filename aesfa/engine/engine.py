"""Pixels in, pixels out, at any size, on the best device and precision at hand."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

import cv2
import numpy as np
import torch
from torch import Tensor

from aesfa import defaults
from aesfa.engine import programs
from aesfa.engine.runtimes import OpenVINORuntime, Runtime, TorchRuntime
from aesfa.engine.tiles import paint_in_tiles
from aesfa.errors import AesfaError
from aesfa.media.images import Pixels
from aesfa.networks.folds import folded
from aesfa.networks.hardware import default_modes, fastest_dtype, pick_device
from aesfa.networks.network import Kernels, Network

MAX_UNTILED_PIXELS = 2_500_000  # Unless CUDA can say when its memory runs out.
GPU_BATCH = 4

# Normalisation magnifies rounding errors along with the little signal there is in a faint or tiny picture.
FLAT_DEVIATION, FAINT_DEVIATION = 0.01, 24
TINY_PIXELS = 128 * 128


class Engine:
    """Holds no state from one call to the next, so threads can share it."""

    def __init__(self, network: Network, device: str, precision: str) -> None:
        if precision not in defaults.PRECISIONS:
            raise AesfaError(f"precision {precision!r} is not one of {', '.join(defaults.PRECISIONS)}")
        self.network, self.device, self.precision = network, pick_device(device), precision
        on_cpu = self.device.type == "cpu"
        self.dtype = fastest_dtype(self.device) if precision == "auto" else torch.float32
        self.torch = TorchRuntime(network, self.device)
        self.runtime: Runtime = OpenVINORuntime(network) if on_cpu else self.torch
        self.batch, self.workers = (1, 1) if on_cpu else (GPU_BATCH, 2)
        """How many frames of a video to paint in one call, and how many such calls to have under way."""

    @cached_property
    def reader(self) -> Network:
        """Every painting has its own size and is seen once, so compiling for it would not pay."""
        return folded(self.network).to(self.device)

    @default_modes()
    @torch.no_grad()
    def predict_kernels(self, painting: Pixels) -> Kernels:
        kernels = self.reader.predict_kernels(padded(painting).to(self.device).permute(0, 3, 1, 2) / 255)
        return {name: kernel.cpu().contiguous() for name, kernel in kernels.items()}

    @default_modes()
    def paint(self, photos: Sequence[Pixels], kernels: Kernels) -> list[Pixels]:
        """The photos are of one size."""
        height, width = photos[0].shape[:2]
        deviation = min(cv2.meanStdDev(photo)[1].max() for photo in photos)
        if deviation >= FLAT_DEVIATION:
            delicate = height * width < TINY_PIXELS or deviation < FAINT_DEVIATION
            painted = self.run(photos, kernels, torch.float32 if delicate else self.dtype)
            return [np.ascontiguousarray(x[:height, :width].numpy()) for x in painted]
        if len(photos) > 1:
            return [self.paint([photo], kernels)[0] for photo in photos]
        flat = self.torch.run(programs.paint_flat, {"pixels": padded(photos[0][:1, :1]), **kernels}, torch.float32)
        return [np.tile(flat["painted"][0].float().mean((0, 1)).round().byte().numpy(), (height, width, 1))]

    def run(self, photos: Sequence[Pixels], kernels: Kernels, dtype: torch.dtype) -> Sequence[Tensor]:
        batch, run = [padded(photo) for photo in photos], partial(self.runtime.run, dtype=dtype)
        if self.device.type == "cuda" or len(batch) * batch[0][..., 0].numel() <= MAX_UNTILED_PIXELS:
            with suppress(torch.OutOfMemoryError):
                pixels = torch.cat(batch) if len(batch) > 1 else batch[0]
                return run(programs.paint, {"pixels": pixels, **kernels})["painted"].unbind()
        return [paint_in_tiles(run, self.network, pixels, kernels, dtype)[0] for pixels in batch]

    @default_modes()
    def paint_bands(self, photo: Pixels, kernels: Kernels) -> list[Pixels]:
        painted = self.torch.run(programs.paint_bands, {"pixels": padded(photo), **kernels}, self.dtype)["painted"]
        return list(painted[:, : photo.shape[0], : photo.shape[1]].numpy())


def padded(pixels: Pixels) -> Tensor:
    """A batch of one, mirrored at the right and bottom to a size that the networks take."""
    bottom, right = (max(-side % Network.STEP, 2 * Network.STEP - side) for side in pixels.shape[:2])
    return torch.from_numpy(cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_REFLECT))[None]
