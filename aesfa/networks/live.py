"""Our own network for video on a CPU: AesFA's two bands, at a quarter and an eighth of the resolution.

A style is studied once and used for thousands of frames, so nearly all the weights are on the painting's side.
They predict whole kernels for a short, plain stack of convolutions.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.networks.colours import PALETTE, palette_in, palette_of
from aesfa.networks.network import Features, Kernels, Network, Normalise, Segment, each_with_its_own
from aesfa.networks.octave import Bands, Conv, pool, up
from aesfa.networks.vgg import VGG, VGG16, seen_in_patches

HIGH, LOW = 48, 96
CELL = 4  # The pixels, each way, that one position of the high band stands for.
CODE, RANK = 256, 128
MOMENTS = 2 * (64 + 128 + 256 + 512)


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


class StyledConv(nn.Module):
    """Predicts a 3×3 kernel: a base, plus a painting's own mix from a dictionary of filters, with its own gains."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.base = nn.Parameter(torch.randn(channels, channels * 9) * 0.3 / (channels * 9) ** 0.5)
        self.filters = nn.Parameter(torch.randn(RANK, channels * 9) / (channels * 9) ** 0.5)
        self.spread = nn.Parameter(torch.randn(channels, RANK) * 0.7 / RANK**0.5)
        self.parts = (RANK, channels, channels, channels)
        self.identity: Tensor
        self.register_buffer("identity", nn.init.dirac_(torch.empty(channels, channels, 3, 3)).flatten(1), False)

    def forward(self, code: Tensor) -> Kernels:
        mix, gain_in, gain_out, bias = code.split(self.parts, 1)
        weight = (self.identity + self.base + (self.spread * mix[:, None]) @ self.filters).unflatten(2, (-1, 9))
        weight = (weight * (1 + 0.5 * gain_in)[:, None, :, None]).flatten(2)
        # Each filter's size is set by its own gain alone. Otherwise all these factors compound, and training diverges.
        weight = weight * ((1 + 0.5 * gain_out)[:, :, None] * (weight * weight).sum(2, keepdim=True).rsqrt())
        return {"weight": weight.unflatten(2, (-1, 3, 3)), "bias": 0.5 * bias}


