"""Keeps a camera's noise from becoming shimmering paint."""

import cv2
import numpy as np
from numpy.typing import NDArray

from aesfa.media.images import Pixels

NOISE, MOTION = 2.0, 6.0  # Local changes in 8-bit levels: below one is all noise, and above the other all motion.
SETTLING = 0.1  # The share of each new frame that even a still area takes, so that nothing is held for ever.


class Steadier:
    """Averages frames over time where nothing moves, and passes them through untouched where something does."""

    def __init__(self) -> None:
        self.held: NDArray[np.float32] | None = None

    def __call__(self, frame: Pixels) -> Pixels:
        if self.held is None or self.held.shape != frame.shape:
            self.held = frame.astype(np.float32)
            return frame
        difference = cv2.subtract(frame, self.held, dtype=cv2.CV_32F)
        # Noise cancels in a small average and motion does not. Dilation carries that verdict across a moving edge.
        red, green, blue = cv2.split(np.abs(cv2.blur(difference, (3, 3))))
        change = cv2.blur(cv2.dilate(cv2.max(cv2.max(red, green), blue), np.ones((3, 3), np.uint8)), (5, 5))
        share = np.clip((change - NOISE) / (MOTION - NOISE), SETTLING, 1)
        self.held += cv2.multiply(difference, cv2.merge([share] * 3))
        return cv2.convertScaleAbs(self.held)
