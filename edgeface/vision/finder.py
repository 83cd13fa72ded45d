"""Finding the faces in a photo of any size."""

import math
from collections.abc import Iterable
from typing import Protocol

from edgeface.vision.cascade import Cascade
from edgeface.vision.face import Face, Image, overlap
from edgeface.vision.networks import Networks
from edgeface.vision.weights import YUNET
from edgeface.vision.yunet import YuNet

# Long side and black border of each search. A border shows a face that fills the photo.
SEARCHES = ((160, 0), (64, 32), (384, 0), (1024, 0))


class Detector(Protocol):
    smallest_px: int

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]: ...

    def confirm(self, image: Image, rough: Face) -> Face | None: ...


def open_detector(name: str, networks: Networks) -> Detector:
    return YuNet(networks.open(YUNET)) if name == "yunet" else Cascade()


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


def prominence(face: Face, image: Image) -> float:
    """Size, less for a face that is off centre or cut by the edge."""
    height, width = image.shape[:2]
    x, y = face.centre
    off_centre = math.hypot(x / width - 0.5, y / height - 0.5)
    return face.size * math.sqrt(overlap(face.box, (0, 0, width, height))) * (1 - off_centre)
