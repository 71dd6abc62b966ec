"""GrIN (arXiv:2010.02560): AdaIN whose decoder is trained through graph layers on the style means."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.networks.colours import PALETTE, palette_in, palette_of
from aesfa.networks.network import EPSILON, Features, Kernels, Network, Normalise, Segment, each_with_its_own
from aesfa.networks.octave import Conv, UpConv, pool
from aesfa.networks.vgg import VGG, VGG16, gain_for, seen_in_patches

CHANNELS = 512


class GraphLayers(nn.Module):
    """Eqs. 7 to 9, twice. Each painting of a batch is a node, and each channel has its own θ."""

    def __init__(self) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.ones(2, CHANNELS))

    def forward(self, features: Tensor, means: Tensor) -> Tensor:
        nodes = features.flatten(1).float()
        adjacency = nodes @ nodes.T
        scale = (adjacency.sum(1) + EPSILON).rsqrt()
        smoothing = (scale[:, None] * adjacency * scale).to(means.dtype)
        for theta in self.theta:
            means = smoothing @ means * theta
        return means


class Tones(nn.Module):
    """Gains on the decoder's features at a quarter and a half of the photo's size, from the photo at the latter.

    A gain needs no fitting to the features' scale, which grows a hundredfold in training.
    """

    def __init__(self) -> None:
        super().__init__()
        self.broad, self.fine = Conv(3, 128, 3), Conv(3, 64, 3)

    def forward(self, thumbnail: Tensor) -> tuple[Tensor, Tensor]:
        thumbnail = thumbnail.clamp(-5, 5)  # Standardised, a speck on a blank field has no bound.
        detail = thumbnail - F.avg_pool2d(F.pad(thumbnail, (2, 2, 2, 2), "reflect"), 5, 1)
        return self.broad(pool(thumbnail)) + 1, self.fine(detail * 4) + 1


class GrIN(Network):
    """In the paper the `colours` are the "decoder"'s own, though relu4_1 says little of them.

    If they are the "painting"'s, the decoder paints in whitened colours, and that painting's are applied last.
    Nor does relu4_1 say much of `tones`, light and dark. If those are the "photo"'s, the decoder sees a thumbnail too.
    """

    NAME, HALO, HAS_BANDS = "grin", 40, False
    gain: Tensor

    def __init__(self, vgg: str = VGG16, colours: str = "decoder", tones: str = "decoder") -> None:
        super().__init__()
        if colours not in ("decoder", "painting") or tones not in ("decoder", "photo"):
            raise ValueError(colours, tones)
        self.settings = {"vgg": vgg, "colours": colours, "tones": tones}
        self.NORMS = (0, 2 if tones == "photo" else 1)
        self.vgg = VGG(vgg, padding_mode="reflect")
        self.register_buffer("gain", torch.ones(CHANNELS, 1))
        self.graph = GraphLayers()
        # The encoder's mirror image, with upsampling where that has pooling.
        layers: list[nn.Module] = []
        doubles = False
        for name, conv in reversed(list(self.vgg.convs.items())):
            layers += [(UpConv if doubles else Conv)(conv.out_channels, conv.in_channels, 3, bias=True), nn.ReLU()]  # type: ignore[arg-type]
            doubles = name.endswith("_1")
        self.decoder = nn.Sequential(*layers[:-1])
        self.tones = Tones() if tones == "photo" else None

    def calibrate(self, paintings: Tensor) -> None:
        features = torch.cat([seen_in(self.describe(some)) for some in paintings.split(16)])
        self.gain *= gain_for(features.square().mean((0, 2)).sqrt())[:, None]

    def describe(self, painting: Tensor) -> Tensor:
        """Eq. 6, and then the painting's colours."""
        painting = self.colours(painting)
        return torch.cat([(seen_in_patches(self.vgg, painting)[-1] * self.gain).flatten(1), palette_of(painting)], 1)

    def predict(self, description: Tensor) -> Kernels:
        """Eqs. 1 and 2. The graph layers have no part here: training passes the means through them afterwards."""
        variance, mean = torch.var_mean(seen_in(description), 2, correction=0)
        kernels = {"mean": mean, "deviation": (variance + EPSILON).sqrt()}
        if self.settings["colours"] == "painting":
            bias, matrix = palette_in(description)
            kernels |= {"colours.weight": matrix[..., None, None], "colours.bias": bias}
        return kernels

    def inlet(self) -> nn.Conv2d:
        return self.vgg.convs["relu1_1"]  # type: ignore[return-value]

    def segments(self) -> list[Segment]:
        return [self.encode, self.decode]

    def encode(self, photo: Features, *_: object) -> Features:
        pixels = self.colours(photo[0])
        return self.vgg(pixels, ["relu4_1"]) + ([pool(pixels)] if self.tones else [])

    def restyle(self, x: Features, kernels: Kernels, normalise: Normalise) -> Tensor:
        """Eq. 10."""
        deviation, mean = (kernels[name].reshape(-1, CHANNELS, 1, 1) for name in ("deviation", "mean"))
        return normalise("relu4_1", x[0]) * deviation + mean

    def decode(self, x: Features, kernels: Kernels, normalise: Normalise) -> Features:
        broad, fine = self.tones(normalise("thumbnail", x[1])) if self.tones else (1, 1)
        quarter = self.decoder[:-7](self.restyle(x, kernels, normalise))
        half = self.decoder[-7:-3](quarter * broad)
        return [self.decoder[-3:](half * fine)]

    def picture(self, x: Features, kernels: Kernels) -> Tensor:
        if self.settings["colours"] == "painting":
            x = [each_with_its_own(F.conv2d, x[0], kernels["colours.weight"], kernels["colours.bias"])]
        return self.colours.undo(x[0])


def seen_in(description: Tensor) -> Tensor:
    """A painting's features, as (N, channels, positions)."""
    return description[:, :-PALETTE].unflatten(1, (CHANNELS, -1))
