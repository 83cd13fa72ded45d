"""The YuNet detector: a cheap glance at a small image, then a close look at each face."""

import cmath
from functools import lru_cache

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.vision.align import Placement, sample
from edgeface.vision.face import Face, Image, overlap
from edgeface.vision.networks import Network

STRIDES = (8, 16, 32)
WORTH_A_LOOK = 0.2  # confidence at a glance
CERTAIN = 0.8  # after the close look. A knitted sweater reaches 0.73, an ordinary face 0.9
WINDOW = 96  # side of the close look, in pixels
SIZE_IN_WINDOW = 70
MOST_FACES = 16


class YuNet:
    smallest_px = 20  # it finds some faces of 10, but a grey one needs this

    def __init__(self, network: Network) -> None:
        self._network = network

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]:
        """Likely faces, roughly placed, in the image made `step` times smaller."""
        small = sample(image, step)
        below, right = (-(side + 2 * border) % 32 + border for side in small.shape[:2])
        padded = cv2.copyMakeBorder(small, border, below, border, right, cv2.BORDER_CONSTANT)
        step = max(step, 1.0)
        return [face.moved(step, -border * step, -border * step) for face in self.decode(padded)]

    def confirm(self, image: Image, rough: Face) -> Face | None:
        """The face near `rough`, seen upright and at the size where landmarks are best."""
        left_eye, right_eye, _, left_lip, right_lip = rough.landmarks @ (1, 1j)
        across = right_eye - left_eye + right_lip - left_lip
        down = left_lip + right_lip - left_eye - right_eye
        turn = cmath.rect(SIZE_IN_WINDOW / rough.size, -cmath.phase(across - 1j * down))
        place = Placement(turn, complex(WINDOW / 2, WINDOW / 2) - turn * complex(*rough.centre))
        middle = (WINDOW / 4, WINDOW / 4, WINDOW / 2, WINDOW / 2)
        seen = self.decode(place.warp(image, WINDOW, WINDOW))
        face = max(seen, key=lambda face: overlap(face.box, middle), default=None)
        if face is None or face.confidence < CERTAIN or overlap(face.box, middle) < 0.3:
            return None
        points = place.undo(np.vstack([face.centre, face.landmarks]))
        (x, y), width, height = points[0], face.box[2] / abs(turn), face.box[3] / abs(turn)
        box = (float(x - width / 2), float(y - height / 2), width, height)
        return Face(box, points[1:], face.confidence)

    def decode(self, image: Image) -> list[Face]:
        """Faces in an image whose sides are multiples of 32, most confident first."""
        is_face, is_object, boxes, points = self._network(image)
        confidence = np.sqrt(is_face[:, 0] * is_object[:, 0])
        hits = np.flatnonzero(confidence > WORTH_A_LOOK)
        if not len(hits):
            return []
        cells = _cells(*image.shape[:2])[hits]
        corner, stride, confidence = cells[:, :2], cells[:, 2:], confidence[hits]
        centres = (corner + boxes[hits, :2]) * stride
        sizes = np.exp(boxes[hits, 2:]) * stride
        marks = (corner[:, None] + points[hits].reshape(-1, 5, 2)) * stride[:, None]
        rows = np.hstack([centres - sizes / 2, sizes, marks.reshape(-1, 10)])
        faces: list[Face] = []
        # Several cells see each face. Their weighted mean is steadier than the best one alone.
        while len(faces) < MOST_FACES and confidence[best := confidence.argmax()] > 0:
            same = (np.abs(centres - centres[best]) <= 0.4 * sizes[best]).all(axis=1)
            weight = confidence**4 * same
            row = weight @ rows / weight.sum()
            x, y, width, height = row[:4].tolist()
            faces.append(
                Face((x, y, width, height), row[4:].reshape(5, 2), float(confidence[best]))
            )
            confidence[same] = 0
        return faces


@lru_cache(maxsize=16)
def _cells(height: int, width: int) -> Floats:
    """Column, row and stride of each output."""
    grids = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.stack([columns, rows, np.full_like(rows, stride)], axis=1))
    return np.concatenate(grids).astype(np.float64)
