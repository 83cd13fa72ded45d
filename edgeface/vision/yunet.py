"""The YuNet detector: a cheap glance at a small image, then a close look at each face."""

import cmath
import math
from dataclasses import replace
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
MOST_FACES = 64
STRIP_PIXELS = 100_000  # the network takes 80 bytes for each, so a larger image is cut up
STRIP_OVERLAP_PX = 56  # a wider face is for a coarser search

# The network leans towards upright: its landmarks show about a third of a face's tilt, and it
# takes an upside-down face for a slightly poor upright one. So a look is turned and repeated.
TILT_SHOWN = 0.36
LEVEL = math.radians(2.7)  # as shown. What is left of the tilt then costs no accuracy
LONGEST_TURN = math.radians(27)
MOST_LOOKS = 4
SURE = 0.915  # no face that is far from upright reaches this
WORTH_TURNING = 0.4
CERTAIN_TURNED = 0.86  # several tries give a thing that is no face several chances
CLEARLY_BETTER = 0.015


class YuNet:
    smallest_px = 20  # it finds some faces of 10, but a grey one needs this
    turns: tuple[float, ...] = (math.radians(40), math.radians(-40), math.pi)

    def __init__(self, network: Network) -> None:
        self._network = network

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]:
        """Likely faces, roughly placed, in the image made `step` times smaller."""
        small, step = sample(image, step), max(step, 1.0)
        height, width = small.shape[:2]
        strips = math.ceil(height * width / STRIP_PIXELS)
        stride = math.ceil(max(width - STRIP_OVERLAP_PX, 1) / strips)
        faces = []
        for left in range(0, strips * stride, stride):
            strip = small[:, left : left + stride + STRIP_OVERLAP_PX]
            below, right = (-(side + 2 * border) % 32 + border for side in strip.shape[:2])
            padded = cv2.copyMakeBorder(strip, border, below, border, right, cv2.BORDER_CONSTANT)
            shift = (left - border) * step, -border * step
            faces += [face.moved(step, *shift) for face in self.decode(padded)]
        return sorted(faces, key=lambda face: -face.confidence)

    def confirm(self, image: Image, rough: Face, followed: bool = False) -> Face | None:
        """The face near `rough`, at any tilt. A `followed` one was confirmed a moment ago."""
        face = self._settle(image, rough, rough.tilt, self._look(image, rough, rough.tilt))
        sure = min(SURE, rough.confidence - 2 * CLEARLY_BETTER) if followed else SURE
        if WORTH_TURNING <= face.confidence < sure:
            tries = [(self._look(image, face, face.tilt + t), face.tilt + t) for t in self.turns]
            seen, tilt = max(tries, key=lambda each: each[0].confidence)
            if seen.confidence > face.confidence - 3 * CLEARLY_BETTER:
                turned = self._settle(image, face, tilt, seen)
                if turned.confidence >= max(face.confidence + CLEARLY_BETTER, CERTAIN_TURNED):
                    face = turned
        return face if face.confidence >= CERTAIN else None

    def _settle(self, image: Image, aim: Face, tilt: float, face: Face) -> Face:
        """`face` was seen by a look at `aim`. Looks again until it is level and in the middle."""
        for _ in range(MOST_LOOKS - 1):
            shown = math.remainder(face.tilt - tilt, math.tau)
            if face.confidence < WORTH_TURNING or (abs(shown) < LEVEL and face.distance(aim) < 0.3):
                break
            tilt += min(max(shown / TILT_SHOWN, -LONGEST_TURN), LONGEST_TURN)
            again = self._look(image, face, tilt)
            if again.confidence < face.confidence - CLEARLY_BETTER:
                break
            aim, face = face, again
        return face

    def _look(self, image: Image, aim: Face, tilt: float) -> Face:
        """At the size where landmarks are best. The confidence is 0 if nothing is there."""
        turn = cmath.rect(SIZE_IN_WINDOW / aim.size, -tilt)
        place = Placement(turn, complex(WINDOW / 2, WINDOW / 2) - turn * complex(*aim.centre))
        middle = (WINDOW / 4, WINDOW / 4, WINDOW / 2, WINDOW / 2)
        seen = self.decode(place.warp(image, WINDOW, WINDOW))
        face = max(seen, key=lambda face: overlap(face.box, middle), default=None)
        if face is None or overlap(face.box, middle) < 0.3:
            return replace(aim, confidence=0.0)
        return place.undo_face(face)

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
