"""AesFA (Kwon et al., AAAI 2024), layer for layer as its authors published it."""

from functools import partial
from typing import cast

import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.networks.network import Features, Kernels, Network, Normalise, Segment, each_with_its_own
from aesfa.networks.octave import Bands, Conv, OctConv, PerBand, UpConv, activate, depthwise, pool, up

DESCRIPTOR_CHANNELS = 128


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

    def layers(self, picture: Tensor) -> list[Bands]:
        seen: list[Bands] = []
        for layer in self:
            seen.append(layer(seen[-1] if seen else picture).map(activate))
        return seen

    def forward(self, picture: Tensor) -> Bands:
        return self.layers(picture)[-1]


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
    """A spatial and then a pointwise convolution, with predicted kernels."""

    def forward(self, x: Tensor, spatial: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
        return each_with_its_own(self.convolve, F.pad(x, (1, 1, 1, 1), "reflect"), spatial, pointwise, bias)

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
    """Between two stages: `mix` halves the channels, then `up` doubles the size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = OctConv(channels, channels // 2, 1)
        self.up = PerBand(lambda: UpConv(channels // 2, channels // 2, 3, bias=True))


class Head(nn.Module):
    """Merges the bands into one picture."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.high = Conv(channels, channels, 1)
        self.low = Conv(channels, channels, 1)
        self.rgb = Conv(channels, 3, 1, bias=True)

    def forward(self, x: Bands) -> Tensor:
        return self.rgb(self.high(x.high) + self.low(up(x.low)))


class AesFA(Network):
    """Eqs. 1 to 3. Kernels are named "band.stage.part"."""

    NAME, HALO, NORMS = "aesfa", 32, (0, 2, 2, 2)

    def __init__(self) -> None:
        super().__init__()
        self.content_encoder = Encoder()
        self.style_encoder = Encoder()
        self.stages = nn.ModuleList([AdaOct(0, 128, 1), AdaOct(1, 64, 2), AdaOct(2, 32, 4)])
        self.joins = nn.ModuleList([Grow(128), Grow(64), Head(32)])

    def aesthetic_features(self, painting: Tensor) -> list[Bands]:
        """What E_aes sees half-way and at its end, and then the descriptor."""
        middle, last = self.style_encoder.layers(self.colours(painting))[2::3]
        return [middle, last, last.map(lambda x: F.adaptive_avg_pool2d(x, 3))]

    def predict(self, description: Tensor) -> Kernels:
        descriptor = self.aesthetic_features(description)[-1]
        stages = cast(list[AdaOct], self.stages)
        return {name: kernel for stage in stages for name, kernel in stage.predict(descriptor).items()}

    def inlet(self) -> nn.Conv2d:
        return cast(Stem, self.content_encoder[0]).conv

    def segments(self) -> list[Segment]:
        return [self.encode, *(partial(self.generate, stage) for stage in range(len(self.stages)))]

    def encode(self, photo: Features, *_: object) -> Bands:
        return self.content_encoder(self.colours(photo[0]))

    def generate(self, stage: int, x: Features, kernels: Kernels, normalise: Normalise) -> Bands:
        """One stage, from the upsampling before it to the mixing after it."""
        *grows, _ = cast(list[Grow], self.joins)
        x = self.stages[stage](grows[stage - 1].up(Bands(*x)) if stage else Bands(*x), kernels, normalise)
        return grows[stage].mix(x) if stage < len(grows) else x

    def picture(self, x: Features, kernels: Kernels) -> Tensor:
        return self.colours.undo(self.joins[-1](Bands(*x)))
