"""The gate that lets an empty scene cost almost nothing."""

import cv2
import numpy as np

from edgeface.vision.face import Image

CELLS = (32, 24)  # each is the mean of many pixels, which quiets sensor noise
CHANGE = 10  # grey levels in one cell, beyond the change of the whole scene
LONGEST_REST_S = 2.0


class MotionGate:
    """Opens when the scene differs from the last one let through, so slow change adds up."""

    def __init__(self) -> None:
        self._cells = np.zeros(CELLS[::-1], np.uint8)
        self._opened = -np.inf

    def opens(self, image: Image, now: float) -> bool:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        cells = cv2.resize(grey, CELLS, interpolation=cv2.INTER_AREA)
        change = cells.astype(np.float32) - self._cells
        if np.abs(change - change.mean()).max() < CHANGE and now - self._opened < LONGEST_REST_S:
            return False
        self._cells, self._opened = cells, now
        return True
