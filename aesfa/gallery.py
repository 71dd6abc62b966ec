"""The paintings and examples that ship with aesfa."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from aesfa.files import bundled
from aesfa.media.images import Picture
from aesfa.media.video_in import Clip

ASSETS = bundled("assets")
EXAMPLE_PHOTO = ASSETS / "photos" / "cincinnati_bridge.jpg"
EXAMPLE_CLIP = ASSETS / "clips" / "cockatoo.mp4"


class Painting(NamedTuple):
    file: str
    title: str
    artist: str
    year: str

    @property
    def path(self) -> Path:
        return ASSETS / "styles" / self.file

    @property
    def refined(self) -> Path:
        """Its saved style, refined for the shipped `live` weights."""
        return ASSETS / "refined" / Path(self.file).with_suffix(".style")

    @property
    def credit(self) -> str:
        return f"{self.artist}, {self.title}, {self.year}"


PAINTINGS = [Painting(**entry) for entry in tomllib.loads((ASSETS / "gallery.toml").read_text("utf-8"))["paintings"]]


def practice_photos() -> list[Picture]:
    """What refining practises on. The astronaut is left out, being one of the pictures that models are scored on."""
    stills = [path for path in sorted((ASSETS / "photos").iterdir()) if path.stem != "astronaut"]
    return [*stills, *(Clip(EXAMPLE_CLIP, start=second).first_frame() for second in (0, 3))]
