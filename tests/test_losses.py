"""Each loss against a small case that is worked out another way."""

import numpy as np
import pytest
import torch

from aesfa.train import blemishes, losses, paper_losses
from aesfa.train.augment import recolour
from aesfa.train.muon import Muon
from aesfa.train.paper_losses import ranked


def batch(*samples):
    """Samples of one channel and one row."""
    return torch.tensor(samples, dtype=torch.float32)[:, None, None]


def test_efdm_gives_each_value_the_styles_value_of_the_same_rank():
    painted = batch([3, 1, 2]).requires_grad_()  # Matched to the style, it is (30, 10, 20).
    loss = paper_losses.efdm_loss([ranked(painted)] * 2, [ranked(batch([10, 30, 20]))] * 2)
    loss.backward()
    assert loss == 2 * (27**2 + 9**2 + 18**2) / 3
    assert painted.grad.flatten().tolist() == pytest.approx([-36, -12, -24])


def test_the_contrastive_loss_takes_the_nearest_negative_and_one_ratio_a_sample():
    results, paintings = [ranked(batch([1], [4], [7]))], [ranked(batch([0], [3], [10]))]
    negatives = paper_losses.nearest_negatives(results, paintings)
    assert negatives.tolist() == [1, 0, 1]
    results.append(ranked(batch([0], [0], [0])))
    paintings.append(ranked(batch([1], [2], [3])))
    wanted = (1 + 1) / (4 + 4) + (1 + 4) / (16 + 1) + (9 + 9) / (16 + 4)
    assert paper_losses.contrastive_loss(results, paintings, negatives) == pytest.approx(wanted)


def test_grins_style_loss():
    """Means 2 and 7, deviations 1 and 3."""
    assert paper_losses.adain_style_loss([batch([1, 3])], [batch([4, 10])]) == pytest.approx(5**2 + 2**2, rel=1e-4)


def test_moments_have_the_gradient_that_autograd_finds():
    x = torch.randn(2, 9, 4, generator=torch.manual_seed(0), requires_grad=True)
    mean, variance = losses.Moments.apply(x)
    plain = x.mean(1).sin().sum() + x.var(1, correction=0).log().sum()
    found, wanted = (torch.autograd.grad(y, x)[0] for y in (mean.sin().sum() + variance.log().sum(), plain))
    assert torch.allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("positions", "channels"), [(20, 6), (3, 16)])
def test_the_strokes_distance_is_the_frechet_distance(positions, channels):
    a, b = torch.randn(2, 1, channels, positions, positions, generator=torch.manual_seed(0))
    b = b * torch.linspace(0.5, 3, channels).view(-1, 1, 1)
    first, second = (np.cov(x[0].flatten(1), bias=True) for x in (a, b))
    cross = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0)).sum()
    expected = np.sqrt((first.trace() + second.trace() - 2 * cross) / channels)
    found = losses.bures(losses.texture(a, len(a)).rows, losses.compact(losses.texture(b, len(b))).rows)
    assert found == pytest.approx(expected, rel=0.06)


class AddedInOrder(torch.Tensor):
    """Multiplies as a GPU does. A CPU's libraries add in blocks, which rounds less."""

    def __matmul__(self, other):
        return torch.from_numpy(np.einsum("nik,nkj->nij", self.numpy(), other.numpy()))


def test_a_blank_sheet_keeps_its_covariance_over_many_rows():
    field, border = torch.randn(2, 1, 1, 64, generator=torch.manual_seed(0))
    rows = torch.cat([field.expand(1, 50_000, -1), border.expand(1, 5000, -1)], 1) / 55_000**0.5
    found = losses.compact(losses.Texture(torch.zeros(0), rows.as_subclass(AddedInOrder))).rows[0].numpy()
    assert found.T @ found == pytest.approx((field.mT @ field * 10 + border.mT @ border)[0].numpy() / 11, abs=0.02)


def test_pictures_of_a_group_count_as_one():
    pooled = losses.texture(batch([1, 1], [3, 3], [0, 0], [10, 10]), 2)
    assert pooled.moments.flatten().tolist() == pytest.approx([2, 1, 5, 5], rel=1e-3)


def test_mottle_is_a_change_that_the_photo_does_not_have():
    flat = torch.full((1, 3, 32, 32), 0.2)
    grey_mark, red_mark = flat.clone(), flat.clone()
    grey_mark[..., 8:16] = red_mark[:, 0, :, 8:16] = 0.8
    straddling = 32 / 96  # Of the pairs of 4×4 cells that are two apart.
    assert blemishes.mottle_loss(grey_mark, flat) == pytest.approx(0.3 * straddling**0.5)
    assert blemishes.mottle_loss(red_mark, flat) == pytest.approx((straddling * (0.5**2 + 2 * 0.1**2) / 3) ** 0.5)
    assert blemishes.mottle_loss(red_mark, grey_mark) == pytest.approx(0, abs=2e-4)


