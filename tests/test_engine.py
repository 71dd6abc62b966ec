"""Every fast form against the plain float32 network."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from samples import PAINTING, picture, psnr

import aesfa
from aesfa.engine import programs
from aesfa.engine.engine import padded
from aesfa.engine.tiles import paint_in_tiles, spans
from aesfa.gallery import ASSETS, PAINTINGS
from aesfa.networks import hardware

PHOTOS = sorted((ASSETS / "photos").iterdir())


@torch.no_grad()
def exact(model, photo, style):
    painted = model.engine.network(padded(photo).permute(0, 3, 1, 2) / 255, style.kernels)
    return painted[0, :, : photo.shape[0], : photo.shape[1]].permute(1, 2, 0).clamp(0, 1).numpy() * 255


@pytest.fixture(scope="module", params=["shipped", "authors"])
def either(request, model, authors_file):
    return model if request.param == "shipped" else aesfa.load(authors_file)


@given(
    source=st.sampled_from(PHOTOS),
    painting=st.sampled_from(PAINTINGS),
    width=st.integers(100, 320),
    height=st.integers(100, 320),
    contrast=st.floats(0.02, 1),
    lift=st.floats(0, 1),
)
@example(source=PHOTOS[0], painting=PAINTINGS[0], width=640, height=480, contrast=1, lift=0)
def test_the_fast_path_is_within_40_db(either, source, painting, width, height, contrast, lift):
    photo = (np.array(picture(width, height, source)) * contrast + 255 * (1 - contrast) * lift).astype(np.uint8)
    style = either.encode_style(painting.path, size=128)
    assert psnr(either.stylize(photo, style), exact(either, photo, style)) >= 40


@given(width=st.integers(1, 70), height=st.integers(2, 70))
@example(width=2, height=1)
@example(width=3000, height=9)
@example(width=333, height=517)
def test_any_size_comes_back_unmoved(model, style, width, height):
    photo = np.array(picture(width, height))
    painted = model.stylize(photo, style)
    assert painted.size == (width, height)
    assert psnr(painted, exact(model, photo, style)) >= 40


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("shape", [(1, 1, 3), (160, 200, 3)])
def test_a_flat_photo_stays_flat(model, style, shape, level):
    painted = np.array(model.stylize(np.full(shape, level, np.uint8), style))
    assert painted.shape == shape
    assert painted.std((0, 1)).max() < 2
    assert 10 < painted.mean() < 245


def test_the_runtime_that_gpus_use(model, style):
    photo = np.array(picture(200, 152))
    for dtype, least in ((torch.float32, 55), (model.engine.dtype, 40)):
        painted = model.engine.torch.run(programs.paint, {"pixels": padded(photo), **style.kernels}, dtype)["painted"]
        assert psnr(painted[0], exact(model, photo, style)) >= least


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda():
    model, photo = aesfa.load(device="cuda"), np.array(picture(640, 480))
    style = model.encode_style(PAINTING)
    assert psnr(model.stylize(photo, style), exact(model, photo, style)) >= 40


def test_float32_on_request(style):
    model, photo = aesfa.load(device="cpu", precision="float32"), np.array(picture(200, 152))
    assert psnr(model.stylize(photo, style), exact(model, photo, style)) >= 55


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_device_order(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.pick_device("auto").type == chosen
    assert hardware.pick_device("cpu").type == "cpu"


def test_tiles_leave_no_seam(model, style):
    photo = np.array(picture(424, 280))
    run = partial(model.engine.runtime.run, dtype=torch.float32)
    painted = paint_in_tiles(run, padded(photo), style.kernels, stages=3, side=272)
    assert np.abs(painted[0].numpy() - exact(model, photo, style)).max() < 1.5


@given(length=st.integers(2, 3000).map(lambda n: 8 * n), side=st.integers(24, 200).map(lambda n: 8 * n))
def test_tiles_cover_each_pixel_once_and_share_a_size(length, side):
    tiles = list(spans(length, side))
    assert [at for tile in tiles for at in range(length)[tile.own]] == list(range(length))
    (size,) = {len(range(length)[tile.read]) for tile in tiles}
    assert size <= side


def test_threads_each_get_their_own_picture(model):
    photo = np.array(picture(160, 128))
    styles = [model.encode_style(painting.path, size=64) for painting in PAINTINGS[:6]]
    paint = partial(model.stylize, photo)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(paint, styles)) == list(map(paint, styles))
