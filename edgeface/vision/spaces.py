"""Face spaces: an aligned face as a vector, and all that depends on which space it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.vision import weights as published
from edgeface.vision.align import TIGHT_LANDMARKS, Placement, align_portrait
from edgeface.vision.face import Face, Image
from edgeface.vision.networks import REVISION, Networks
from edgeface.vision.quality import middle_of, scales, sharpness

SHARP = 0.65
BLUR_COST = 1.5
EVERY_PAIR = 10**12

PIXELS_SHAPE = (48, 42)  # height, width
_ROWS, _COLUMNS = np.indices(PIXELS_SHAPE) + 0.5
PIXELS_MASK = np.hypot((_COLUMNS / 42 - 0.5) / 0.55, (_ROWS / 48 - 0.42) / 0.6) <= 1


@dataclass(frozen=True, eq=False)
class FaceSpace:
    name: str
    width: int
    weights: tuple[published.Weights, ...]
    detectors: tuple[str, ...]  # those whose landmarks are good enough for it
    # The face is a vector's direction, and its length is its quality. So the projection starts
    # from unit vectors, and its axes avoid each condition's mean. Otherwise it is plain PCA.
    directional: bool
    training_defaults: Mapping[str, Any]
    fit_for_a_lock: bool
    align: Callable[[Image, Face], Image]
    open: Callable[[Networks], "Embedder"]
    picture: Callable[[Floats], Floats] | None = None  # a vector as one, if it can be shown

    @property
    def key(self) -> str:
        """Vectors are comparable only under the same key."""
        return "-".join([self.name, *(w.digests[0][:12] for w in self.weights), str(REVISION)])

    def quality(self, vectors: Floats) -> Floats:
        """How much each vector (last axis) can be trusted. Higher is better."""
        if self.directional:
            return np.linalg.norm(vectors, axis=-1)
        return np.ones(vectors.shape[:-1], np.float32)

    def needs(self, detector: str | None, liveness: bool = False) -> list[published.Weights]:
        """All the weights that working in this space takes."""
        finding = [published.YUNET] if detector == "yunet" else []
        return [*finding, *self.weights, *([published.MINIFASNET] if liveness else [])]


class Embedder(ABC):
    """A face space, ready to run. It holds no state, so threads may share it."""

    def __init__(self, space: FaceSpace, form: str) -> None:
        self.space, self.width = space, space.width
        self.align, self.quality = space.align, space.quality
        self.key = f"{space.key}-{form}"  # the same face gives the very same vector

    @abstractmethod
    def embed(self, aligned: Image) -> Floats: ...


class SFace(Embedder):
    """The network gives a short vector for a face that it cannot make out.

    It overrates blurred ones, so those are shortened further.
    """

    def __init__(self, networks: Networks) -> None:
        super().__init__(face_space("sface"), networks.precision)
        self._network = networks.open(published.SFACE)
        self._int8 = networks.precision == "int8"

    def embed(self, aligned: Image) -> Floats:
        (vector,) = self._network(
            cv2.cvtColor(aligned, cv2.COLOR_BGR2BGRA) if self._int8 else aligned
        )
        blur = max(SHARP - sharpness(*scales(middle_of(aligned))), 0)
        return vector * np.float32(max(1 - BLUR_COST * blur, 0.3))


class Pixels(Embedder):
    """Phillips's: eyes on fixed pixels, mask, equal histogram, zero mean and unit variance."""

    def __init__(self) -> None:
        super().__init__(face_space("pixels"), "float32")

    def embed(self, aligned: Image) -> Floats:
        inside = cv2.cvtColor(aligned, cv2.COLOR_BGR2GRAY)[PIXELS_MASK]
        values = cv2.equalizeHist(inside[None]).ravel().astype(np.float32)
        return (values - values.mean()) / max(float(values.std()), 1e-6)


def _align_eyes(image: Image, face: Face) -> Image:
    height, width = PIXELS_SHAPE
    eyes = TIGHT_LANDMARKS[:2] * (width, height)
    return Placement.fit(face.landmarks[:2], eyes).warp(image, width, height)


def _pixels_picture(vector: Floats) -> Floats:
    """NaN outside the mask."""
    picture = np.full(PIXELS_SHAPE, np.nan)
    picture[PIXELS_MASK] = vector
    return picture


# Features have a length of about 1 in both spaces, so a gamma means much the same in each.
FACE_SPACES = {
    "sface": FaceSpace(
        name="sface",
        width=128,
        weights=(published.SFACE,),
        detectors=("yunet",),
        directional=True,
        training_defaults={
            "components": 128,
            "scaling": "none",
            "gamma": 0.5,
            "cost": 1.0,
            "same_weight": 1.0,
            "nu": 0.1,
            "same_pairs": 5000,
            "different_pairs": EVERY_PAIR,
        },
        fit_for_a_lock=True,
        align=align_portrait,
        open=SFace,
    ),
    "pixels": FaceSpace(
        name="pixels",
        width=int(PIXELS_MASK.sum()),
        weights=(),
        detectors=("yunet", "cascade"),
        directional=False,
        training_defaults={
            "components": 30,
            "scaling": "standard",
            "gamma": 1.0,
            "cost": 3.0,
            "same_weight": 1.0,
            "nu": 0.4,
            "same_pairs": 2000,
            "different_pairs": 2000,
        },
        fit_for_a_lock=False,
        align=_align_eyes,
        open=lambda _: Pixels(),
        picture=_pixels_picture,
    ),
}


def face_space(name: str) -> FaceSpace:
    if name not in FACE_SPACES:
        raise EdgefaceError(
            f"{name!r} is not a face space that this version knows: those are "
            f"{' and '.join(FACE_SPACES)}. Upgrade edgeface, or export the model again."
        )
    return FACE_SPACES[name]
