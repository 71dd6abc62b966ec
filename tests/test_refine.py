"""Refining a style, and the gallery's refined styles."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from samples import OTHER_PAINTING, PAINTING, picture, psnr

import aesfa
from aesfa.choice import Choice, Models
from aesfa.gallery import PAINTINGS
from aesfa.model import studied
from aesfa.networks.colours import ImageNetColours
from aesfa.networks.vgg import VGG
from aesfa.train.augment import to_batch
from aesfa.train.losses import shapes_loss
from aesfa.train.paper_losses import adain_style_loss

PHOTO = np.array(picture(192, 128))
EYES = VGG("vgg16")


def practised(model, painting, steps):
    """Counted in steps, so that the result does not depend on the machine's speed."""
    practice = model.practise(painting, seconds=3600, size=128)
    practice.loop.recipe = practice.loop.recipe.lasting(steps)
    list(practice)
    return practice


@torch.no_grad()
def seen(image):
    return EYES(ImageNetColours()(to_batch([np.asarray(image)])))


def style_error(image, painting):
    return adain_style_loss(seen(image), seen(painting))


def content_error(image):
    return shapes_loss(seen(image)[3], seen(PHOTO)[3])


def test_a_callers_torch_modes_change_no_picture(live):
    def painted(model):
        return model.stylize(PHOTO, practised(model, PAINTING, 2).so_far())

    with torch.no_grad(), torch.inference_mode(), torch.autocast("cpu"):
        inside = painted(aesfa.load("live"))
    assert inside == painted(live)


@pytest.mark.parametrize("which", ["model", "live"])
def test_refining_nears_the_painting_keeps_the_photo_and_leaves_the_model_alone(request, which, folder):
    model, painting = request.getfixturevalue(which), picture(128, 128, PAINTING)
    plain = model.stylize(PHOTO, model.encode_style(painting, size=128))
    style = practised(model, painting, 40).result()
    style.save("a.style")
    refined = model.stylize(PHOTO, "a.style")
    assert refined == model.stylize(PHOTO, style)
    assert style_error(refined, painting) < 0.9 * style_error(plain, painting)
    assert content_error(refined) < 1.05 * content_error(plain)
    assert model.stylize(PHOTO, model.encode_style(painting, size=128)) == plain
    styles = model.encode_style("a.style"), model.encode_style(OTHER_PAINTING, size=64)
    if which == "model":
        with pytest.raises(aesfa.AesfaError, match="weights of its own"):
            aesfa.mix(styles)
    else:
        assert model.stylize(PHOTO, aesfa.mix(styles)) != plain


def test_a_tiny_flat_painting_can_be_refined(live):
    style = practised(live, Image.new("RGB", (1, 1), (200, 30, 30)), 3).so_far()
    assert np.abs(np.mean(live.stylize(PHOTO, style), (0, 1)) - (200, 30, 30)).max() < 25


def test_a_refinement_that_ends_worse_gives_the_plain_style(live):
    practice = practised(live, PAINTING, 1)
    practice.loop.objective.network.kernels["low_colours_bias"].data += 3
    with pytest.warns(aesfa.AesfaWarning, match="did not improve"):
        assert practice.result() is practice.plain


def test_ctrl_c_saves_what_was_learned(folder, live):
    command = [sys.executable, "-m", "aesfa", "refine", "painting.png", "-o", "a.style", "--seconds", "3000"]
    with subprocess.Popen([*command, "--style-size", "64"], stderr=subprocess.PIPE, text=True) as process:
        assert any("/3000" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert live.stylize(PHOTO, "a.style").size == (192, 128)


def test_the_gallery_is_refined_for_the_shipped_weights(live):
    assert sum(painting.refined.stat().st_size for painting in PAINTINGS) < 10e6
    for painting in PAINTINGS:
        assert 10 < psnr(live.stylize(PHOTO, painting.refined), live.stylize(PHOTO, painting.path)) < 35
    first = PAINTINGS[0]
    painting = studied(first.path, 512)
    refined, plain = (style_error(live.stylize(picture(384, 256), x), painting) for x in (first.refined, first.path))
    assert refined < 0.8 * plain


def test_a_refined_gallery_style_stands_in_only_with_its_own_weights():
    entry = PAINTINGS[0]
    models = Models("cpu", "auto", refined={entry.path: entry.refined})
    for name, file in (("live", entry.refined), ("aesfa", entry.path)):
        model, style = models.resolve(Choice((entry.path,), model=name))
        assert model.stylize(PHOTO, style) == model.stylize(PHOTO, file)
