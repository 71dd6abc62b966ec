"""Strength, colours, masks, mixes and saved styles, through the library."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import OTHER_PAINTING, PAINTING, picture, psnr

import aesfa

PHOTO = np.array(picture(192, 128))
LEFT = np.arange(192)[None].repeat(128, 0) < 96


@pytest.fixture(scope="module")
def other(model):
    return model.encode_style(OTHER_PAINTING, size=256)


@given(strength=st.floats(0, 1))
def test_strength_runs_from_the_photo_to_the_painted_one(model, style, strength):
    wanted = PHOTO * (1 - strength) + np.array(model.stylize(PHOTO, style)) * strength
    assert np.abs(model.stylize(PHOTO, style, strength=strength) - wanted).max() <= 0.51


def test_no_strength_leaves_a_translucent_photo_untouched(model, style):
    photo = Image.fromarray(np.dstack([PHOTO, PHOTO[..., 0]]))
    assert model.stylize(photo, style, strength=0) == photo


def test_keeping_colours_keeps_the_brushwork(model, style):
    own, painted, kept = (
        cv2.cvtColor(np.array(x), cv2.COLOR_RGB2YCrCb)
        for x in (PHOTO, model.stylize(PHOTO, style), model.stylize(PHOTO, style, keep_colours=True))
    )
    assert psnr(kept[..., 1:], own[..., 1:]) > 30 > psnr(painted[..., 1:], own[..., 1:])
    assert np.corrcoef(kept[..., 0].ravel(), painted[..., 0].ravel())[0, 1] > 0.97


def brushed_layer():
    layer = Image.new("RGBA", (192, 128))
    layer.paste("black", (0, 0, 96, 128))
    return layer


@pytest.mark.parametrize("mask", [LEFT, np.uint8(255 * LEFT), Image.fromarray(LEFT).resize((96, 64)), brushed_layer()])
def test_a_mask_paints_its_region_with_a_soft_edge(model, style, mask):
    masked, painted = np.array(model.stylize(PHOTO, style, mask=mask)), np.array(model.stylize(PHOTO, style))
    assert np.array_equal(masked[:, :90], painted[:, :90]) and np.array_equal(masked[:, 102:], PHOTO[:, 102:])
    assert psnr(masked[:, 96], PHOTO[:, 96]) < 40 and psnr(masked[:, 95], painted[:, 95]) < 40


def test_regions_take_other_paintings_in_video_too(model, style, other):
    both = model.stream(style, regions=[(LEFT, other)])(PHOTO)
    assert np.array_equal(both[:, :90], model.stream(other)(PHOTO)[:, :90])
    assert np.array_equal(both[:, 102:], model.stream(style)(PHOTO)[:, 102:])


def test_a_mix_moves_from_one_painting_to_the_other(each_model):
    styles = [each_model.encode_style(path, size=128) for path in (PAINTING, OTHER_PAINTING)]
    mixes = [each_model.stylize(PHOTO, aesfa.mix(styles, [4 - share, share])) for share in range(5)]
    assert [mixes[0], mixes[-1]] == [each_model.stylize(PHOTO, style) for style in styles]
    closeness = [psnr(image, mixes[0]) for image in mixes]
    assert closeness == sorted(closeness, reverse=True)


def test_each_band_has_its_own_weight(model, style, other):
    def painted(**options):
        return model.stylize(PHOTO, aesfa.blend(**{"high": style, "low": other, **options}))

    assert painted(low_weight=0) == model.stylize(PHOTO, style)
    assert painted(high_weight=0) == model.stylize(PHOTO, other)
    assert painted(high_weight=0, low_weight=0) == painted(high=other, low=style)


@pytest.mark.parametrize("which", ["model", "live"])
def test_the_band_pictures_add_up(request, which):
    model = request.getfixturevalue(which)
    style = model.encode_style(PAINTING, size=128)
    high, low, painted = (np.array(x, float) for x in (*model.bands(PHOTO, style), model.stylize(PHOTO, style)))
    assert psnr(high + low - painted.mean((0, 1)), painted) > 28


def test_a_saved_style_is_whole(each_model, tmp_path):
    style = each_model.encode_style(PAINTING, size=64)
    style.save(tmp_path / "any name.JPG")
    assert each_model.stylize(PHOTO, tmp_path / "any name.JPG") == each_model.stylize(PHOTO, style)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t, f: safetensors.torch.save(t, f)[:-9], "cut off"),
        (lambda t, f: safetensors.torch.save(t, f | {"version": "2"}), "newer aesfa"),
        (lambda t, f: safetensors.torch.save(t, f | {"weights": "0"}), "other weights"),
        (lambda t, f: safetensors.torch.save(t, {"format": "pt"}), "nor a saved style"),
        (lambda t, f: safetensors.torch.save(dict(list(t.items())[1:]), f), "does not fit"),
        (lambda t, f: safetensors.torch.save(t | {"changes/absent": torch.ones(1)}, f), "does not fit"),
        (lambda t, f: safetensors.torch.save({name: x / 0 for name, x in t.items()}, f), "not finite"),
    ],
)
def test_a_bad_saved_style_is_refused_with_the_reason(model, style, folder, change, cause):
    style.save("a.style")
    with safetensors.safe_open("a.style", "pt") as file:
        Path("b.style").write_bytes(change(safetensors.torch.load_file("a.style"), file.metadata()))
    with pytest.raises(aesfa.AesfaError, match=f"^b.style: .*{cause}"):
        model.encode_style("b.style")
