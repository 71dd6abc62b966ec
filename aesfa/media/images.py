"""Pictures as people save them come in; upright 8-bit sRGB goes out."""

import io
import os
import struct
import warnings
from contextlib import suppress
from numbers import Integral
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from aesfa.errors import AesfaError, cause_of
from aesfa.files import StrPath, replacing, require_file

Pixels = NDArray[np.uint8]
"""RGB, (height, width, 3)."""

Picture = StrPath | Image.Image | Pixels

MAX_PIXELS = 100_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"

READ_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
WRITE_OPTIONS: dict[str, dict[str, str | int]] = {
    **{suffix: {"format": "JPEG", "quality": 95, "subsampling": 0} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"format": "TIFF"} for suffix in (".tif", ".tiff")},
    ".png": {"format": "PNG", "compress_level": 1},
    ".webp": {"format": "WEBP", "quality": 95},
    ".avif": {"format": "AVIF", "quality": 90},
    ".bmp": {"format": "BMP"},
    ".gif": {"format": "GIF"},
}
SUFFIXES = {*WRITE_OPTIONS, ".jfif", ".heic", ".heif", ".ppm", ".pgm", ".jp2"}
WITHOUT_ALPHA = ("JPEG", "BMP")

pi_heif.register_heif_opener()
# These are about size and metadata, and `decode` judges both. A filter around each call would not be thread-safe.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def read_image(source: Picture) -> Image.Image:
    """The picture as a viewer shows it: RGBA if any of it is transparent, otherwise RGB. No metadata is kept."""
    if isinstance(source, np.ndarray):
        return Image.fromarray(checked_pixels(source))
    if isinstance(source, Image.Image):
        return decode(source, name_of(source, "the image"))
    if not isinstance(source, str | os.PathLike):
        raise AesfaError(f"a picture is a path, a PIL image or a uint8 array, not {type(source).__name__}")
    with open_image(Path(source)) as image:
        return decode(image, source)


def name_of(source: Picture, otherwise: str) -> str:
    return str(source if isinstance(source, str | os.PathLike) else getattr(source, "filename", "") or otherwise)


def read_mask(source: Picture) -> NDArray[np.uint8]:
    """A picture's opacity if it has any transparency, as a brushed layer does, and otherwise its lightness."""
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype in (np.uint8, bool):
        source = Image.fromarray(source)
    image = read_image(source)
    return np.asarray(image.getchannel("A") if image.mode == "RGBA" else image.convert("L"))


def open_image(path: Path) -> Image.Image:
    """Reads the header alone. The format is told by content, never by name."""
    require_file(path)
    try:
        return Image.open(path, formats=READ_FORMATS)
    except UnidentifiedImageError as error:
        raise AesfaError(f"{path}: not an image, or one that is cut off") from error
    except Image.DecompressionBombError as error:
        raise AesfaError(f"{path}: {TOO_LARGE}") from error
    except (OSError, ValueError, RuntimeError) as error:
        raise AesfaError(f"{path}: cannot be read, or is cut off ({cause_of(error)})") from error


def is_image(path: Path) -> bool:
    try:
        with open_image(path):
            return True
    except AesfaError:
        return False


def is_animated(path: Path) -> bool:
    try:
        with open_image(path) as image:
            return bool(getattr(image, "is_animated", False))
    except (AesfaError, OSError, IndexError, struct.error):
        return False  # Reading it for real will say what is wrong.


def check_size(width: int, height: int, name: object) -> None:
    if not width * height:
        raise AesfaError(f"{name}: has no pixels")
    if width * height > MAX_PIXELS:
        raise AesfaError(f"{name}: {width}×{height} is {TOO_LARGE}")


def checked_pixels(array: Pixels) -> Pixels:
    if not isinstance(array, np.ndarray) or array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        found = f"{array.dtype} of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
        raise AesfaError(f"expected a uint8 RGB array of shape (height, width, 3), not {found}")
    check_size(array.shape[1], array.shape[0], "the array")
    return array


def decode(image: Image.Image, name: object) -> Image.Image:
    check_size(*image.size, name)
    try:
        image = image.copy()  # Decodes it, and leaves a caller's image alone.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise AesfaError(f"{name}: the image is cut off or damaged ({cause_of(error)})") from error
    with suppress(SyntaxError, ValueError, TypeError, struct.error):  # Viewers, too, ignore broken EXIF.
        ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    image = eight_bit(image)
    alpha = None
    if image.has_transparency_data:
        grey = image.mode in ("L", "LA")
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
        image = image.convert("L" if grey else "RGB")
    image = to_srgb(image, profile)
    if alpha and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    image.info = {}
    return image


def eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deep greys instead of scaling them."""
    if image.mode[0] not in "IF":
        return image
    values = np.nan_to_num(np.asarray(image, np.float32))
    white = 65535 if image.mode[0] == "I" else 1 if values.max() <= 2 else 255
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image  # type: ignore[arg-type]
        except ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is broken or made for other channels.
    return image if image.mode == "RGB" else image.convert("RGB")


def on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def size_for(width: int, height: int, short_side: float | None) -> tuple[int, int]:
    """The same shape with that short side."""
    scale = 1 if short_side is None else short_side / min(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def output_size(width: int, height: int, size: int | None) -> tuple[int, int]:
    """The width and height that a user's `size` asks for."""
    if size is not None and not (isinstance(size, Integral) and size > 0):
        raise AesfaError(f"the size must be a whole number of pixels above 0, not {size}")
    width, height = size_for(width, height, size)
    check_size(width, height, "the output")
    return width, height


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def no_larger_than(image: Image.Image, short_side: int) -> Image.Image:
    return resized(image, size_for(*image.size, min(short_side, *image.size)))


def write_image(image: Image.Image, path: Path) -> None:
    options = WRITE_OPTIONS[path.suffix.lower()]
    with replacing(path) as partial:
        try:
            (on_white(image) if options["format"] in WITHOUT_ALPHA else image).save(partial, **options)  # type: ignore[arg-type]
        except (ValueError, RuntimeError) as error:  # Such as a side that is too long for the format.
            raise AesfaError(f"{path}: cannot be written ({cause_of(error)})") from error


def files_under(folder: Path, suffixes: set[str]) -> list[Path]:
    """Files with those suffixes at any depth, without hidden ones such as macOS's "._" twins."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
