"""Faces as the gallery keeps them: a small JPEG, and where the face lies in it."""

import hashlib

import cv2
import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.gallery.faces import StoredFace
from edgeface.vision.align import PORTRAIT_LANDMARKS, PORTRAIT_SIDE, Placement, shrink
from edgeface.vision.face import Face, Image

LARGEST_FACE_PX = 128  # face networks see about 90
REDUCED_WIDTH_PX = 96  # the least width of a face that was reduced to that
CROP_IN_FACES = 1.5  # enough for another detector to find the face again
JPEG_QUALITY = 95
THUMBNAIL_PX = 160
_PORTRAIT_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * PORTRAIT_SIDE


class CropError(EdgefaceError):
    """A stored picture that cannot be decoded."""


def digest(image: Image) -> str:
    return hashlib.sha256(np.ascontiguousarray(image).data).hexdigest()[:32]


def cut_out(image: Image, face: Face, detector: str, source_digest: str = "") -> StoredFace:
    """The face unaligned, with a margin that holds all that a face network sees of it."""
    reach = face.size * CROP_IN_FACES / 2
    seen = Placement.fit(face.landmarks, PORTRAIT_LANDMARKS).undo(_PORTRAIT_CORNERS)
    x0, y0 = (max(int(v) - 2, 0) for v in np.minimum(seen.min(0), np.subtract(face.centre, reach)))
    x1, y1 = (int(v) + 3 for v in np.maximum(seen.max(0), np.add(face.centre, reach)))
    crop, face = image[y0:y1, x0:x1], face.moved(1, -x0, -y0)
    if (step := face.size / LARGEST_FACE_PX) >= 1.25:
        offset = 0.5 / step - 0.5
        crop, face = shrink(crop, step), face.moved(1 / step, offset, offset)
    landmarks = tuple(face.landmarks.ravel().tolist())
    return StoredFace(source_digest or digest(crop), _jpeg(crop), face.box, landmarks, detector)


def unpack(stored: StoredFace) -> tuple[Image, Face]:
    crop = cv2.imdecode(np.frombuffer(stored.crop or b"\0", np.uint8), cv2.IMREAD_COLOR)
    if crop is None:
        raise CropError("This face's picture is damaged. Drop it, and enrol the photo again.")
    x, y, width, height = stored.box
    return crop, Face((x, y, width, height), np.reshape(stored.landmarks, (5, 2)))


def thumbnail(stored: StoredFace) -> bytes:
    """An upright, square JPEG."""
    crop, face = unpack(stored)
    targets = PORTRAIT_LANDMARKS * THUMBNAIL_PX / PORTRAIT_SIDE
    return _jpeg(Placement.fit(face.landmarks, targets).warp(crop, THUMBNAIL_PX, THUMBNAIL_PX))


def _jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
