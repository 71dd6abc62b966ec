"""Starting weights. No network here has skip connections, so each starts as near to passing the photo as it can."""

from typing import cast

import numpy as np
import torch
from torch import nn

from aesfa.errors import AesfaError
from aesfa.networks.aesfa import AesFA, Head, KernelPredictor, Stem
from aesfa.networks.grin import GrIN
from aesfa.networks.live import CELL, HIGH, Live
from aesfa.networks.network import Network
from aesfa.networks.octave import OctConv
from aesfa.networks.weights import build_network, load_network
from aesfa.train.data import Pictures
from aesfa.train.recipe import Recipe

CALIBRATION_PAINTINGS = 128


@torch.no_grad()
def initial_network(recipe: Recipe, styles: Pictures) -> Network:
    network = load_network(recipe.model) if recipe.model else new_network(recipe, styles)
    if recipe.network != network.NAME:
        raise AesfaError(f"{recipe.model}: holds the {network.NAME} network, but the recipe is for {recipe.network}")
    if recipe.painting_colours:
        network.settings["colours"] = "painting"
    return with_thumbnail(network, recipe.seed) if recipe.photo_tones else network


def with_thumbnail(network: Network, seed: int) -> Network:
    """GrIN with all the weights that it has, and new ones for the photo's tones if it has none."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        grown = build_network(network.NAME, network.settings | {"tones": "photo"})
    weight = grown.get_parameter("tones.broad.weight")
    weight.copy_(0.3 * (5 * weight - 4 * weight.mean(1, keepdim=True)))  # Hue is far fainter in RGB than lightness.
    grown.get_parameter("tones.fine.weight").zero_()
    grown.load_state_dict(network.state_dict(), strict=False)
    return grown


def new_network(recipe: Recipe, styles: Pictures) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = build_network(recipe.network, {} if recipe.network == AesFA.NAME else {"vgg": recipe.vgg})
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.weight.requires_grad:
                start_sharp(layer)
        match network:
            case AesFA():
                start_aesfa(network)
            case Live():
                start_live(network)
            case GrIN():
                cast(nn.Conv2d, network.decoder[-1]).weight.mul_(0.3)
    phase, rng = recipe.phases[-1], np.random.default_rng(recipe.seed)
    network.calibrate(styles.crops(rng, CALIBRATION_PAINTINGS, min(phase.crop, 96), phase.painting_side))
    return network


def start_aesfa(network: AesFA) -> None:
    for layer in network.modules():
        match layer:
            case Stem():
                nn.init.kaiming_normal_(layer.conv.weight).mul_(0.2)
                layer.conv.weight[:, :, 2:5, 2:5] += nn.init.orthogonal_(torch.empty(64, 3, 3, 3), 1.5)
            case OctConv():
                layer.low_to_high.weight.mul_(0.5)
                layer.high_to_low.weight.mul_(0.5)
            case KernelPredictor():
                start_neutral(layer)
            case Head():
                layer.rgb.weight.mul_(0.3)
    stem = cast(Stem, network.content_encoder[0])
    stem.conv.weight.zero_()
    stem.conv.weight[:, :, 3, 3] = nn.init.orthogonal_(torch.empty(64, 3), 3.5)
    for conv in (stem.high, stem.low):
        nn.init.kaiming_normal_(conv.weight)


def start_live(network: Live) -> None:
    """The stem takes each cell of the photo apart into cosines, and the head puts its coarse ones back together."""
    cosines = torch.cos(torch.pi / CELL * torch.arange(CELL)[:, None] * (torch.arange(CELL) + 0.5))
    colours = torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]])
    basis = torch.einsum("ac,iy,jx->aijcyx", colours, cosines, cosines).flatten(0, 2)
    basis = basis / basis.square().sum((1, 2, 3), keepdim=True).sqrt()
    network.stem.weight.zero_()
    network.stem.weight[:, :, CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2] = basis
    network.stem.get_parameter("bias").fill_(0.5)
    frequency = (torch.arange(CELL)[:, None] + torch.arange(CELL)).flatten().repeat(3)
    spread = torch.nn.functional.pad(basis * (2 / (1 + frequency) ** 2).view(HIGH, 1, 1, 1), (CELL // 2,) * 4)
    network.head.copy_(
        spread.unflatten(3, (2, CELL)).unflatten(2, (2, CELL)).permute(1, 3, 5, 0, 2, 4).flatten(0, 2).flip(2, 3)
    )
    network.low_to_high.weight.mul_(0.2)
    network.low_to_head.weight.mul_(0.05)
    network.predictor.read.get_parameter("0.weight").mul_(4)
    for parameter in network.predictor.write[-1].parameters():
        parameter.mul_(0.2)


def keep_borders_invisible(network: Network) -> None:
    """Holds AesFA's first convolution to its centre tap, if that is all it has.

    It is the one layer that pads with zeros. Its other taps would see an edge around every photo, and paint a frame.
    """
    weight = network.inlet().weight
    centre = torch.zeros_like(weight)
    centre[:, :, weight.shape[2] // 2, weight.shape[3] // 2] = 1
    if weight.requires_grad and not (weight * (1 - centre)).any():
        weight.register_hook(lambda gradient: gradient * centre)


def start_sharp(conv: nn.Conv2d) -> None:
    """A little noise, and a centre tap that keeps the signal's size: random taps everywhere would blur it."""
    nn.init.kaiming_normal_(conv.weight).mul_(0.25)
    centre = conv.kernel_size[0] // 2
    if conv.groups == 1:
        outputs, inputs = conv.weight.shape[:2]
        gain = 1.2 * max(1, outputs / inputs) ** 0.5
        conv.weight[:, :, centre, centre] += nn.init.orthogonal_(torch.empty(outputs, inputs), gain)
    else:
        stride = conv.stride[0]
        conv.weight[:, :, centre : centre + stride, centre : centre + stride] += 1 / stride**2
    if conv.bias is not None:
        conv.bias.zero_()


def start_neutral(predictor: KernelPredictor) -> None:
    """Kernels that leave each channel to itself. A bias is shared by all nine taps, so the spatial one is a box."""
    channels, width = predictor.shape
    identity = torch.eye(width).repeat(channels // width, 1).flatten()
    predictor.spatial.weight.zero_()
    predictor.pointwise.weight.mul_(0.1)
    predictor.bias.weight.mul_(0.1)
    predictor.spatial.get_parameter("bias").copy_(identity / 8)
    predictor.pointwise.get_parameter("bias").copy_(identity)
