"""The same layers with fewer multiplications: a third less work, and the same result up to rounding.

Each class here replaces the `forward` of one layer and keeps its parameters, so a folded network trains,
saves and loads like the plain one.
"""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.networks.aesfa import AdaConv, Head, Stem
from aesfa.networks.octave import Bands, UpConv, up


def spread(weight: Tensor) -> Tensor:
    """The kernel convolved with a 2×2 block of ones."""
    rows = F.pad(weight, (0, 0, 1, 0)) + F.pad(weight, (0, 0, 0, 1))
    return F.pad(rows, (1, 0)) + F.pad(rows, (0, 1))


class FoldedUpConv(UpConv):
    """A 1×1 commutes with upsampling, and a 3×3 after it sees only 2×2 distinct values."""

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size == (1, 1):
            return up(F.conv2d(x, self.weight, self.bias))
        # Reflecting a doubled picture by one pixel repeats its edge.
        padded = F.pad(x, (1, 1, 1, 1), "replicate")
        weight = spread(self.weight).flip(2, 3).transpose(0, 1)
        return F.conv_transpose2d(padded, weight, self.bias, stride=2, padding=3)


class FoldedStem(Stem):
    """With no activation between its layers, each band is one strided convolution of the picture."""

    STRIP = 12  # The first row of either band depends on this many rows of the picture.

    def forward(self, picture: Tensor) -> Bands:
        pooled_low = up(self.low.weight) / 4
        inner = Bands(self.convolve(picture, self.high.weight, 2, 4), self.convolve(picture, pooled_low, 4, 5))
        # The first row and column read reflected features, which no kernel on the picture can express.
        top, left = super().forward(picture[:, :, : self.STRIP]), super().forward(picture[:, :, :, : self.STRIP])
        return Bands(
            *(
                torch.cat([row[:, :, :1], torch.cat([column[:, :, 1:, :1], rest[:, :, 1:, 1:]], 3)], 2)
                for row, column, rest in zip(top, left, inner, strict=True)
            )
        )

    def convolve(self, picture: Tensor, second: Tensor, stride: int, padding: int) -> Tensor:
        assert self.conv.bias is not None
        weight = F.conv_transpose2d(second, self.conv.weight)
        return F.conv2d(picture, weight, second.sum((2, 3)) @ self.conv.bias, stride, padding)


class FoldedAdaConv(AdaConv):
    """The pointwise kernel mixes the spatial kernels, not every pixel."""

    LANES = 16  # Narrower groups waste a CPU's vectors, so they are joined, with zeros between them.

    def convolve(self, x: Tensor, spatial: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
        channels, width = spatial.shape[:2]
        merged = pointwise.reshape(-1, width, width) @ spatial.reshape(-1, width, width * 9)
        if 1 < width < self.LANES:
            own = torch.eye(self.LANES // width, dtype=spatial.dtype, device=spatial.device)
            merged, width = merged.reshape(-1, len(own), width, 1, width * 9) * own[:, None, :, None], self.LANES
        return F.conv2d(x, merged.reshape(channels, width, 3, 3), bias, groups=channels // width)


class FoldedHead(Head):
    """Each band goes straight to RGB, at its own size."""

    def forward(self, x: Bands) -> Tensor:
        high, low = (F.conv_transpose2d(self.rgb.weight, band.weight) for band in (self.high, self.low))
        return F.conv2d(x.high, high, self.rgb.bias) + up(F.conv2d(x.low, low))


FOLDS: dict[type[nn.Module], type[nn.Module]] = {
    fold.__mro__[1]: fold for fold in (FoldedUpConv, FoldedStem, FoldedAdaConv, FoldedHead)
}


def folded[AnyModule: nn.Module](network: AnyModule) -> AnyModule:
    """A copy of the network with every layer that has a fold replaced by it."""
    network = copy.deepcopy(network)
    for layer in network.modules():
        layer.__class__ = FOLDS.get(type(layer), type(layer))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
