"""Following faces from frame to frame, and searching for new ones only where something moved."""

import math
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.vision.align import sample
from edgeface.vision.face import Face, Image
from edgeface.vision.finder import TURNED_SEARCH_PX, Detector, confirmed, is_apart, turned_glance

LOST_AFTER_S = 1.0
SLOWEST_FRAME_S = 10.0
NARROWEST_SEARCH_PX = 160
WIDEST_SEARCH_PX = 640
MOST_TRACKS = 8

CELLS = (32, 24)  # each is the mean of many pixels, which quiets sensor noise
CHANGE = 10  # grey levels in one cell, beyond the change of the whole scene
MARGIN_CELLS = 3  # around what moved, since a face may move only in part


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


class MotionGate:
    """Compares the scene with how it was at its last change, so slow change adds up."""

    def __init__(self) -> None:
        self._cells: Floats | None = None

    def changes(self, image: Image) -> Floats:
        """Rows x columns of bool."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        cells = cv2.resize(grey, CELLS, interpolation=cv2.INTER_AREA).astype(np.float32)
        if self._cells is None:
            self._cells = cells
            return np.ones(cells.shape, bool)
        # A change of light over the whole scene may add to every cell, or multiply it.
        before, now = float(self._cells.mean()), float(cells.mean())
        expected = self._cells + (now - before), self._cells * (now / max(before, 1))
        changed: Floats = np.minimum(*(np.abs(cells - each) for each in expected)) >= CHANGE
        if changed.any():
            self._cells = cells
        return changed


@dataclass
class _Search:
    """One resolution at which the frame is searched. Each doubling costs four times as much."""

    coarseness: int  # 1 finds every usable face
    pause_s: float  # between searches, with nobody in view
    pause_beside_a_face_s: float
    longest_rest_s: float  # then the whole frame is searched, though nothing moved
    owed: Floats = field(default_factory=lambda: np.ones(CELLS[::-1], bool))
    ran: float = -math.inf
    ran_whole: float = -math.inf


class Tracker:
    def __init__(self, detector: Detector, min_face_px: int) -> None:
        self._detector = detector
        self._min_face_px = min_face_px
        self._gate = MotionGate()
        self._searches = _Search(4, 0, 0, 2), _Search(2, 0.15, 0.3, 6), _Search(1, 0.5, 1.5, 30)
        self._tracks: list[Track] = []
        self._previous = -math.inf
        self.upside_down = False  # as the last faces were. Such faces are not tracked

    def follow(
        self, frame: Picture, now: float, eager: bool = False
    ) -> tuple[list[Track], list[Track]]:
        """The tracks in this frame, largest first, and those that are now lost.

        `eager` searches a still scene too.
        """
        lost = [track for track in self._tracks if self._is_lost(track, now)]
        waiting = [track for track in self._tracks if track not in lost]
        found = self._find(frame, now, eager, [track.face for track in waiting])
        faces = [face for face in found if not face.upside_down][:MOST_TRACKS]
        if found:
            self.upside_down = not faces
        owners: dict[Face, Track] = {}
        pairs = [(track.face.distance(face), track, face) for track in waiting for face in faces]
        for distance, track, face in sorted(pairs, key=lambda pair: pair[0]):
            if distance < 1.5 and track in waiting and face not in owners:
                waiting.remove(track)
                track.face, track.seen, track.interrupted = face, now, track.seen < self._previous
                owners[face] = track
        present = [owners.get(face) or Track(face, now) for face in faces]
        self._tracks, self._previous = present + waiting, now
        return present, lost

    def _find(self, frame: Picture, now: float, eager: bool, known: list[Face]) -> list[Face]:
        small = _scaled(frame, self._step(frame, self._searches[0]))
        changed = self._gate.changes(small) | eager
        faces = confirmed(self._detector, frame.image, known, followed=True) if known else []
        followed, coarser = len(faces), math.inf
        for search in self._searches:
            step = self._step(frame, search)
            if step == coarser and search.coarseness > 1:
                continue
            search.owed |= changed | (now - search.ran_whole >= search.longest_rest_s)
            if faces and not followed:
                # A newcomer's first look comes before a search for others, unless an equal
                # beside them may just have been missed.
                large = max(face.box[2] for face in faces) >= self._detector.smallest_px * coarser
                search.ran = now if large or search.coarseness == 1 else -math.inf
            pause = search.pause_beside_a_face_s if faces else 0 if eager else search.pause_s
            if search.owed.any() and now - search.ran >= pause:
                scaled = small if coarser == math.inf else _scaled(frame, step)
                faces = self._run(search, frame, scaled, faces, now)
            coarser = step
        return sorted(faces, key=lambda face: -face.size)

    def _run(
        self, search: _Search, frame: Picture, scaled: Image, faces: list[Face], now: float
    ) -> list[Face]:
        """`faces`, and the new ones in the part of the frame that this search owes."""
        step = self._step(frame, search)
        part, x, y = _around(scaled, search.owed)
        search.ran, search.ran_whole = now, now if search.owed.all() else search.ran_whole
        search.owed[:] = False
        rough = [face.moved(step, x * step, y * step) for face in self._detector.glance(part, 1)]
        faces = self._add(frame, faces, rough)
        if search.coarseness == 1 and not faces:
            reduction = max(frame.size) / step / TURNED_SEARCH_PX
            rough = turned_glance(self._detector, part, reduction)
            faces = self._add(frame, faces, [f.moved(step, x * step, y * step) for f in rough])
        return faces

    def _add(self, frame: Picture, faces: list[Face], rough: list[Face]) -> list[Face]:
        new = [face for face in rough if is_apart(face, faces)][:MOST_TRACKS]
        return confirmed(self._detector, frame.image, new, faces) if new else faces

    def _is_lost(self, track: Track, now: float) -> bool:
        was_missed = track.seen < self._previous
        return now - track.seen > (LOST_AFTER_S if was_missed else SLOWEST_FRAME_S)

    def _step(self, frame: Picture, search: _Search) -> float:
        longest = max(frame.size)
        finest = max(self._min_face_px / self._detector.smallest_px, longest / WIDEST_SEARCH_PX)
        return max(min(finest * search.coarseness, longest / NARROWEST_SEARCH_PX), 1)


def _scaled(frame: Picture, step: float) -> Image:
    """The frame made `step` times smaller, from its reduced picture if that holds enough."""
    factor = frame.size[0] / frame.reduced.shape[1]
    if factor > 1.005 * step:
        return sample(frame.image, step)
    return sample(frame.reduced, step / factor)


def _around(image: Image, cells: Floats) -> tuple[Image, int, int]:
    """The part of the image around the marked cells, and its left and top."""
    x, y, columns, rows = cv2.boundingRect(cells.view(np.uint8))
    across, down = image.shape[1] / CELLS[0], image.shape[0] / CELLS[1]
    margin = MARGIN_CELLS * max(across, down)
    left, top = max(int(x * across - margin), 0), max(int(y * down - margin), 0)
    right, bottom = int((x + columns) * across + margin), int((y + rows) * down + margin)
    return image[top : bottom + 1, left : right + 1], left, top
