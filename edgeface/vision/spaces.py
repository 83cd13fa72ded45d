"""Face spaces: an aligned face as a vector."""

from typing import Protocol

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.vision.align import TIGHT_LANDMARKS, Placement, align_portrait
from edgeface.vision.face import Face, Image
from edgeface.vision.networks import REVISION, Networks, precision
from edgeface.vision.quality import middle_of, scales, sharpness
from edgeface.vision.weights import SFACE

SHARP = 0.65
BLUR_COST = 1.5

PIXELS_SHAPE = (48, 42)  # height, width
_ROWS, _COLUMNS = np.indices(PIXELS_SHAPE) + 0.5
PIXELS_MASK = np.hypot((_COLUMNS / 42 - 0.5) / 0.55, (_ROWS / 48 - 0.42) / 0.6) <= 1


class FaceSpace(Protocol):
    key: str  # vectors are comparable only under the same key
    width: int

    def align(self, image: Image, face: Face) -> Image: ...

    def embed(self, aligned: Image) -> Floats: ...

    def quality(self, vectors: Floats) -> Floats:
        """How much each vector (last axis) can be trusted. Higher is better."""
        ...


class SFace:
    """A vector's direction is the face, and its length is how far that can be trusted.

    The network gives a short vector for a face that it cannot make out, but it overrates blurred
    ones, so those are shortened further.
    """

    width = 128

    def __init__(self, networks: Networks) -> None:
        self._network = networks.open(SFACE)
        self._int8 = precision(networks.options) == "int8"
        self.key = networks.path(SFACE).stem

    def align(self, image: Image, face: Face) -> Image:
        return align_portrait(image, face)

    def embed(self, aligned: Image) -> Floats:
        (vector,) = self._network(
            cv2.cvtColor(aligned, cv2.COLOR_BGR2BGRA) if self._int8 else aligned
        )
        blur = max(SHARP - sharpness(*scales(middle_of(aligned))), 0)
        return vector * np.float32(max(1 - BLUR_COST * blur, 0.3))

    def quality(self, vectors: Floats) -> Floats:
        return np.linalg.norm(vectors, axis=-1)


class Pixels:
    """Phillips's: eyes on fixed pixels, mask, equal histogram, zero mean and unit variance."""

    key = f"pixels-{REVISION}"
    width = int(PIXELS_MASK.sum())

    def align(self, image: Image, face: Face) -> Image:
        height, width = PIXELS_SHAPE
        eyes = TIGHT_LANDMARKS[:2] * (width, height)
        return Placement.fit(face.landmarks[:2], eyes).warp(image, width, height)

    def embed(self, aligned: Image) -> Floats:
        inside = cv2.cvtColor(aligned, cv2.COLOR_BGR2GRAY)[PIXELS_MASK]
        values = cv2.equalizeHist(inside[None]).ravel().astype(np.float32)
        return (values - values.mean()) / max(float(values.std()), 1e-6)

    def quality(self, vectors: Floats) -> Floats:
        return np.ones(vectors.shape[:-1], np.float32)


def open_face_space(name: str, networks: Networks) -> FaceSpace:
    return SFace(networks) if name == "sface" else Pixels()


def pixels_picture(vector: Floats) -> Floats:
    """A `pixels` vector as a picture, NaN outside the mask."""
    picture = np.full(PIXELS_SHAPE, np.nan)
    picture[PIXELS_MASK] = vector
    return picture
