"""OpenCV 4's bundled face cascade, for the classic set-up that needs no weights."""

from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.vision.align import shrink
from edgeface.vision.face import Face, Image

# The cascade finds no landmarks. These are their usual places, as parts of its box.
LANDMARKS = np.array([(0.31, 0.39), (0.69, 0.39), (0.5, 0.59), (0.35, 0.78), (0.65, 0.78)])


def cascade_available() -> bool:
    return hasattr(cv2, "CascadeClassifier")


class Cascade:
    smallest_px = 24
    turns: tuple[float, ...] = ()

    def __init__(self) -> None:
        if not cascade_available():
            raise EdgefaceError(
                f"The cascade detector needs OpenCV 4, and this is {cv2.__version__}. "
                "Run: pip install 'opencv-python-headless<5'"
            )
        opencv: Any = cv2
        file = Path(opencv.data.haarcascades, "haarcascade_frontalface_alt2.xml")
        self._cascade = opencv.CascadeClassifier(str(file))
        self._lock = Lock()  # the classifier keeps state while it searches

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]:
        step = max(step, 1.0)
        grey = cv2.cvtColor(shrink(image, step), cv2.COLOR_BGR2GRAY)
        grey = cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REPLICATE)
        with self._lock:
            boxes = self._cascade.detectMultiScale(grey, 1.1, 3)
        return [
            Face((x, y, side, side), LANDMARKS * side + (x, y)).moved(
                step, -border * step, -border * step
            )
            for x, y, side, _ in np.array(boxes, float).tolist()
        ]

    def confirm(self, image: Image, rough: Face, followed: bool = False) -> Face | None:
        """A second search around the face, at one size whatever the frame's."""
        x, y = (max(int(middle - rough.size), 0) for middle in rough.centre)
        window = image[y : y + int(2 * rough.size), x : x + int(2 * rough.size)]
        if not window.size:
            return None
        faces = self.glance(window, rough.size / 80, border=16)
        return max(faces, key=lambda face: face.size).moved(1, x, y) if faces else None
