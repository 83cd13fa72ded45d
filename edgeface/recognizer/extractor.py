"""Photos to faces and vectors, in one model's face space."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.model.file import Model
from edgeface.vision.align import tight_face
from edgeface.vision.face import Face, Image
from edgeface.vision.finder import Detector, find_faces, open_detector, prominence
from edgeface.vision.images import read_image
from edgeface.vision.networks import Networks
from edgeface.vision.quality import Flaw, Quality, measure
from edgeface.vision.spaces import open_face_space

Photo = str | Path | BinaryIO | Image
EQUALLY_PROMINENT = 0.75


@dataclass(frozen=True, eq=False)
class Sighting:
    """The most prominent face of a photo."""

    image: Image
    face: Face
    detector: str
    faces: int
    contested: bool  # another face is about as prominent
    quality: Quality
    flaw: Flaw | None


class FeatureExtractor:
    def __init__(self, model: Model, networks: Networks) -> None:
        self.networks = networks
        self.detector_name = model.detector
        self.space = open_face_space(model.face_space, networks)
        self.key = f"{self.space.key}-{model.detector}"  # of the template cache

    @cached_property
    def detector(self) -> Detector:
        return open_detector(self.detector_name, self.networks)

    def sight(self, image: Image, aligned: bool = False) -> Sighting | None:
        faces = [tight_face(image)] if aligned else find_faces(self.detector, image)
        if not faces:
            return None
        first, *others = (prominence(face, image) for face in faces)
        contested = any(other > EQUALLY_PROMINENT * first for other in others)
        quality = measure(image, faces[0])
        flaw = quality.flaw(self.networks.options.min_face_px)
        detector = "aligned" if aligned else self.detector_name
        return Sighting(image, faces[0], detector, len(faces), contested, quality, flaw)

    def vector(self, image: Image, face: Face) -> Floats:
        return self.space.embed(self.space.align(image, face)).astype("<f4", copy=False)


def open_photo(photo: Photo) -> Image:
    if not isinstance(photo, np.ndarray):
        return read_image(Path(photo) if isinstance(photo, str) else photo, name_of(photo))
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise EdgefaceError(
            f"An image must be height x width x 3 of uint8, in BGR order. "
            f"This one is {photo.shape} of {photo.dtype}."
        )
    return np.ascontiguousarray(photo)


def name_of(photo: Photo) -> str:
    return str(photo) if isinstance(photo, str | Path) else str(getattr(photo, "name", "The photo"))
