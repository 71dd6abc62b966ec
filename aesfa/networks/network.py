"""What every network is to the engine and the trainer."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from aesfa.networks.colours import ImageNetColours

EPSILON = 1e-5

Kernels = dict[str, Tensor]
"""What a network knows of N paintings. Every tensor's first axis is N, and a name starts with its band, if any."""

Normalise = Callable[[str, Tensor], Tensor]
"""Standardises each channel of the features that have this name.

It is the only step that looks beyond a pixel's neighbourhood. A caller who supplies the statistics here turns
the network into a local stack of convolutions, which can run on tiles.
"""

Features = Sequence[Tensor]
Segment = Callable[[Any, Kernels, Normalise], Features]


@wrap_torch_function(lambda _, x: (x,))  # So that another runtime can put its own operation here.
def instance_norm(_: str, x: Tensor) -> Tensor:
    # Spelled out, it keeps the channels-last layout and trains faster on a CPU than F.instance_norm.
    x = x - x.mean((2, 3), keepdim=True)
    return x * (x.square().mean((2, 3), keepdim=True) + EPSILON).rsqrt()


def each_with_its_own(convolve: Callable[..., Tensor], x: Tensor, *kernels: Tensor) -> Tensor:
    """Convolves each picture of a batch with its own painting's kernels, or all of them with the only painting's."""
    paintings = kernels[0].shape[0]
    if paintings > 1 and x.is_cuda:  # One grouped convolution fills a GPU, and is the slower way on a CPU.
        together = torch.vmap(convolve)(x.unflatten(0, (paintings, -1)), *kernels)
        return together.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    samples = zip(x.split(x.shape[0] // paintings), *(kernel.unbind() for kernel in kernels), strict=True)
    results = [convolve(*sample) for sample in samples]
    return torch.cat(results) if len(results) > 1 else results[0]


class Network(nn.Module):
    """Both sides of a picture are multiples of `STEP`, and at least twice that."""

    STEP = 8
    NAME: ClassVar[str]
    HALO: ClassVar[int]
    """How far a segment reaches, in pixels of the photo, with the next one's layers before its normalisations."""
    NORMS: tuple[int, ...]
    """How many tensors each segment normalises. None of those in a segment depends on another."""
    HAS_BANDS: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self.colours = ImageNetColours()
        self.settings: dict[str, str] = {}
        """The arguments that build this network again."""

    def calibrate(self, paintings: Tensor) -> None:
        """Before training, fits whatever scales the network keeps to a sample of paintings."""

    def describe(self, painting: Tensor) -> Tensor:
        """The part of reading a painting that training does not change, and can therefore do ahead."""
        return painting

    def predict(self, description: Tensor) -> Kernels:
        raise NotImplementedError

    def inlet(self) -> nn.Conv2d:
        """The convolution that reads the photo."""
        raise NotImplementedError

    def segments(self) -> list[Segment]:
        """The network from the photo on, cut where little needs storing and a normalisation is about to come."""
        raise NotImplementedError

    def picture(self, x: Any, kernels: Kernels) -> Tensor:
        """The last segment's features as a picture, not yet clipped to [0, 1]."""
        raise NotImplementedError

    def predict_kernels(self, painting: Tensor) -> Kernels:
        return self.predict(self.describe(painting))

    def features(self, photo: Tensor, kernels: Kernels, normalise: Normalise = instance_norm) -> Features:
        x: Features = [photo]
        for segment in self.segments():
            x = segment(x, kernels, normalise)
        return x

    def forward(self, photo: Tensor, kernels: Kernels, normalise: Normalise = instance_norm) -> Tensor:
        return self.picture(self.features(photo, kernels, normalise), kernels)
