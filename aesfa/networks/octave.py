"""Octave convolutions (Chen et al. 2019): features kept as two frequency bands."""

from collections.abc import Callable
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn


class Bands(NamedTuple):
    """The low band has the high band's channels, at half its height and width."""

    high: Tensor
    low: Tensor

    def map(self, function: Callable[[Tensor], Tensor]) -> "Bands":
        return Bands(function(self.high), function(self.low))


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.01)


def pool(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2)


def up(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class Conv(nn.Conv2d):
    """A convolution that keeps the size, by reflection."""

    def __init__(
        self, inputs: int, outputs: int, size: int, *, stride: int = 1, groups: int = 1, bias: bool = False
    ) -> None:
        padding_mode = "reflect" if size > 1 else "zeros"
        super().__init__(inputs, outputs, size, stride, size // 2, 1, groups, bias, padding_mode)  # type: ignore[arg-type]


class UpConv(Conv):
    """Doubles the size, then convolves."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(up(x))


class OctConv(nn.Module):
    """Eq. 4: each band is convolved, and receives a convolution of the other."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.high = Conv(inputs, outputs, size)
        self.low = Conv(inputs, outputs, size)
        self.low_to_high = UpConv(inputs, outputs, size)
        self.high_to_low = Conv(inputs, outputs, size)

    def forward(self, x: Bands) -> Bands:
        return Bands(
            self.high(x.high) + self.low_to_high(x.low),
            self.low(x.low) + self.high_to_low(pool(x.high)),
        )


class PerBand(nn.Module):
    """One layer for each band, with no exchange between them."""

    def __init__(self, layer: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.high, self.low = layer(), layer()

    def forward(self, x: Bands) -> Bands:
        return Bands(self.high(x.high), self.low(x.low))


def depthwise(channels: int, stride: int = 1) -> PerBand:
    return PerBand(lambda: Conv(channels, channels, 3, stride=stride, groups=channels))