class Predictor(nn.Module):
    """From a painting's description to the numbers that steer all the layers."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Linear(MOMENTS + PALETTE, CODE), nn.LayerNorm(CODE))
        self.think = nn.Sequential(
            nn.Linear(CODE, 2 * CODE), nn.LayerNorm(2 * CODE), nn.GELU(), nn.Linear(2 * CODE, CODE)
        )
        self.write = nn.Sequential(nn.LayerNorm(CODE), nn.Linear(CODE, outputs))

    def forward(self, description: Tensor) -> Tensor:
        code = self.read(description)
        return self.write(code + self.think(code))


class Live(Network):
    """Brushwork is in the kernels of all the layers, and a blend takes those from its `high` painting.

    The stack paints in whitened colours. The `low` painting's colour mean and covariance are applied last.
    """

    NAME, HALO, NORMS = "live", 48, (0, 2, 1)
    FINE_BEFORE, COARSE, FINE_AFTER = ("fine0",), ("coarse0", "coarse1", "coarse2", "coarse3"), ("fine1", "fine2")
    centre: Tensor
    scale: Tensor

    def __init__(self, vgg: str = VGG16) -> None:
        super().__init__()
        self.settings = {"vgg": vgg}
        self.vgg = VGG(vgg)
        self.register_buffer("centre", torch.zeros(MOMENTS + PALETTE))
        self.register_buffer("scale", torch.ones(MOMENTS + PALETTE))
        widths = dict.fromkeys(self.FINE_BEFORE + self.FINE_AFTER, HIGH) | dict.fromkeys(self.COARSE, LOW)
        self.styled = nn.ModuleDict({name: StyledConv(width) for name, width in widths.items()})
        self.parts = [RANK + 3 * width for width in widths.values()] + [HIGH, 3]
        self.predictor = Predictor(sum(self.parts))
        self.stem = nn.Conv2d(3, HIGH, 2 * CELL, CELL, CELL // 2, padding_mode="reflect")
        self.high_to_low = Conv(HIGH, LOW, 3, bias=True)
        self.low_to_high = Conv(LOW, HIGH, 1)
        self.low_to_head = Conv(LOW, HIGH, 1)
        self.head = nn.Parameter(torch.randn(3 * CELL * CELL, HIGH, 2, 2) * 0.01)

    def calibrate(self, paintings: Tensor) -> None:
        deviation, mean = torch.std_mean(torch.cat([self.describe(some) for some in paintings.split(16)]), 0)
        self.centre.copy_(mean)
        self.scale.copy_(1 / deviation.clamp(min=0.1))
        self.scale[-PALETTE:] *= 4  # Else twelve numbers would be lost among two thousand.

    def describe(self, painting: Tensor) -> Tensor:
        painting = self.colours(painting)
        moments = []
        for x in seen_in_patches(self.vgg, painting):
            mean = x.mean(2, keepdim=True)
            moments += [mean[:, :, 0], (x - mean).square_().mean(2).sqrt()]
        return torch.cat([torch.cat(moments, 1).sqrt(), palette_of(painting)], 1)

    def predict(self, description: Tensor) -> Kernels:
        *codes, gain, shift = self.predictor((description - self.centre) * self.scale).split(self.parts, 1)
        mean, matrix = palette_in(description)
        return {
            **{
                f"high.{name}.{part}": kernel
                for (name, layer), code in zip(self.styled.items(), codes, strict=True)
                for part, kernel in layer(code).items()
            },
            "high.head.weight": self.head * (1 + 0.5 * gain)[:, None, :, None, None],
            "high.head.bias": 0.25 * shift[:, :, None],
            "low.colours.weight": matrix,
            "low.colours.bias": mean[:, :, None],
        }

    def inlet(self) -> nn.Conv2d:
        return self.stem

    def segments(self) -> list[Segment]:
        return [self.encode, self.exchange, self.finish]

    def encode(self, photo: Features, *_: object) -> Bands:
        high = activate(self.stem(self.colours(photo[0])))
        return Bands(high, activate(self.high_to_low(pool(high))))

    def exchange(self, x: Features, kernels: Kernels, normalise: Normalise) -> Bands:
        high = convolved(normalise("high.0", x[0]), kernels, self.FINE_BEFORE)
        low = convolved(normalise("low.0", x[1]), kernels, self.COARSE)
        return Bands(high + up(self.low_to_high(low)), self.low_to_head(low))

    def finish(self, x: Features, kernels: Kernels, normalise: Normalise) -> Bands:
        return Bands(convolved(normalise("high.1", x[0]), kernels, self.FINE_AFTER), x[1])

    def picture(self, x: Features, kernels: Kernels) -> Tensor:
        """A transposed convolution of stride `CELL`, in the form that runs fast, with the colours folded in."""

        def convolve(x: Tensor, weight: Tensor, bias: Tensor, matrix: Tensor, mean: Tensor) -> Tensor:
            coloured = (matrix @ weight.reshape(3, -1)).reshape(*weight.shape)
            return F.conv2d(x, coloured, ((matrix @ bias + mean) * self.head.new_ones(1, CELL * CELL)).reshape(-1))

        names = ("high.head.weight", "high.head.bias", "low.colours.weight", "low.colours.bias")
        padded = F.pad(x[0] + up(x[1]), (1, 1, 1, 1), "replicate")
        cells = each_with_its_own(convolve, padded, *(kernels[name] for name in names))
        return self.colours.undo(F.pixel_shuffle(cells, CELL)[:, :, CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2])


def convolved(x: Tensor, kernels: Kernels, layers: tuple[str, ...]) -> Tensor:
    for name in layers:
        own = (kernels[f"high.{name}.{part}"] for part in ("weight", "bias"))
        x = activate(each_with_its_own(F.conv2d, F.pad(x, (1, 1, 1, 1), "reflect"), *own))
    return x
