"""Keeps paint on the things that it was put on, so that video does not shimmer."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from aesfa.media.images import Pixels

Floats = NDArray[np.float32]

GUIDE_SIDE, MOST_SHRINK = 120, 4  # Motion is found on frames that are shrunk towards this short side.
KEPT = 0.7  # The share of the old paint that stays, where the scene is sure to be the same.
SAME, DIFFERENT = 7.0, 20.0  # Changes in 8-bit levels that motion does not explain.
STILL = 0.1  # In pixels. Following less motion than this would only blur.
SOFTENING = 0.16  # The fine detail lost in moving by part of a pixel, which is put back. Much more would ring.
CUT = 0.3  # If less than this share of the scene is the same, none of the old paint stays.


class Carried(NamedTuple):
    """The last paint where it now belongs, and each pixel's shares of that and of the new paint."""

    paint: Pixels
    kept: Floats
    renewed: Floats


class Steadier:
    """Moves the last painted frame along the scene's motion, and blends it in wherever that motion explains the scene.

    Where it does not, as behind a waving hand or after a cut, the new paint stands alone.
    """

    def __init__(self) -> None:
        self.flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self.flow.setFinestScale(0)
        self.flow.setPatchStride(5)
        self.flow.setGradientDescentIterations(6)
        self.last: tuple[Pixels, Pixels] | None = None

    def follow(self, frame: Pixels) -> Callable[[Pixels], Pixels]:
        """Does all that needs only the frame, which can be while it is painted. Gives what steadies that paint."""
        guide, size = guide_for(frame), frame.shape[1::-1]
        carried = self.carried(guide, size, *self.last) if self.last and self.last[1].shape == frame.shape else None

        def steadied(painted: Pixels) -> Pixels:
            if carried:
                painted = cv2.blendLinear(carried.paint, painted, carried.kept, carried.renewed)
            self.last = guide, painted.copy()
            return painted

        return steadied

    def carried(self, guide: Pixels, size: tuple[int, ...], old_guide: Pixels, old_paint: Pixels) -> Carried | None:
        flow = self.flow.calc(*(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in (guide, old_guide)), None)
        scale = np.divide(size, guide.shape[1::-1], dtype=np.float32)
        flow *= (cv2.magnitude(*cv2.split(flow)) * scale[0] > STILL)[..., None]
        red, green, blue = cv2.split(cv2.absdiff(guide, moved(old_guide, flow, cv2.INTER_LINEAR)))
        change = cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)).astype(np.float32)
        same = np.clip((DIFFERENT - change) / (DIFFERENT - SAME), 0, 1)
        if same.mean() < CUT:
            return None
        flow *= scale
        old = moved(old_paint, cv2.resize(flow, size), cv2.INTER_CUBIC)
        softening = SOFTENING * min(1, 4 * float(np.abs(flow - flow.round()).mean()))
        old = cv2.addWeighted(old, 1 + softening, cv2.GaussianBlur(old, (3, 3), 0), -softening, 0)
        kept = cv2.resize(same * KEPT, size)
        return Carried(old, kept, 1 - kept)


def guide_for(frame: Pixels) -> Pixels:
    shrink = min(max(1, min(frame.shape[:2]) // GUIDE_SIDE), MOST_SHRINK)
    width, height = (max(32, side // shrink) for side in frame.shape[1::-1])
    if shrink == MOST_SHRINK:  # Two halvings are several times faster than one step.
        frame = cv2.resize(frame, (2 * width, 2 * height), interpolation=cv2.INTER_AREA)
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


def moved(picture: Pixels, flow: Floats, interpolation: int) -> Pixels:
    return cv2.remap(picture, flow, None, interpolation | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)
