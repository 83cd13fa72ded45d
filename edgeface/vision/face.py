"""An image, and a face found in one."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from edgeface.arrays import Floats

Image = NDArray[Any]  # height x width x 3, uint8, BGR
Box = tuple[float, float, float, float]  # x, y, width, height


@dataclass(frozen=True, eq=False)
class Face:
    box: Box
    landmarks: Floats  # 5 x (x, y): eyes, nose tip, mouth corners; the image's left first
    confidence: float = 1.0

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2

    @property
    def size(self) -> float:
        """The side of a square with the box's area."""
        return math.sqrt(self.box[2] * self.box[3])

    @property
    def points(self) -> list[complex]:
        """The landmarks, in the form that makes a turn one multiplication."""
        return [complex(x, y) for x, y in self.landmarks.tolist()]

    @property
    def tilt(self) -> float:
        """Radians clockwise from upright. The box is the face's own, and is not turned with it."""
        left_eye, right_eye, _, left_lip, right_lip = self.points
        across = right_eye - left_eye + right_lip - left_lip
        down = left_lip + right_lip - left_eye - right_eye
        return cmath.phase(across - 1j * down)

    @property
    def upside_down(self) -> bool:
        return abs(self.tilt) > math.radians(120)

    def distance(self, other: "Face") -> float:
        """In face sizes, with a change of size counted too."""
        apart = math.dist(self.centre, other.centre) / max(self.size, other.size)
        return apart + abs(math.log2(self.size / other.size))

    def moved(self, scale: float = 1.0, dx: float = 0.0, dy: float = 0.0) -> "Face":
        """The same face in an image that was scaled, then shifted."""
        x, y, width, height = self.box
        box = (x * scale + dx, y * scale + dy, width * scale, height * scale)
        return Face(box, self.landmarks * scale + (dx, dy), self.confidence)


def overlap(a: Box, b: Box) -> float:
    """The shared area, as a part of the smaller box."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(width, 0.0) * max(height, 0.0) / max(min(a[2] * a[3], b[2] * b[3]), 1e-9)
