"""Enrolment faces as the gallery keeps them, and the vectors that are derived from those."""

import hashlib

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.gallery.store import StoredFace
from edgeface.recognizer.extractor import FeatureExtractor, Sighting
from edgeface.vision.align import shrink
from edgeface.vision.face import Face, Image

LARGEST_FACE_PX = 160  # face networks see about 100
CROP_IN_FACES = 2.0


def digest(image: Image) -> str:
    return hashlib.sha256(np.ascontiguousarray(image).data).hexdigest()[:32]


def cut_out(sighting: Sighting) -> tuple[Image, Face]:
    """The face with a wide margin, unaligned, and where it lies in that crop."""
    face, reach = sighting.face, sighting.face.size * CROP_IN_FACES / 2
    x0, y0 = (max(int(middle - reach), 0) for middle in face.centre)
    x1, y1 = (int(middle + reach) for middle in face.centre)
    crop, face = sighting.image[y0:y1, x0:x1], face.moved(1, -x0, -y0)
    step = face.size / LARGEST_FACE_PX
    if step < 1.25:
        return crop.copy(), face
    offset = 0.5 / step - 0.5
    return shrink(crop, step), face.moved(1 / step, offset, offset)


def stored_face(crop: Image, face: Face, detector: str, source_digest: str) -> StoredFace:
    png = cv2.imencode(".png", crop)[1].tobytes()
    return StoredFace(source_digest, png, face.box, tuple(face.landmarks.ravel()), detector)


def stored_crop(stored: StoredFace) -> Image:
    crop = cv2.imdecode(np.frombuffer(stored.crop_png, np.uint8), cv2.IMREAD_COLOR)
    if crop is None:
        raise EdgefaceError("A face in the gallery is damaged. Restore a backup.")
    return crop


def stored_vector(extractor: FeatureExtractor, stored: StoredFace) -> Floats:
    crop = stored_crop(stored)
    x, y, width, height = stored.box
    face = Face((x, y, width, height), np.reshape(stored.landmarks, (5, 2)))
    if stored.detector not in (extractor.detector_name, "aligned"):
        # Each detector has its own idea of the landmarks, and probes will come with this one's.
        face = extractor.detector.confirm(crop, face) or face
    return extractor.vector(crop, face)
