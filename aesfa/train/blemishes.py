"""Losses for faults that the eye sees and VGG barely does. Each is a batch mean."""

import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.train.losses import luminance, rms

CALM_LEVELS = 0.5  # A photo's mean fine detail, in 8-bit levels, around which an area stops being smooth.
SMOOTH_CHANGE = 0.05  # The same for a photo's change over 8 pixels, from 0 to 1.
SAME_COLOUR = 0.02  # The difference around which two places in a photo stop being one colour.
FEW_CELLS = 0.05  # An area of less than this share of a crop is too small to judge by.


def gamut_loss(painted: Tensor) -> Tensor:
    return (painted - painted.clamp(0, 1)).abs().mean()


def calm_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Marks in areas where the photo has nothing but steps of a level or two: JPEG blocks and banding."""
    levels = F.avg_pool2d(detail(luminance(photo)).abs(), 8, 4) * 255
    return ((1.5 - levels / CALM_LEVELS).clamp(0, 1) * F.avg_pool2d(detail(painted).abs(), 8, 4)).mean()


def patchy_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Calm at a third of the size. Flat patches on a sky are too plain for `calm` and too faint for `mottle`."""
    return calm_loss(F.avg_pool2d(painted, 3), F.avg_pool2d(photo, 3))


def ends(x: Tensor, apart: int) -> tuple[Tensor, Tensor]:
    """Both ends of every pair of cells that far apart, down or across. Each is (N, channels, pairs)."""
    far, near = (
        torch.cat([x[:, :, at].flatten(2), x[..., at].flatten(2)], 2) for at in (slice(apart, None), slice(-apart))
    )
    return far, near


def changes(x: Tensor, apart: int) -> Tensor:
    return torch.sub(*ends(x, apart))


def mottle_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Changes where the photo has none: blotches on skies and skin, and halos around things.

    Strong ones cost the most, and lightness counts half, so that faint, even brushwork can stay.
    """
    change, given = (changes(F.avg_pool2d(x, 4), 2) for x in (painted, photo))
    smooth = (-given.abs().mean(1, keepdim=True) / SMOOTH_CHANGE).exp()
    return rms(smooth * (change - change.mean(1, keepdim=True) / 2))


def glow_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Mottle at a third of the size, where a soft rim or a wide blotch is as plain as a sharp one."""
    return mottle_loss(F.avg_pool2d(painted, 3), F.avg_pool2d(photo, 3))


def unrest(picture: Tensor) -> Tensor:
    """How much it changes within each cell of 4 pixels."""
    x = F.avg_pool2d(picture, 2)
    changes = x.diff(dim=2)[..., 1:].abs() + x.diff(dim=3)[:, :, 1:].abs()
    return F.avg_pool2d(changes.mean(1, keepdim=True), 2)


def near_an_edge(edges: Tensor) -> Tensor:
    """1 within 24 pixels of one, given a photo's `unrest`."""
    return (F.max_pool2d(edges, 13, 1, 6) / SMOOTH_CHANGE - 1).clamp(0, 1)


def share(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def halo_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Marks on a smooth area within 24 pixels of an edge, beyond half as much again as it has further out.

    So a sky may have brushwork, but no more of it around a moon or a roof than elsewhere.
    """
    edges, marks = unrest(photo), unrest(painted)
    smooth, near = (-F.max_pool2d(edges, 3, 1, 1) / SMOOTH_CHANGE).exp(), near_an_edge(edges)
    ring, beyond = smooth * near, smooth * (1 - near)
    usual = share(beyond * marks.detach()) / (share(beyond) + 1e-6)
    excess = share(ring * (marks - 1.5 * usual).relu()) / (share(ring) + FEW_CELLS)
    return (excess * share(beyond) / (share(beyond) + FEW_CELLS)).mean()


def tint_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Differences of hue between smooth places 16 pixels apart, near an edge, that are one colour in the photo.

    They are too small a part of `glow` for it to remove them.
    """
    edges = unrest(photo)
    smooth = (-edges / SAME_COLOUR).exp()
    hue, colour = (
        F.avg_pool2d(x, 4)[:, :, : edges.shape[2], : edges.shape[3]]
        for x in (painted - painted.mean(1, keepdim=True), photo)
    )
    alike = (-changes(colour, 4).abs().mean(1, keepdim=True) / SAME_COLOUR).exp()
    pairs = alike * torch.mul(*ends(smooth, 4)) * torch.maximum(*ends(near_an_edge(edges), 4))
    return rms(changes(hue, 4) * (pairs / (pairs.mean(2, keepdim=True) + FEW_CELLS)).sqrt())


def stamps_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Lone marks, where nothing stands out in the photo. Outlines and even brushwork are free."""

    def marks(picture: Tensor, faintest: float) -> Tensor:
        return (F.avg_pool2d(detail(luminance(picture)).square(), 8, 4) + faintest**2).log() / 2

    # Paint raises contrast, so a fainter thing in the photo accounts for a mark.
    made, given = marks(painted, 0.01), marks(photo, 0.003)
    lone = made - strongest_line(made)  # With the line detached, this would also fade every other mark.
    expected = (given - F.avg_pool2d(given, 9, 1, 4, count_include_pad=False)).relu()
    return (lone - expected - 0.2).relu().square().mean()


def strongest_line(x: Tensor) -> Tensor:
    """The largest mean along a row, column or diagonal of nine cells, without the middle three."""
    arms = x.new_tensor([1, 1, 1, 0, 0, 0, 1, 1, 1]) / 6
    row = F.pad(arms[None], (0, 0, 4, 4))
    lines = torch.stack([row, row.T, arms.diag(), arms.diag().flip(0)])
    return F.conv2d(F.pad(x, (4, 4, 4, 4), "replicate"), lines[:, None]).amax(1, keepdim=True)


def detail(picture: Tensor) -> Tensor:
    """What a 5×5 average leaves out."""
    kernel = picture.new_full((picture.shape[1], 1, 5, 5), -1 / 25)
    kernel[:, :, 2, 2] += 1
    return F.conv2d(picture, kernel, groups=len(kernel))


def grid_loss(painted: Tensor) -> Tensor:
    """Fine patterns locked to the pixel grid, which upsampling invites and VGG barely sees."""
    return rms(F.pixel_unshuffle(detail(painted), 4).mean((0, 2, 3))[None])
