"""A frame's two stages of face work: finding its faces, and analysing those that are asked for."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2

from edgeface.arrays import Floats
from edgeface.decision.records import Analysis, LookRequest, Observation, Scene
from edgeface.recognizer.crops import cut_out
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.matcher import Matcher, Rates, same_face
from edgeface.vision.face import Face, Image
from edgeface.vision.quality import measure
from edgeface.vision.tracking import Picture, Tracker


@dataclass(frozen=True, eq=False)
class Found:
    scene: Scene
    faces: Mapping[int, Face]  # by track


class SceneFinder:
    """Tracks faces and measures their quality. It runs no network but the detector."""

    def __init__(self, tracker: Tracker, min_face_px: int) -> None:
        self._tracker = tracker
        self._min_face_px = min_face_px
        self._thumbnails: dict[int, Floats] = {}  # of the scene before

    def find(self, frame: Picture, captured: float, eager: bool = False) -> Found:
        tracks, lost = self._tracker.follow(frame, captured, eager)
        before, self._thumbnails = self._thumbnails, {}
        observations = []
        for track in tracks:
            quality = measure(frame.image, track.face)
            self._thumbnails[track.id] = quality.thumbnail
            flaw, handicap = quality.flaw(self._min_face_px), quality.handicap
            observations.append(
                Observation(
                    track.id,
                    track.face.box,
                    flaw.reason if flaw else None,
                    handicap.reason if handicap else None,
                    _correlation(before.get(track.id), quality.thumbnail),
                )
            )
        scene = Scene(captured, tuple(observations), tuple(track.id for track in lost))
        return Found(scene, {track.id: track.face for track in tracks})


class FrameAnalyser:
    """It remembers nothing, so liveness can run on another core while a face is embedded."""

    def __init__(
        self,
        extractor: FeatureExtractor,
        liveness: Callable[[Image, Face], float | None] | None,
        rates: Rates,
        cuts_crops: Callable[[], bool] = lambda: False,
    ) -> None:
        self._extractor = extractor
        self._liveness = liveness
        self._rates = rates
        self._cuts_crops = cuts_crops
        self._other_core = ThreadPoolExecutor(1, "liveness")

    def analyse(
        self, frame: Picture, found: Found, requests: Sequence[LookRequest], matcher: Matcher
    ) -> list[Analysis]:
        seen = {face.track: face for face in found.scene.faces}
        return [
            self._analyse(frame.image, found.faces[each.track], seen[each.track], each, matcher)
            for each in requests
        ]

    def _analyse(
        self, image: Image, face: Face, seen: Observation, request: LookRequest, matcher: Matcher
    ) -> Analysis:
        compares = request.verify_share or request.identify_share
        check = self._liveness if compares else None
        live = self._other_core.submit(check, image, face) if check else None
        vector = self._extractor.vector(image, face)
        same = tuple(same_face(matcher.model, each[None], vector) for each in request.appearances)
        crop = cut_out(image, face, matcher.model.detector) if self._cuts_crops() else None
        evidence = None
        if compares:
            rates = Rates(
                self._rates.verify * (request.verify_share or 1),
                self._rates.identify * (request.identify_share or 1),
            )
            evidence = replace(
                matcher.evidence(vector, rates, request.claimed),
                live=live.result() if live else None,
                handicap=seen.handicap,
            )
        quality = float(self._extractor.space.quality(vector))
        return Analysis(request, vector, same, evidence, quality, crop)


def _correlation(before: Floats | None, now: Floats) -> float:
    if before is None:
        return 0.0
    return float(cv2.matchTemplate(now, before, cv2.TM_CCOEFF_NORMED)[0, 0])
