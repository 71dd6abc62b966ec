"""Every fast form against the plain float32 network."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import PAINTING, picture, psnr

import aesfa
from aesfa.engine import programs
from aesfa.engine.engine import padded
from aesfa.engine.runtimes import COMPILED_LIMITS
from aesfa.engine.tiles import paint_in_tiles, spans
from aesfa.gallery import ASSETS, PAINTINGS
from aesfa.networks import hardware

PHOTOS = sorted((ASSETS / "photos").iterdir())


@torch.no_grad()
def exact(model, photo, style):
    painted = model.engine.network(padded(photo).permute(0, 3, 1, 2) / 255, style.kernels)
    return painted[0, :, : photo.shape[0], : photo.shape[1]].permute(1, 2, 0).clamp(0, 1).numpy() * 255


@pytest.fixture(scope="module", params=["model", "live", "grin", "authors"])
def either(request, authors_file):
    return aesfa.load(authors_file) if request.param == "authors" else request.getfixturevalue(request.param)


@settings(max_examples=7)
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
    wanted = exact(either, photo, style)
    assert psnr(either.stylize(photo, style), wanted) >= 40
    assert psnr(either.stream(style)(photo), wanted) >= 40


@settings(max_examples=5)
@given(width=st.integers(1, 70), height=st.integers(2, 70))
@example(width=2, height=1)
@example(width=3000, height=9)
@example(width=333, height=517)
def test_any_size_comes_back_unmoved(each_model, width, height):
    model, style = each_model, each_model.encode_style(PAINTING, size=64)
    photo = np.array(picture(width, height))
    painted = model.stylize(photo, style)
    assert painted.size == (width, height)
    assert psnr(painted, exact(model, photo, style)) >= 40


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("shape", [(1, 1, 3), (160, 200, 3)])
def test_a_flat_photo_stays_flat(each_model, shape, level):
    painted = np.array(each_model.stylize(np.full(shape, level, np.uint8), each_model.encode_style(PAINTING, size=64)))
    assert painted.shape == shape
    assert painted.std((0, 1)).max() < 2
    assert 10 < painted.mean() < 245


def test_the_runtime_that_gpus_use(each_model):
    model, style = each_model, each_model.encode_style(PAINTING, size=128)
    photo = np.array(picture(200, 152))
    for dtype, least in ((torch.float32, 55), (model.engine.dtype, 40)):
        painted = model.engine.torch.run(programs.paint, {"pixels": padded(photo), **style.kernels}, dtype)["painted"]
        assert psnr(painted[0], exact(model, photo, style)) >= least


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", aesfa.defaults.MODELS)
def test_cuda(name):
    model, photo = aesfa.load(name, device="cuda"), np.array(picture(640, 480))
    style = model.encode_style(PAINTING)
    assert psnr(model.stylize(photo, style), exact(model, photo, style)) >= 40
    assert all(psnr(frame, exact(model, photo, style)) >= 40 for frame in model.stream(style).map([photo] * 9))


def test_frames_in_batches_are_the_frames_one_by_one(each_model, monkeypatch):
    style, scene = each_model.encode_style(PAINTING, size=64), np.array(picture(200, 136))
    frames = [scene[:, shift : shift + 160] for shift in range(0, 35, 5)]
    frames[4] = np.zeros_like(frames[0])
    singly = list(map(each_model.stream(style), frames))
    for name, value in {"batch": 3, "workers": 2, "runtime": each_model.engine.torch}.items():
        monkeypatch.setattr(each_model.engine, name, value)
    assert min(psnr(*pair) for pair in zip(each_model.stream(style).map(frames), singly, strict=True)) > 37


def test_running_out_of_memory_falls_back_to_tiles(model, style, monkeypatch):
    class SmallGPU:
        def run(self, program, inputs, dtype):
            if program is programs.paint:
                raise torch.OutOfMemoryError
            return model.engine.torch.run(program, inputs, dtype)

    monkeypatch.setattr(model.engine, "runtime", SmallGPU())
    photo = np.array(picture(200, 152))
    assert psnr(model.stylize(photo, style), exact(model, photo, style)) >= 40


def test_compiled_sizes_are_bounded(live):
    style = live.encode_style(PAINTING, size=64)
    for width in range(16, 128, 8):
        live.stylize(picture(width, 16), style)
    assert live.engine.runtime.compiled.cache_info().currsize == COMPILED_LIMITS["live"]
    before = live.engine.runtime.compiled.cache_info().misses
    live.stylize(picture(width, 16), PAINTINGS[3].path, strength=0.5)
    assert live.engine.runtime.compiled.cache_info().misses == before


def test_float32_on_request(style):
    model, photo = aesfa.load(device="cpu", precision="float32"), np.array(picture(200, 152))
    assert psnr(model.stylize(photo, style), exact(model, photo, style)) >= 55


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_device_order(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.pick_device("auto").type == chosen
    assert hardware.pick_device("cpu").type == "cpu"


def test_tiles_leave_no_seam(each_model):
    engine, photo, style = each_model.engine, np.array(picture(328, 232)), each_model.encode_style(PAINTING, size=128)

    def tiled(dtype):
        run = partial(engine.runtime.run, dtype=dtype)
        return paint_in_tiles(run, engine.network, padded(photo), style.kernels, dtype, side=216)[0].numpy()

    wanted = exact(each_model, photo, style)
    assert np.abs(tiled(torch.float32) - wanted).max() < 1
    assert psnr(tiled(engine.dtype), wanted) >= 40


def test_a_large_picture_is_tiled(live):
    photo, style = np.array(picture(2003, 1301)), live.encode_style(PAINTING, size=128)
    assert psnr(live.stylize(photo, style, stroke_size=1), exact(live, photo, style)) >= 40


@given(length=st.integers(2, 3000).map(lambda n: 8 * n), side=st.integers(24, 200).map(lambda n: 8 * n))
def test_tiles_cover_each_pixel_once_and_share_a_size(length, side):
    tiles = list(spans(length, side, 48))
    assert [at for tile in tiles for at in range(length)[tile.own]] == list(range(length))
    (size,) = {len(range(length)[tile.read]) for tile in tiles}
    assert size <= side


def test_threads_each_get_their_own_picture(model):
    photo = np.array(picture(160, 128))
    styles = [model.encode_style(painting.path, size=64) for painting in PAINTINGS[:6]]
    paint = partial(model.stylize, photo)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(paint, styles)) == list(map(paint, styles))
