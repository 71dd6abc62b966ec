"""What is done to a painted picture afterwards: colours, masks and strength. None of it needs the network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from aesfa.media.images import Pixels, size_for

MASK_SIDE = 1024
SOFTNESS = 0.006  # The deviation of a mask's blur, as a share of the short side.


def in_own_colours(painted: Pixels, photo: Pixels) -> Pixels:
    """The photo's colours and range of tones, with the painted picture's lights and darks."""
    paint, own = (cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in (painted, photo))
    (mean, deviation), (own_mean, own_deviation) = ((x.item() for x in cv2.meanStdDev(y)) for y in (paint, own))
    gain = min(2, own_deviation / (deviation + 1e-3))
    change = cv2.addWeighted(paint, gain, own, -1, own_mean - gain * mean, dtype=cv2.CV_16S)
    return cv2.merge([cv2.add(channel, change, dtype=cv2.CV_8U) for channel in cv2.split(photo)])


def softened(mask: NDArray[np.uint8], width: int, height: int) -> NDArray[np.float32]:
    """The mask at that size, from 0 to 1, with soft edges."""
    size = size_for(width, height, min(width, height, MASK_SIDE))
    small = cv2.resize(mask, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), max(0.5, SOFTNESS * min(size))), (width, height)).clip(0, 1)


def laid_over(under: Pixels, over: Pixels, share: float | NDArray[np.float32]) -> Pixels:
    if isinstance(share, np.ndarray):
        return cv2.blendLinear(over, under, share, 1 - share)
    return over if share == 1 else cv2.addWeighted(over, share, under, 1 - share, 0)
