import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import psnr

import aesfa
from aesfa.engine.tiles import HALO
from aesfa.networks.aesfa import AesFA
from aesfa.networks.folds import folded
from aesfa.networks.weights import load_network


@pytest.mark.parametrize(("low", "expected"), [("style_a", "output_a"), ("style_b", "output_high_a_low_b")])
def test_float32_matches_the_authors_code(authors_file, golden, low, expected):
    network = load_network(authors_file)
    photo, a, b = (torch.tensor(golden[name]).permute(2, 0, 1)[None] / 255 for name in ("content", "style_a", low))
    with torch.no_grad():
        lows = {name: kernel for name, kernel in network.predict_kernels(b).items() if name.startswith("low")}
        painted = network(photo, network.predict_kernels(a) | lows)
    assert np.abs(painted[0].permute(1, 2, 0).numpy() - golden[expected]).max() < 1e-4


def test_the_library_matches_the_authors_code(authors_file, golden):
    model = aesfa.load(authors_file)
    a, b = (model.encode_style(golden[name], size=64) for name in ("style_a", "style_b"))
    for style, expected in ((a, "output_a"), (aesfa.blend(high=a, low=b), "output_high_a_low_b")):
        assert psnr(model.stylize(golden["content"], style), golden[expected].clip(0, 1) * 255) > 55


@given(seed=st.integers(0, 999), batch=st.integers(1, 2), rows=st.integers(2, 6), columns=st.integers(2, 6))
def test_folds_change_nothing_at_any_pixel(seed, batch, rows, columns):
    torch.manual_seed(seed)
    plain = AesFA().double()
    photo, painting = torch.rand(2, batch, 3, 8 * rows, 8 * columns, dtype=torch.float64)
    with torch.no_grad():
        a, b = (network(photo, network.predict_kernels(painting)) for network in (plain, folded(plain)))
    assert (a - b).abs().max() < 1e-9


def test_a_tiles_halo_covers_all_that_a_pixel_depends_on():
    torch.manual_seed(0)
    network = AesFA().double()
    photo = torch.rand(1, 3, 16, 256, dtype=torch.float64, requires_grad=True)
    network(photo, network.predict_kernels(photo.detach()), lambda _, x: x)[..., 128:136].sum().backward()
    columns = photo.grad.abs().sum((0, 1, 2)).nonzero()
    assert 128 - HALO <= columns.min() < columns.max() < 136 + HALO
