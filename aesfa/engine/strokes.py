"""Larger strokes: paint a smaller copy, then enlarge it along the photo's own edges."""

import cv2
import numpy as np
from numpy.typing import NDArray

from aesfa import defaults
from aesfa.media.images import Pixels, size_for


def shrunk(photo: Pixels, stroke_size: float | None) -> Pixels:
    height, width = photo.shape[:2]
    side = min(width, height)
    size = size_for(width, height, side / stroke_size if stroke_size else min(side, defaults.NATIVE_SIDE))
    return photo if size == (width, height) else cv2.resize(photo, size, interpolation=cv2.INTER_AREA)


def enlarged(painted: Pixels, small: Pixels, photo: Pixels) -> Pixels:
    """Adds the detail that shrinking lost, wherever the paint follows the photo (a guided filter, He et al. 2010)."""
    if small is photo:
        return painted
    size = photo.shape[1], photo.shape[0]
    guide, result = (cv2.cvtColor(x, cv2.COLOR_RGB2GRAY).astype(np.float32) for x in (small, painted))

    def local(x: NDArray[np.float32]) -> NDArray[np.float32]:
        return cv2.blur(x, (5, 5))

    variance = local(guide * guide) - local(guide) ** 2
    covariance = local(guide * result) - local(guide) * local(result)
    follows = local(np.clip(covariance / (variance + 64), 0, 1))  # The floor keeps the photo's grain out.
    lost = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) - cv2.resize(guide, size, interpolation=cv2.INTER_CUBIC)
    lost *= cv2.resize(follows, size)
    channels = (cv2.resize(channel, size, interpolation=cv2.INTER_CUBIC) for channel in cv2.split(painted))
    return cv2.merge([cv2.add(channel, lost, dtype=cv2.CV_8U) for channel in channels])
