"""Frames hold still, and keep no trace of what is gone."""

import numpy as np
import pytest
from samples import OTHER_PAINTING, PAINTING, picture, psnr

SCENE = np.array(picture(400, 192))
FRAME = SCENE[:, :256].copy()


@pytest.fixture(scope="module", params=["model", "live"])
def painter(request):
    """A way to start a stream, and one to paint a frame alone."""
    model = request.getfixturevalue(request.param)
    style = model.encode_style(PAINTING, size=256)
    return lambda: model.stream(style), lambda frame: model.stream(style)(frame)


def test_camera_noise_is_calmed(painter):
    (start, alone), rng = painter, np.random.default_rng(0)
    frames = [(FRAME + rng.normal(0, 2, FRAME.shape)).clip(0, 255).astype(np.uint8) for _ in range(10)]
    assert psnr(*list(map(start(), frames))[-2:]) > psnr(*map(alone, frames[-2:])) + 8


def test_paint_moves_with_the_scene(painter):
    start, alone = painter
    frames = [SCENE[:, 3 * index :][:, :256] for index in range(10)]

    def agreement(before, after):
        return psnr(before[:, 23:-20], after[:, 20:-23])

    streamed = list(map(start(), frames))
    assert agreement(*streamed[-2:]) > agreement(*map(alone, frames[-2:])) + 4
    assert psnr(streamed[-1], alone(frames[-1])) > 24


@pytest.mark.parametrize(
    "before", [FRAME * 0, FRAME // 5, np.array(picture(256, 192, OTHER_PAINTING))], ids=["black", "dark", "cut"]
)
def test_a_sudden_change_leaves_no_trace(painter, before):
    start, alone = painter
    assert psnr(list(map(start(), [before] * 3 + [FRAME] * 4))[-1], alone(FRAME)) > 40


def test_a_waving_hand_leaves_no_ghost(painter):
    start, alone = painter
    frames = [FRAME.copy() for _ in range(6)]
    for index, frame in enumerate(frames):
        frame[20:70, 40 * index :][:, :30] = (235, 190, 160)
    behind = np.s_[20:70, 160:190]
    assert psnr(list(map(start(), frames))[-1][behind], alone(frames[-1])[behind]) > 36


def test_streams_share_nothing_and_take_any_size(painter):
    start, alone = painter
    mine, yours = start(), start()
    mine(FRAME[::-1]).fill(0)
    assert np.array_equal(yours(FRAME), alone(FRAME))
    for height, width in ((33, 51), (1, 1), (9, 256), (192, 3)):
        assert [mine(FRAME[:height, :width]).shape for _ in range(2)] == [(height, width, 3)] * 2
