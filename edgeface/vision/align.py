"""Geometry: putting a face on fixed pixels.

Points are complex numbers here, so that a rotation with a scale is one multiplication.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.vision.face import Face, Image

# Where the landmarks lie in a tight, upright crop, as parts of its width and height.
TIGHT_LANDMARKS = np.array([(0.2, 0.24), (0.78, 0.24), (0.49, 0.55), (0.25, 0.77), (0.74, 0.77)])
PORTRAIT_SIDE = 112
PORTRAIT_LANDMARKS = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655),
     (70.7299, 92.2041)]
)  # fmt: skip


@dataclass(frozen=True)
class Placement:
    """Maps a point `z` of an image to `turn * z + shift`."""

    turn: complex
    shift: complex

    @staticmethod
    def fit(points: Floats, targets: Floats) -> "Placement":
        """The rotation, scale and shift that bring the points closest to their targets."""
        z, w = points @ (1, 1j), targets @ (1, 1j)
        z_mean, w_mean = z.sum() / len(z), w.sum() / len(w)
        turn = np.vdot(z - z_mean, w - w_mean) / np.vdot(z - z_mean, z - z_mean).real
        return Placement(complex(turn), complex(w_mean - turn * z_mean))

    @property
    def matrix(self) -> Floats:
        turn, shift = self.turn, self.shift
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def undo(self, points: Floats) -> Floats:
        z = (points @ (1, 1j) - self.shift) / self.turn
        return z.view(np.float64).reshape(-1, 2)

    def undo_face(self, face: Face) -> Face:
        points = self.undo(np.vstack([face.centre, face.landmarks]))
        (x, y), (width, height) = points[0].tolist(), (s / abs(self.turn) for s in face.box[2:])
        return Face((x - width / 2, y - height / 2, width, height), points[1:], face.confidence)

    def warp(self, image: Image, width: int, height: int) -> Image:
        """The placed image, black where there was none."""
        turn, shift = self.turn, self.shift
        step = int(1 / abs(turn))
        if step > 1:  # sampling alone would alias, so first average the part that is needed
            corners = self.undo(np.array([(0, 0), (width, 0), (0, height), (width, height)]))
            x0, y0 = (max(int(value) - step, 0) for value in corners.min(axis=0))
            x1, y1 = (max(int(value) + 2 * step, 0) for value in corners.max(axis=0))
            part = image[y0:y1, x0:x1]
            if min(part.shape[:2]) >= step:
                image = shrink(part, step)
                shift += turn * complex(x0 + (step - 1) / 2, y0 + (step - 1) / 2)
                turn *= step
        return cv2.warpAffine(image, Placement(turn, shift).matrix, (width, height))


def shrink(image: Image, step: float) -> Image:
    """The image made `step` times smaller, without aliasing. Edges may lose a few pixels."""
    size = max(int(image.shape[1] / step), 1), max(int(image.shape[0] / step), 1)
    image = image[: round(size[1] * step), : round(size[0] * step)]
    # Halving and bilinear steps are several times faster than one INTER_AREA step.
    while step > 2 and min(image.shape[:2]) > 1:
        half = image.shape[1] // 2, image.shape[0] // 2
        image, step = cv2.resize(image[: half[1] * 2, : half[0] * 2], half), step / 2
    return cv2.resize(image, size)


def sample(image: Image, step: float) -> Image:
    """Like `shrink`, but it reads only some of the pixels: good enough to find a face in."""
    if step <= 1:
        return image
    size = max(int(image.shape[1] / step), 1), max(int(image.shape[0] / step), 1)
    image = image[: round(size[1] * step), : round(size[0] * step)]
    if step > 4:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]))
    return cv2.resize(image, size)


def align_portrait(image: Image, face: Face) -> Image:
    """The whole face on 112 x 112 pixels, as SFace was trained to see it."""
    place = Placement.fit(face.landmarks, PORTRAIT_LANDMARKS)
    return place.warp(image, PORTRAIT_SIDE, PORTRAIT_SIDE)


def tight_face(image: Image) -> Face:
    """The face in an image that is already a tight, upright crop."""
    height, width = image.shape[:2]
    return Face((0.0, 0.0, width, height), TIGHT_LANDMARKS * (width, height))
