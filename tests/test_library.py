import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import OTHER_PAINTING, PAINTING, picture, psnr

import aesfa
from aesfa.gallery import PAINTINGS

ROOT = Path(__file__).parents[1]


def colour(image):
    return np.asarray(image).mean((0, 1))


def test_the_shipped_weights_follow_each_painting(each_model):
    model = each_model
    photo = picture(192, 128)
    wanted = np.array([colour(Image.open(painting.path)) for painting in PAINTINGS])
    painted = [model.stylize(photo, model.encode_style(painting.path, size=192)) for painting in PAINTINGS]
    likeness = 0.5 if model.network == "grin" else 0.6  # Its card says that grin's outlines wander.
    assert np.abs([colour(image) for image in painted] - wanted).max() < 25
    for image in painted:
        assert np.corrcoef(np.ravel(image.convert("L")), np.ravel(photo.convert("L")))[0, 1] > likeness


def test_a_white_painting_gives_a_light_picture(each_model):
    assert colour(each_model.stylize(picture(96, 64), Image.new("RGB", (1, 1), "white"))).min() > 200


@pytest.mark.parametrize("which", ["model", "live"])
def test_the_low_band_brings_the_colours(request, which):
    model, photo = request.getfixturevalue(which), picture(192, 128)
    style, other = (model.encode_style(path, size=256) for path in (PAINTING, OTHER_PAINTING))
    high, low, both = (model.stylize(photo, s) for s in (style, other, aesfa.blend(high=style, low=other)))
    assert np.linalg.norm(colour(both) - colour(low)) < 0.3 * np.linalg.norm(colour(both) - colour(high))
    assert psnr(both, low) < 35
    assert model.stylize(photo, aesfa.blend(high=style, low=style)) == high


def test_paths_images_and_arrays_agree(model, folder):
    results = [
        model.stylize(kind("photo.png"), model.encode_style(kind("painting.png"), size=64))
        for kind in (str, Path, Image.open, lambda name: np.array(Image.open(name))[::-1].copy()[::-1])
    ]
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize(("size", "expected"), [(None, (96, 64)), (32, (48, 32)), (100, (150, 100))])
def test_size_is_the_short_side(model, style, size, expected):
    assert model.stylize(picture(96, 64), style, size=size).size == expected


def test_a_large_photo_looks_like_its_preview_but_sharper(model, style, monkeypatch):
    monkeypatch.setattr(aesfa.defaults, "NATIVE_SIDE", 128)
    photo = np.array(picture(576, 384))
    large = np.array(model.stylize(photo, style))
    preview = np.array(model.stylize(cv2.resize(photo, (192, 128), interpolation=cv2.INTER_AREA), style))
    assert psnr(cv2.resize(large, (192, 128), interpolation=cv2.INTER_AREA), preview) > 28
    stretched = cv2.resize(preview, (576, 384), interpolation=cv2.INTER_CUBIC)
    assert cv2.Laplacian(large, cv2.CV_32F).std() > 1.2 * cv2.Laplacian(stretched, cv2.CV_32F).std()
    assert np.array_equal(model.stylize(photo, style, stroke_size=3), large)
    assert psnr(model.stylize(photo, style, stroke_size=1), large) < 28


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, s: m.stylize(np.zeros((8, 8, 3)), s), "uint8"),
        (lambda m, s: m.stylize(np.zeros((0, 8, 3), np.uint8), s), "no pixels"),
        (lambda m, s: m.stylize(None, s), "NoneType"),
        (lambda m, s: m.stream(s)(np.zeros((8, 8), np.uint8)), "uint8 RGB"),
        (lambda m, s: m.stylize(PAINTING, s, size=0), "size"),
        (lambda m, s: m.stylize(PAINTING, s, size=50_000), "100 megapixels"),
        (lambda m, s: m.stylize(PAINTING, s, stroke_size=float("nan")), "stroke size"),
        (lambda m, s: m.encode_style(PAINTING, size=10**5), "style size"),
        (lambda m, s: aesfa.blend(high=s, low=PAINTING), "only styles"),
        (lambda m, s: aesfa.blend(high=s, low=s, low_weight=2), "low weight"),
        (lambda m, s: aesfa.mix([s, s], [1]), "one weight for each"),
        (lambda m, s: aesfa.mix([s, s], [0, 0]), "not all 0"),
        (lambda m, s: m.stylize(PAINTING, s, strength=1.5), "strength"),
        (lambda m, s: m.stylize(PAINTING, s, mask=np.ones((9, 90), bool)), "another shape"),
        (lambda m, s: m.refine(PAINTING, seconds=0), "seconds"),
        (lambda m, s: aesfa.load(device="abacus"), "abacus"),
        (lambda m, s: aesfa.load(precision="int1"), "int1"),
    ],
)
def test_wrong_arguments_are_named(model, style, call, message):
    with pytest.raises(aesfa.AesfaError, match=message):
        call(model, style)


def test_a_style_belongs_to_its_weights(authors_file, style):
    other = aesfa.load(authors_file)
    with pytest.raises(aesfa.AesfaError, match="other weights"):
        other.stylize(picture(16, 16), style)
    with pytest.raises(aesfa.AesfaError, match="different weights"):
        aesfa.blend(high=style, low=other.encode_style(PAINTING, size=16))


def test_importing_loads_nothing_heavy():
    code = "import aesfa.cli, sys, json; print(json.dumps(list(sys.modules)))"
    assert not {"gradio", "torch", "numpy"} & set(json.loads(subprocess.check_output([sys.executable, "-c", code])))


@pytest.mark.parametrize(
    ("layer", "may_use"),
    [("networks", ()), ("media", ()), ("engine", ("networks", "media")), ("train", ("networks", "media"))],
)
def test_imports_run_one_way(layer, may_use):
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "aesfa" / layer).glob("*.py"))
    used = set(re.findall(r"from aesfa(?:\.| import )(\w+)", sources))
    assert layer in used
    assert used <= {layer, *may_use, "defaults", "errors", "files", "pipeline", "terminal"}
