"""Following faces from frame to frame, by where they are."""

import math
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import numpy as np

from edgeface.vision.align import sample
from edgeface.vision.face import Face, Image, overlap
from edgeface.vision.finder import Detector, confirmed
from edgeface.vision.motion import MotionGate

LOST_AFTER_S = 1.0
SLOWEST_FRAME_S = 10.0
NARROWEST_SEARCH_PX = 128
WIDEST_SEARCH_PX = 640
FINE_SEARCH_EVERY_S = 0.5
FINE_SEARCH_BESIDE_A_FACE_S = 1.5
MOST_TRACKS = 8


class Picture(Protocol):
    @property
    def image(self) -> Image:
        """At full size. Getting it may cost a decode."""

    @property
    def reduced(self) -> Image:
        """The same view, often at a lower resolution."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `image`."""


class Still:
    """A plain image as a `Picture`."""

    def __init__(self, image: Image) -> None:
        self.image = self.reduced = image
        self.size = image.shape[1], image.shape[0]


@dataclass(eq=False)
class Track:
    face: Face
    seen: float
    interrupted: bool = False  # it was out of sight in the frame before
    id: int = field(default_factory=count(1).__next__)  # never used twice


class Tracker:
    def __init__(self, detector: Detector, min_face_px: int) -> None:
        self._detector = detector
        self._min_face_px = min_face_px
        self._gate = MotionGate()
        self._tracks: list[Track] = []
        self._previous = self._searched_finely = -math.inf
        self._owes_fine_search = False
        self.upside_down = False

    def follow(
        self, frame: Picture | Image, now: float, *moved: Any, eager: bool = False
    ) -> tuple[list[Track], list[Track]]:
        """The tracks in this frame, largest first, and those that are now lost.

        `eager` searches a still scene too.
        """
        if isinstance(frame, np.ndarray):  # MOVED: pass a frame, and `eager` in place of `moved`
            frame, moved = Still(frame), ()
        eager = eager or any(moved)
        lost = [track for track in self._tracks if self._is_lost(track, now)]
        waiting = [track for track in self._tracks if track not in lost]
        faces = self._find(frame, now, eager, [track.face for track in waiting])
        owners: dict[Face, Track] = {}
        pairs = [(_distance(track.face, face), track, face) for track in waiting for face in faces]
        for distance, track, face in sorted(pairs, key=lambda pair: pair[0]):
            if distance < 1.5 and track in waiting and face not in owners:
                waiting.remove(track)
                track.face, track.seen, track.interrupted = face, now, track.seen < self._previous
                owners[face] = track
        present = [owners.get(face) or Track(face, now) for face in faces]
        self._tracks, self._previous = present + waiting, now
        return present, lost

    def _find(self, frame: Picture, now: float, eager: bool, known: list[Face]) -> list[Face]:
        source, step = frame.reduced, self._step(frame, 2)
        factor = frame.size[0] / source.shape[1]
        small = sample(source, step / factor)
        changed = self._gate.opens(small, now) or eager
        self._owes_fine_search |= changed
        rough = self._detector.glance(small, 1) if changed else []
        faces = self._add(frame, [], [face.moved(max(step, factor)) for face in rough])
        faces = self._add(frame, faces, known)  # sought where they last were
        if faces and not known:  # a newcomer's first look comes before a search for others
            self._searched_finely = now
        pause = FINE_SEARCH_BESIDE_A_FACE_S if faces else 0 if eager else FINE_SEARCH_EVERY_S
        if self._owes_fine_search and now - self._searched_finely >= pause:
            self._searched_finely, self._owes_fine_search = now, False
            faces = self._add(
                frame, faces, self._detector.glance(frame.image, self._step(frame, 1))
            )
        return sorted(faces, key=lambda face: -face.size)[:MOST_TRACKS]

    def _add(self, frame: Picture, faces: list[Face], rough: list[Face]) -> list[Face]:
        """`faces`, and those of `rough` that are new and that a close look bears out."""
        rough = _apart(rough, faces)[:MOST_TRACKS]
        new = confirmed(self._detector, frame.image, rough) if rough else []
        return faces + _apart(new, faces)

    def _is_lost(self, track: Track, now: float) -> bool:
        was_missed = track.seen < self._previous
        return now - track.seen > (LOST_AFTER_S if was_missed else SLOWEST_FRAME_S)

    def _step(self, frame: Picture, coarseness: int) -> float:
        """Coarseness 1 finds every usable face. 2 finds most, at a third of the cost."""
        longest = max(frame.size)
        step = max(self._min_face_px / self._detector.smallest_px, longest / WIDEST_SEARCH_PX)
        return min(step * coarseness, longest / NARROWEST_SEARCH_PX)


def _apart(faces: list[Face], others: list[Face]) -> list[Face]:
    return [face for face in faces if all(overlap(face.box, other.box) < 0.3 for other in others)]


def _distance(a: Face, b: Face) -> float:
    """In face sizes, with a change of size counted too."""
    return math.dist(a.centre, b.centre) / max(a.size, b.size) + abs(math.log2(a.size / b.size))