def test_glow_is_a_slow_change_that_the_photo_does_not_have():
    flat = torch.full((1, 3, 96, 96), 0.2)
    ramp = flat + torch.arange(96) / 200
    # Over 24 pixels, lightness counts half, and half of the pairs lie across the slope.
    assert blemishes.glow_loss(ramp, flat) == pytest.approx(24 / 200 / 2 * 0.5**0.5, rel=1e-3)
    assert blemishes.glow_loss(ramp, ramp) < 0.1 * blemishes.glow_loss(ramp, flat)


def test_patches_count_only_where_the_photo_is_smooth():
    sky = (0.2 + torch.arange(96) / 400).expand(1, 3, 96, 96)
    patches = 0.02 * (torch.arange(96) // 24 % 2)
    rough = torch.rand(sky.shape, generator=torch.Generator().manual_seed(0))
    assert blemishes.patchy_loss(sky + patches, sky) > 2 * blemishes.calm_loss(sky + patches, sky) > 0
    assert blemishes.patchy_loss(1 - sky, sky) == pytest.approx(0, abs=1e-6)
    assert blemishes.patchy_loss(sky + patches, rough) == 0


def test_a_halo_is_more_marks_beside_a_thing_than_further_out():
    photo = torch.full((1, 3, 128, 128), 0.3)
    photo[..., 56:72, 56:72] = 0.9
    marks = 0.1 * (-1) ** (torch.arange(128) // 2).expand_as(photo)
    near = torch.zeros_like(photo)
    near[..., 44:84, 44:84] = 1
    assert blemishes.halo_loss(photo + marks * near, photo) > 0.02
    for painted in (photo, 1 - photo, photo + marks, photo + marks * (1 - near)):
        assert blemishes.halo_loss(painted, photo) == pytest.approx(0, abs=1e-4)


def test_a_tint_is_a_change_of_hue_beside_a_thing():
    photo = torch.full((1, 3, 128, 128), 0.3)
    photo[..., 63:65] = 0.9
    rim = torch.zeros_like(photo)
    rim[:, 0, :, 52:76] = 0.2
    tint = blemishes.tint_loss(photo + rim, photo).item()
    assert tint > 0.02
    assert blemishes.tint_loss(photo.mT + rim.mT, photo.mT) == pytest.approx(tint)
    assert blemishes.tint_loss(photo + rim / 2, photo) == pytest.approx(tint / 2, rel=1e-3)
    recoloured, lighter = photo * torch.tensor([1, 0.5, 0]).view(3, 1, 1), photo + rim[:, :1]
    assert blemishes.tint_loss(recoloured, photo) < tint / 20
    assert blemishes.tint_loss(lighter, photo) == pytest.approx(0, abs=2e-4)
    assert blemishes.tint_loss(photo + rim, torch.full_like(photo, 0.3)) == pytest.approx(0, abs=2e-4)


def test_a_stamp_is_a_lone_mark_that_the_photo_does_not_have():
    flat = torch.full((1, 3, 96, 96), 0.5)
    marks = 0.2 * (-1) ** (torch.arange(96) // 2).expand_as(flat)
    lone = torch.zeros_like(flat)
    lone[..., 44:52, 44:52] = 1
    assert blemishes.stamps_loss(flat + marks * lone, flat) > 0.03
    assert blemishes.stamps_loss(flat + marks, flat) == 0
    for line in (lone.amax(2, keepdim=True), lone.amax(3, keepdim=True)):
        assert blemishes.stamps_loss(flat + marks * line, flat) == 0
    assert blemishes.stamps_loss(flat + marks * lone, flat + marks * lone / 3) == 0


def test_recolouring_takes_the_palettes_mean_and_covariance():
    source, palette = torch.rand(2, 1, 3, 32, 32, generator=torch.manual_seed(0))
    palette = 0.3 + 0.2 * palette + 0.2 * palette[:, :1]
    result, wanted = (x[0].flatten(1) for x in (recolour(source, palette), palette))
    assert torch.allclose(result.mean(1), wanted.mean(1), atol=1e-3)
    assert torch.allclose(result.cov(), wanted.cov(), atol=3e-4)


@pytest.mark.parametrize("shape", [(25, 8), (8, 25)])
def test_muon_steps_equally_far_along_each_singular_direction(shape):
    gradient = np.random.default_rng(0).standard_normal(shape, np.float32)
    matrix = torch.zeros(shape)
    matrix.grad = torch.from_numpy(gradient)
    Muon([{"params": [matrix], "lr": 0.5}]).step()
    left, _, right = np.linalg.svd(gradient, full_matrices=False)
    assert matrix.numpy() == pytest.approx(-0.5 * left @ right, abs=0.02)  # 0.2 × √25 is 1.
