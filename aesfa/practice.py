"""Refining a style, a step at a time, for front ends that show it improving."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

from PIL import Image

from aesfa import defaults
from aesfa.engine.engine import Engine
from aesfa.errors import AesfaError, AesfaWarning, check_range
from aesfa.gallery import practice_photos
from aesfa.media.images import Picture, no_larger_than, on_white, read_image
from aesfa.networks.hardware import default_modes
from aesfa.style import Style
from aesfa.train.refine import Pupil, judged, practice_loop

PHOTO_SIDE = 448


class Practice:
    """Made by `Model.practise`. Iterate over it to learn, for as long as you like, then take `result`."""

    @default_modes()
    def __init__(
        self, engine: Engine, plain: Style, painting: Image.Image, photos: Sequence[Picture], seconds: float
    ) -> None:
        check_range("the time in seconds", seconds, 1, defaults.LONGEST_REFINING)
        if plain.network not in defaults.REFINABLE:
            raise AesfaError(f"{plain.network} cannot be refined; choose {' or '.join(defaults.REFINABLE)}")
        self.base, self.plain, self.seconds = engine.network, plain, seconds
        self.pupil = Pupil(engine.network, plain.kernels).to(engine.device)
        images = (on_white(read_image(photo)) for photo in [*practice_photos(), *photos])
        small = [no_larger_than(image, PHOTO_SIDE) for image in images]
        self.loop = practice_loop(self.pupil, painting, small, seconds)
        self.first_loss = judged(self.loop)

    def __iter__(self) -> Iterator[float]:
        """Yields the seconds that are left, after each step."""
        steps, take = iter(self.loop), default_modes()(next)  # Between steps, the caller's modes hold.
        while take(steps, None) is not None:
            yield max(0, self.seconds - self.loop.seconds)

    def so_far(self) -> Style:
        kernels, changes = self.pupil.learned(self.base)
        return replace(self.plain, kernels=kernels, changes=changes)

    @default_modes()
    def result(self) -> Style:
        if judged(self.loop) < self.first_loss:
            return self.so_far()
        warnings.warn("refining did not improve on the plain style, so that is what you get", AesfaWarning, 2)
        return self.plain
