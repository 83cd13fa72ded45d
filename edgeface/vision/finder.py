"""Finding the faces in a photo of any size."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import cv2

from edgeface.errors import EdgefaceError
from edgeface.vision.align import Placement, sample
from edgeface.vision.cascade import Cascade
from edgeface.vision.face import Face, Image, overlap
from edgeface.vision.networks import Networks
from edgeface.vision.weights import YUNET
from edgeface.vision.yunet import CERTAIN, CERTAIN_TURNED, CLEARLY_BETTER, SURE, YuNet

# Long side and black border of each search. A border shows a face that fills the photo.
SEARCHES = ((160, 0), (64, 32), (384, 0), (1024, 0))
SMALL_PHOTO_PX = 320  # its subject is large in it, or too small to be of use
SMALL_PHOTO_SEARCH = (96, 0)
TURNED_SEARCH_PX = 224
EQUALLY_PROMINENT = 0.75
IN_THE_BACKGROUND = 0.55
ON_ITS_SIDE = math.radians(60)


class Detector(Protocol):
    smallest_px: int
    turns: tuple[float, ...]  # the tilts, besides upright, at which it is worth looking

    def glance(self, image: Image, step: float, border: int = 0) -> list[Face]: ...

    def confirm(self, image: Image, rough: Face, followed: bool = False) -> Face | None: ...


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


def confirmed(
    detector: Detector,
    image: Image,
    rough: Iterable[Face],
    found: Sequence[Face] = (),
    followed: bool = False,
) -> list[Face]:
    """`found`, and those of the rough faces that are new and that a close look bears out."""
    faces = list(found)
    for candidate in rough:
        face = is_apart(candidate, faces) and detector.confirm(image, candidate, followed)
        if face and is_apart(face, faces):
            faces.append(face)
    return faces


def is_apart(face: Face, others: Iterable[Face]) -> bool:
    return all(overlap(face.box, other.box) < 0.45 for other in others)


def turned_glance(detector: Detector, image: Image, step: float) -> list[Face]:
    """Likely faces that are too far from upright for a plain glance, most confident first."""
    small = sample(image, step)
    faces: list[Face] = []
    height, width = small.shape[:2]
    for tilt in detector.turns:
        turn = cmath.rect(1, -tilt)
        across, along = abs(turn.imag), abs(turn.real)
        size = round(width * along + height * across), round(height * along + width * across)
        place = Placement(turn, (complex(*size) - turn * complex(width, height)) / 2)
        faces += map(place.undo_face, detector.glance(place.warp(small, *size), 1))
    likely = [face.moved(max(step, 1)) for face in faces if face.confidence > 0.6]
    return sorted(likely, key=lambda face: -face.confidence)


def find_faces(detector: Detector, image: Image, every: bool = False) -> list[Face]:
    """The faces that are not upside down, most prominent first.

    Unless `every` one is wanted, small ones are sought only when there is no large one, and those
    in the background are placed only roughly.
    """
    return [face for face in _search(detector, image, every) if not face.upside_down]


def find_upright(detector: Detector, image: Image, every: bool = False) -> Upright:
    """The same, after the quarter turns that bring the most prominent face upright."""
    faces = _search(detector, image, every)
    confidence, tilt = (faces[0].confidence, faces[0].tilt) if faces else (0.0, 0.0)
    for face in _on_their_sides(detector, image, faces) if confidence < SURE else ():
        if face.confidence > max(confidence + CLEARLY_BETTER, CERTAIN_TURNED):
            confidence, tilt = face.confidence, face.tilt
    if abs(tilt) < ON_ITS_SIDE:
        return Upright(image, [face for face in faces if not face.upside_down], 0)
    quarters = round(-tilt / (math.pi / 2)) % 4
    turned = _turned(image, quarters)
    return Upright(turned, find_faces(detector, turned, every), quarters)


def _on_their_sides(detector: Detector, image: Image, found: list[Face]) -> Iterator[Face]:
    """The first face as it is seen from either side, or any face if that one is doubtful."""
    height, width = image.shape[:2]
    for quarters, turn, shift in (1, 1j, height - 1), (3, -1j, (width - 1) * 1j):
        if not found or found[0].confidence < CERTAIN_TURNED:
            seen = _search(detector, _turned(image, quarters), searches=SEARCHES[:3])
            yield from map(Placement(turn, shift).undo_face, seen[:1])
        elif detector.turns:
            spin, centre = turn * cmath.rect(1, found[0].tilt), complex(*found[0].centre)
            rough = Placement(spin, centre - spin * centre).undo_face(found[0])
            yield from confirmed(detector, image, [replace(rough, confidence=0)], followed=True)


def _turned(image: Image, quarters: int) -> Image:
    return cv2.rotate(image, quarters - 1)  # OpenCV numbers its three clockwise turns from 0


def _search(
    detector: Detector,
    image: Image,
    every: bool = False,
    searches: Sequence[tuple[int, int]] = SEARCHES,
) -> list[Face]:
    longest = max(image.shape[:2])
    if longest <= SMALL_PHOTO_PX and detector.turns:
        searches = [SMALL_PHOTO_SEARCH, *searches]
    faces: list[Face] = []
    for side, border in searches:
        if faces and border:
            continue
        rough = detector.glance(image, longest / side, border)
        for face in sorted(rough, key=lambda face: -prominence(face, image)):
            best = max((prominence(each, image) for each in faces), default=0)
            if every or prominence(face, image) > IN_THE_BACKGROUND * best:
                faces = confirmed(detector, image, [face], faces)
            elif face.confidence >= CERTAIN and is_apart(face, faces):
                faces.append(face)
        # A face at the limit of this search may have an equal beside it that was just missed.
        widest = max((face.box[2] for face in faces), default=0) * min(side / longest, 1)
        enough = widest >= detector.smallest_px and not every
        if enough or (not border and side >= max(longest, SEARCHES[0][0] + 1)):
            break
    if not faces:
        rough = turned_glance(detector, image, longest / TURNED_SEARCH_PX)
        faces = confirmed(detector, image, rough)
    return sorted(faces, key=lambda face: -prominence(face, image))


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
