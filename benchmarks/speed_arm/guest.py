"""The emulated side: `guest.py FRAMES.npz stock DETECTOR RECOGNISER` or `guest.py FRAMES.npz`.

It prints each stage's millions of instructions as JSON. Every stage has run once before it counts.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from benchmarks.stock import Stock
from edgeface.camera.frame import Frame
from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.gallery.reader import RosterReader
from edgeface.recognizer.analysis import FrameAnalyser, SceneFinder
from edgeface.recognizer.engine import open_engine
from edgeface.settings import load_settings
from edgeface.vision.align import PORTRAIT_LANDMARKS
from edgeface.vision.face import Image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.quality import measure
from edgeface.vision.tracking import Tracker

Counts = Iterator[tuple[str, float]]
Visits = Sequence[Sequence[Image]]
FRAME_S = 0.1


def count(work: Callable[[], object]) -> float:
    def so_far() -> int:
        os.getppid()
        return int.from_bytes(Path(os.environ["INSTRUCTION_COUNT"]).read_bytes(), "little")

    before = so_far()
    work()
    return (so_far() - before) / 1e6


def from_camera(image: Image, captured: float) -> Frame:
    """With the small picture that a Pi's camera delivers beside the large one."""
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return Frame(image, captured, small)


def stock(near: Visits, detector: str, recogniser: str) -> Counts:
    peer, image = Stock(Path(detector), Path(recogniser)), near[0][0]
    assert peer.vector(image) is not None
    whole = count(lambda: peer.vector(image))
    anywhere = np.array([0, 0, 112, 112, *PORTRAIT_LANDMARKS.ravel(), 1], np.float32)
    embed = count(lambda: peer.describe(image, anywhere))
    yield from {"find": whole - embed, "embed": embed, "near": whole, "far": whole}.items()


def ours(near: Visits, far: Visits, empty: Visits) -> Counts:
    settings = load_settings()
    engine = open_engine(settings)
    extractor, liveness = engine.extractor, LivenessCheck(engine.networks)
    analyser = FrameAnalyser(extractor, liveness, engine.operating_point.per_attempt)
    rights = RosterReader(engine.gallery)
    rights.refresh()
    engine.templates.catch_up()

    def new_tracker() -> Tracker:
        return Tracker(extractor.detector, settings.min_face_px)

    def watch(images: Sequence[Image], accepts: bool) -> list[float]:
        """The daemon's work on each frame, up to the accept."""
        finder = SceneFinder(new_tracker(), settings.min_face_px)
        issuer = Issuer("live", engine.model.id, "door", settings.decision_valid_s, True)
        door = Door(settings.only(DecisionOptions), issuer)
        counts, rulings = [], []

        def look(frame: Frame) -> None:
            now = frame.captured
            moment = Moment(now, datetime.now(UTC), True, rights.roster)
            found = finder.find(frame, now)
            requests = door.plan(found.scene, moment)
            analyses = analyser.analyse(frame, found, requests, engine.templates.matcher)
            rulings.extend(each for each in door.see(analyses, moment) if isinstance(each, Ruling))

        for number, image in enumerate(images):
            if not rulings:
                counts.append(count(partial(look, from_camera(image, 1000 + number * FRAME_S))))
        assert [each.decision.reason for each in rulings] == ["match"] * accepts, rulings
        return counts

    watch(near[0], accepts=True)
    frames = [watch(visit, accepts=True) for visit in near]
    yield "near", fmean(each[0] for each in frames)
    yield "accept", fmean(map(sum, frames))
    yield "far", fmean(watch(visit, accepts=True)[0] for visit in far)
    yield "empty", watch(empty[0], accepts=False)[-1]
    firsts = [from_camera(visit[0], 0) for visit in near]
    yield "find", fmean(count(partial(new_tracker().follow, frame, 0)) for frame in firsts)
    image, face = firsts[0].image, new_tracker().follow(firsts[0], 0)[0][0].face
    yield "quality", count(lambda: measure(image, face))
    yield "embed", count(lambda: extractor.vector(image, face))
    yield "liveness", count(lambda: liveness(image, face))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    scenes = np.load(sys.argv[1])
    counts = stock(scenes["near"], *sys.argv[3:]) if sys.argv[2:] else ours(**scenes)
    print(json.dumps(dict(counts)))
