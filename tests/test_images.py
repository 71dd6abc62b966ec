"""A picture as people really save it paints like its clean twin."""

import io
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from samples import picture, pixels, psnr

import aesfa
from aesfa.media.images import read_image

CLEAN = picture(96, 64)
T = Image.Transpose
STORED_AS = [
    None,
    T.FLIP_LEFT_RIGHT,
    T.ROTATE_180,
    T.FLIP_TOP_BOTTOM,
    T.TRANSPOSE,
    T.ROTATE_90,
    T.TRANSVERSE,
    T.ROTATE_270,
]


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(model, style, tmp_path, orientation, suffix):
    exif, turn = Image.Exif(), STORED_AS[orientation - 1]
    exif[ExifTags.Base.Orientation] = orientation
    (CLEAN if turn is None else CLEAN.transpose(turn)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert model.stylize(tmp_path / f"a.{suffix}", style) == model.stylize(CLEAN, style)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF"])
def test_formats_are_told_by_content(tmp_path, kind):
    CLEAN.save(tmp_path / "a.PNG", kind, quality=98) if kind != "TIFF" else CLEAN.save(tmp_path / "a.PNG", kind)
    assert psnr(read_image(tmp_path / "a.PNG"), CLEAN) > 30


def test_heic(request):
    assert psnr(read_image(request.path.parent / "data" / "bridge.heic"), CLEAN) > 30


@pytest.mark.parametrize("mode", ["L", "LA", "P", "1", "CMYK", "RGBA"])
def test_modes(model, style, tmp_path, mode):
    CLEAN.convert(mode).save(tmp_path / "a.tiff")
    assert model.stylize(tmp_path / "a.tiff", style) == model.stylize(CLEAN.convert(mode).convert("RGB"), style)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_sixteen_bits(tmp_path, name):
    Image.fromarray(np.array(CLEAN.convert("L")).astype(np.uint16) * 257).save(tmp_path / name)
    assert read_image(tmp_path / name) == CLEAN.convert("L").convert("RGB")


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    Image.fromarray(np.array(CLEAN)[..., ::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    assert psnr(read_image(tmp_path / "a.png"), CLEAN) > 45


def test_broken_metadata_is_ignored(tmp_path):
    CLEAN.save(tmp_path / "a.png", icc_profile=b"nonsense", exif=b"Exif\0\0nonsense")
    assert read_image(tmp_path / "a.png") == CLEAN


@pytest.mark.parametrize("palette", [False, True])
def test_transparency_is_kept_or_lies_on_white(cli, palette):
    cutout = np.array(CLEAN.convert("RGBA"))
    cutout[:, :48] = 0
    (Image.fromarray(cutout).quantize() if palette else Image.fromarray(cutout)).save("cutout.png")
    assert cli("cutout.png", "-o", "out.png") == cli("cutout.png", "-o", "out.bmp") == (0, [])
    assert (pixels("out.png")[..., 3] == cutout[..., 3]).all()
    assert (pixels("out.bmp")[:, :48] == 255).all()


def test_outputs_carry_no_location(cli):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    CLEAN.save("home.jpg", exif=exif)
    assert Image.open("home.jpg").getexif()
    cli("home.jpg", "-o", "out.jpg")
    assert not Image.open("out.jpg").getexif()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("share", [0.002, 0.02, 0.5, 0.9])
def test_a_cut_off_picture_is_refused(tmp_path, kind, share):
    whole = io.BytesIO()
    CLEAN.save(whole, kind)
    (tmp_path / "cut").write_bytes(whole.getvalue()[: 1 + int(whole.tell() * share)])
    with pytest.raises(aesfa.AesfaError, match=r"cut: .*cut off"):
        read_image(tmp_path / "cut")


@pytest.mark.parametrize("side", [11_000, 30_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    CLEAN.save(tmp_path / "a.bmp")
    data = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<ii", data, 18, side, side)
    (tmp_path / "a.bmp").write_bytes(data)
    with pytest.raises(aesfa.AesfaError, match="100 megapixels"):
        read_image(tmp_path / "a.bmp")
