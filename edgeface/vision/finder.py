"""Finding the faces in a photo of any size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.vision.cascade import Cascade
from edgeface.vision.face import Face, Image, overlap
from edgeface.vision.networks import Networks
from edgeface.vision.weights import YUNET
from edgeface.vision.yunet import YuNet

# Long side and black border of each search. A border shows a face that fills the photo.
SEARCHES = ((160, 0), (64, 32), (384, 0), (1024, 0))
EQUALLY_PROMINENT = 0.75


class Detector(Protocol):
    smallest_px: int

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]: ...

    def confirm(self, image: Image, rough: Face) -> Face | None: ...


@dataclass(frozen=True, eq=False)
class Upright:
    image: Image
    faces: list[Face]  # in `image`, most prominent first
    quarters: int  # of a clockwise turn, from the photo to `image`


def open_detector(name: str, networks: Networks) -> Detector:
    if name == "yunet":
        return YuNet(networks.open(YUNET))
    if name == "cascade":
        return Cascade()
    raise EdgefaceError(f"{name!r} is not a detector that this version knows. Upgrade edgeface.")


def confirmed(detector: Detector, image: Image, rough: Iterable[Face]) -> list[Face]:
    """The rough faces that a close look bears out, each once."""
    faces: list[Face] = []
    for candidate in rough:
        face = detector.confirm(image, candidate)
        if face and all(overlap(face.box, other.box) < 0.6 for other in faces):
            faces.append(face)
    return faces


def find_faces(detector: Detector, image: Image) -> list[Face]:
    """The faces, most prominent first. Small ones are sought only when there is no large one."""
    longest = max(image.shape[:2])
    faces: list[Face] = []
    for side, border in SEARCHES:
        if faces and border:
            continue
        faces = confirmed(detector, image, detector.glance(image, longest / side, border)) or faces
        # A face at the limit of this search may have an equal beside it that was just missed.
        widest = max((face.box[2] for face in faces), default=0) * min(side / longest, 1)
        if widest >= detector.smallest_px or (not border and faces and side >= longest):
            break
    return sorted(faces, key=lambda face: -prominence(face, image))


def find_upright(detector: Detector, image: Image) -> Upright:
    """The photo's faces, after the quarter turns that bring them upright."""
    for quarters in (0, 1, 3, 2):
        turned = np.ascontiguousarray(np.rot90(image, -quarters))
        if faces := find_faces(detector, turned):
            return Upright(turned, faces, quarters)
    return Upright(image, [], 0)


def nearest(faces: Sequence[Face], image: Image) -> Face | None:
    """The most prominent face, unless another is about as prominent."""
    ranked = sorted(faces, key=lambda face: -prominence(face, image))
    best, second, *_ = [*(prominence(face, image) for face in ranked), 0.0, 0.0]
    return ranked[0] if ranked and second <= EQUALLY_PROMINENT * best else None


def prominence(face: Face, image: Image) -> float:
    """Size, less for a face that is off centre or cut by the edge."""
    height, width = image.shape[:2]
    x, y = face.centre
    off_centre = math.hypot(x / width - 0.5, y / height - 0.5)
    return face.size * math.sqrt(overlap(face.box, (0, 0, width, height))) * (1 - off_centre)
