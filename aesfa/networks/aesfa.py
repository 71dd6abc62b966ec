"""AesFA (Kwon et al., AAAI 2024), layer for layer as its authors published it."""

from collections.abc import Callable
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from aesfa.networks.imagenet import ImageNetColours
from aesfa.networks.octave import Bands, Conv, OctConv, PerBand, UpConv, activate, depthwise, pool, up

DESCRIPTOR_CHANNELS = 128
EPSILON = 1e-5

Kernels = dict[str, Tensor]
"""What a network knows of N paintings, by "band.stage.part". Every tensor's first axis is N."""

Normalise = Callable[[str, Tensor], Tensor]
"""Standardises each channel of the features at "band.stage".

It is the only step that looks beyond a pixel's neighbourhood. A caller who supplies the statistics here turns
the network into a local stack of convolutions, which can run on tiles.
"""


@wrap_torch_function(lambda _, x: (x,))  # So that another runtime can put its own operation here.
def instance_norm(_: str, x: Tensor) -> Tensor:
    # Spelled out, it keeps the channels-last layout and trains faster on a CPU than F.instance_norm.
    x = x - x.mean((2, 3), keepdim=True)
    return x * (x.square().mean((2, 3), keepdim=True) + EPSILON).rsqrt()


class Stem(nn.Module):
    """Splits a picture into bands, at a half and a quarter of its size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 64, 7, padding=3)
        self.high = Conv(64, 32, 3, stride=2)
        self.low = Conv(64, 32, 3, stride=2)

    def forward(self, picture: Tensor) -> Bands:
        x = self.conv(picture)
        return Bands(self.high(x), self.low(pool(x)))


class Encoder(nn.Sequential):
    """E_c and E_aes of Eq. 1: a MobileNet made of octave convolutions."""

    def __init__(self) -> None:
        super().__init__(
            Stem(),
            OctConv(32, 64, 1),
            OctConv(64, 64, 3),
            depthwise(64, stride=2),
            OctConv(64, 128, 1),
            OctConv(128, DESCRIPTOR_CHANNELS, 3),
        )

    def forward(self, picture: Tensor) -> Bands:
        stem, *layers = self
        x: Bands = stem(picture).map(activate)
        for layer in layers:
            x = layer(x).map(activate)
        return x


class KernelPredictor(nn.Module):
    """K of Eq. 2, for one band of one stage. Its kernels mix channels in groups of `width`."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.shape = (channels, width)
        self.spatial = Conv(DESCRIPTOR_CHANNELS, channels * width, 3, bias=True)
        self.pointwise = Conv(DESCRIPTOR_CHANNELS, channels * width, 1, bias=True)
        self.bias = Conv(DESCRIPTOR_CHANNELS, channels, 1, bias=True)

    def forward(self, descriptor: Tensor) -> Kernels:
        mean = descriptor.mean((2, 3), keepdim=True)
        return {
            "spatial": self.spatial(descriptor).unflatten(1, self.shape),
            "pointwise": self.pointwise(mean).unflatten(1, self.shape),
            "bias": self.bias(mean).flatten(1),
        }


class AdaConv(nn.Module):
    """Convolves each picture of a batch with its own painting's kernels."""

    def forward(self, x: Tensor, spatial: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
        padded = F.pad(x, (1, 1, 1, 1), "reflect")
        samples = zip(padded.split(1), spatial.unbind(), pointwise.unbind(), bias.unbind(), strict=True)
        return torch.cat([self.convolve(*sample) for sample in samples])

    def convolve(self, x: Tensor, spatial: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
        groups = spatial.shape[0] // spatial.shape[1]
        return F.conv2d(F.conv2d(x, spatial, groups=groups), pointwise, bias, groups=groups)


class AdaOct(nn.Module):
    """Figure 3: AdaConv in each band, then learned convolutions that are the same for every painting."""

    def __init__(self, stage: int, channels: int, width: int) -> None:
        super().__init__()
        self.stage = stage
        self.predictor = PerBand(lambda: KernelPredictor(channels, width))
        self.adaptive = AdaConv()
        self.dense = PerBand(lambda: Conv(channels, channels, 3, bias=True))
        self.depthwise = depthwise(channels)

    def predict(self, descriptor: Bands) -> Kernels:
        return {
            f"{band}.{self.stage}.{part}": kernel
            for band, kernels in self.predictor(descriptor)._asdict().items()
            for part, kernel in kernels.items()
        }

    def forward(self, x: Bands, kernels: Kernels, normalise: Normalise) -> Bands:
        def adapt(band: str, features: Tensor) -> Tensor:
            name = f"{band}.{self.stage}"
            own = (kernels[f"{name}.{part}"] for part in ("spatial", "pointwise", "bias"))
            return self.adaptive(normalise(name, features), *own)

        x = Bands(adapt("high", x.high), adapt("low", x.low))
        return self.depthwise(self.dense(x).map(activate)).map(activate)


class Grow(nn.Module):
    """Between two stages: half the channels, twice the size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = OctConv(channels, channels // 2, 1)
        self.up = PerBand(lambda: UpConv(channels // 2, channels // 2, 3, bias=True))

    def forward(self, x: Bands) -> Bands:
        return self.up(self.mix(x))


class Head(nn.Module):
    """Merges the bands into one picture."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.high = Conv(channels, channels, 1)
        self.low = Conv(channels, channels, 1)
        self.rgb = Conv(channels, 3, 1, bias=True)

    def forward(self, x: Bands) -> Tensor:
        return self.rgb(self.high(x.high) + self.low(up(x.low)))


class AesFA(nn.Module):
    """Eqs. 1 to 3. Both sides of a picture are multiples of `STEP`, and at least twice that."""

    STEP = 8

    def __init__(self) -> None:
        super().__init__()
        self.colours = ImageNetColours()
        self.content_encoder = Encoder()
        self.style_encoder = Encoder()
        self.stages = nn.ModuleList([AdaOct(0, 128, 1), AdaOct(1, 64, 2), AdaOct(2, 32, 4)])
        self.joins = nn.ModuleList([Grow(128), Grow(64), Head(32)])

    def predict_kernels(self, painting: Tensor) -> Kernels:
        descriptor = self.style_encoder(self.colours(painting)).map(lambda x: F.adaptive_avg_pool2d(x, 3))
        stages = cast(list[AdaOct], self.stages)
        return {name: kernel for stage in stages for name, kernel in stage.predict(descriptor).items()}

    def forward(self, photo: Tensor, kernels: Kernels, normalise: Normalise = instance_norm) -> Tensor:
        """The painted photo, not yet clipped to [0, 1]."""
        x = self.content_encoder(self.colours(photo))
        for stage, join in zip(self.stages, self.joins, strict=True):
            x = join(stage(x, kernels, normalise))
        return self.colours.undo(x)
