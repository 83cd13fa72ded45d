"""Photos and stored crops to faces and vectors, in one model's face space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.gallery.faces import StoredFace
from edgeface.model.file import Model
from edgeface.recognizer import crops
from edgeface.vision.align import tight_face
from edgeface.vision.face import Face, Image
from edgeface.vision.finder import Detector, find_upright, nearest, open_detector
from edgeface.vision.images import read_photo
from edgeface.vision.networks import Networks
from edgeface.vision.quality import Flaw, Quality, measure
from edgeface.vision.spaces import Embedder, face_space

Photo = str | Path | BinaryIO | Image


@dataclass(frozen=True, eq=False)
class Sighting:
    """The most prominent face of a photo."""

    image: Image  # turned upright
    face: Face
    detector: str
    min_px: float  # the width that it needs
    faces: int = 1
    contested: bool = False  # another face is about as prominent
    quarters: int = 0  # of a clockwise turn, from the photo to `image`

    @cached_property
    def quality(self) -> Quality:
        return measure(self.image, self.face)

    @property
    def flaw(self) -> Flaw | None:
        return self.quality.flaw(self.min_px)


class FeatureExtractor:
    """It holds no state, so threads may share it. Each network is opened on first use."""

    def __init__(self, model: Model, networks: Networks) -> None:
        self.model, self.networks = model, networks
        self._space = face_space(model.face_space)
        self.key = f"{self._space.key}-{model.detector}"  # vectors are comparable under one key

    @cached_property
    def space(self) -> Embedder:
        return self._space.open(self.networks)

    @cached_property
    def detector(self) -> Detector:
        return open_detector(self.model.detector, self.networks)

    def sight(self, image: Image, aligned: bool = False) -> Sighting | None:
        min_px = self.networks.options.min_face_px
        if aligned:
            return Sighting(image, tight_face(image), "aligned", min_px)
        found = find_upright(self.detector, image)
        if not found.faces:
            return None
        contested = nearest(found.faces, found.image) is None
        about = len(found.faces), contested, found.quarters
        return Sighting(found.image, found.faces[0], self.model.detector, min_px, *about)

    def stored_sighting(self, stored: StoredFace) -> Sighting:
        crop, face = crops.unpack(stored)
        if stored.detector not in (self.model.detector, "aligned"):
            # Each detector has its own idea of the landmarks, and probes will come with this one's.
            face = self.detector.confirm(crop, face) or face
        min_px = min(self.networks.options.min_face_px, crops.REDUCED_WIDTH_PX)
        return Sighting(crop, face, stored.detector, min_px)

    def vector(self, image: Image, face: Face) -> Floats:
        return self.space.embed(self.space.align(image, face)).astype("<f4", copy=False)

    def stored_vector(self, stored: StoredFace) -> Floats:
        sighting = self.stored_sighting(stored)
        return self.vector(sighting.image, sighting.face)

    def decode(self, contents: Sequence[bytes | None]) -> list[Floats | None]:
        """Vectors from their stored bytes, with None for any that is not one of this space."""
        blank = bytes(4 * self._space.width)
        joined = b"".join(each if each and len(each) == len(blank) else blank for each in contents)
        vectors = np.frombuffer(joined, "<f4").reshape(-1, self._space.width)
        sound = np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)
        return [vector if ok else None for vector, ok in zip(vectors, sound.tolist(), strict=True)]


def open_photo(photo: Photo) -> tuple[Image, float]:
    """Its pixels, and the factor by which a large file was reduced."""
    if not isinstance(photo, np.ndarray):
        return read_photo(Path(photo) if isinstance(photo, str) else photo, name_of(photo))
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise EdgefaceError(
            f"An image must be height x width x 3 of uint8, in BGR order. "
            f"This one is {photo.shape} of {photo.dtype}."
        )
    return np.ascontiguousarray(photo), 1


def name_of(photo: Photo) -> str:
    return str(photo) if isinstance(photo, str | Path) else str(getattr(photo, "name", "The photo"))
