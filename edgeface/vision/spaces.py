"""Face spaces: an aligned face as a vector."""

from typing import Protocol

import cv2
import numpy as np

from edgeface.vision.align import TIGHT_LANDMARKS, Placement
from edgeface.vision.face import Face, Floats, Image
from edgeface.vision.networks import REVISION, Networks, precision
from edgeface.vision.weights import SFACE

SFACE_SIDE = 112
SFACE_LANDMARKS = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655),
     (70.7299, 92.2041)]
)  # fmt: skip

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


def align_portrait(image: Image, face: Face) -> Image:
    """The whole face on 112 x 112 pixels, as SFace was trained to see it."""
    return Placement.fit(face.landmarks, SFACE_LANDMARKS).warp(image, SFACE_SIDE, SFACE_SIDE)


class SFace:
    width = 128

    def __init__(self, networks: Networks) -> None:
        self._network = networks.open(SFACE)
        self._int8 = precision(networks.options) == "int8"
        self.key = networks.path(SFACE).stem

    def align(self, image: Image, face: Face) -> Image:
        return align_portrait(image, face)

    def embed(self, aligned: Image) -> Floats:
        return self._network(cv2.cvtColor(aligned, cv2.COLOR_BGR2BGRA) if self._int8 else aligned)[
            0
        ]

    def quality(self, vectors: Floats) -> Floats:
        """The network gives a short vector for a face that it cannot make out."""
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


def embed_both_ways(space: FaceSpace, aligned: Image) -> Floats:
    """2 x D: the face and its mirror image."""
    return np.stack([space.embed(aligned), space.embed(cv2.flip(aligned, 1))])


def pixels_picture(vector: Floats) -> Floats:
    """A `pixels` vector as a picture, NaN outside the mask."""
    picture = np.full(PIXELS_SHAPE, np.nan)
    picture[PIXELS_MASK] = vector
    return picture
