"""Frames to scenes: who is in view, and what the evidence on each is."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.records import Evidence, Observation, Reason, Scene
from edgeface.recognizer.api import Recognizer
from edgeface.vision.face import Image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.quality import measure
from edgeface.vision.tracking import Track, Tracker

EXAMINED_PER_FRAME = 2
SETTLED_LOOK_EVERY_S = 0.35
RECHECK_EVERY_S = 2.0
RECHECK_SOONEST_S = 0.5
LOOKS_THE_SAME = 0.6  # correlation of two thumbnails


@dataclass
class _Visit:
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    recent: Floats | None = None  # 1 x K: its features, the newest counting most
    thumbnail: Floats | None = None  # as of the last look
    looked: float = -math.inf


class Watcher:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._extractor = recognizer.extractor
        self._settings = recognizer.settings
        self._model = recognizer.operating_point.shipped or recognizer.model
        self._tracker = Tracker(self._extractor.detector, self._settings.min_face_px)
        checks = self._settings.liveness != "off"
        self._liveness = LivenessCheck(self._extractor.networks) if checks else None
        self._visits: dict[Track, _Visit] = {}
        self._last = Scene(-math.inf)

    def look(
        self,
        image: Image,
        captured: float,
        *,
        wants: Callable[[str], bool],
        claimed: str | None = None,
        reduced: Image | None = None,
    ) -> Scene:
        """Evidence on the visits that the door `wants`. Others are only checked for a new face."""
        last = self._last
        settled = last.faces and not claimed and not any(wants(face.visit) for face in last.faces)
        if settled and captured - last.captured < SETTLED_LOOK_EVERY_S:
            return Scene(captured, tuple(replace(face, evidence=None) for face in last.faces))
        tracks, lost = self._tracker.follow(image, captured, reduced, eager=claimed is not None)
        ended = [self._visits.pop(track).id for track in lost if track in self._visits]
        observations, budget = [], EXAMINED_PER_FRAME
        for track in tracks:
            visit = self._visits.setdefault(track, _Visit())
            quality = measure(image, track.face)
            flaw, evidence = quality.flaw(self._settings.min_face_px), None
            if track.interrupted:
                visit.looked = -math.inf
            due = wants(visit.id) or _may_have_changed(visit, quality.thumbnail, captured)
            if due and budget and not flaw:
                budget -= 1
                vector = self._extractor.vector(image, track.face)
                if not self._continues(visit, vector):
                    ended.append(visit.id)
                    visit = self._visits[track] = _Visit()
                    self._continues(visit, vector)
                visit.thumbnail, visit.looked = quality.thumbnail, captured
                if wants(visit.id):
                    evidence = self._evidence(image, track, vector, claimed)
            reason = Reason(flaw.reason) if flaw else None
            observations.append(Observation(visit.id, track.face.box, reason, evidence))
        self._last = Scene(captured, tuple(observations), tuple(ended))
        return self._last

    def _continues(self, visit: _Visit, vector: Floats) -> bool:
        """Whether this is still the visit's face. If so, the visit remembers it."""
        features = self._model.project(vector[None])
        if visit.recent is None:
            visit.recent = features
            return True
        if not self._model.score(visit.recent, features)[0] >= self._model.calibration.same_face:
            return False
        both = np.concatenate([visit.recent, features])
        visit.recent = self._model.fuse(both, np.zeros(2, int))
        return True

    def _evidence(
        self, image: Image, track: Track, vector: Floats, claimed: str | None
    ) -> Evidence:
        rates = self._recognizer.operating_point.per_attempt
        evidence = self._recognizer.snapshot.matcher.evidence(vector, rates, claimed)
        return replace(evidence, live=self._liveness(image, track.face) if self._liveness else None)


def _may_have_changed(visit: _Visit, thumbnail: Floats, now: float) -> bool:
    if visit.thumbnail is None or now - visit.looked >= RECHECK_EVERY_S:
        return True
    if now - visit.looked < RECHECK_SOONEST_S:
        return False
    return (
        cv2.matchTemplate(thumbnail, visit.thumbnail, cv2.TM_CCOEFF_NORMED)[0, 0] < LOOKS_THE_SAME
    )
