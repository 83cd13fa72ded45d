"""The daemon's own stages on single frames, with no waiting for a camera in between."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.speed.footage import HD, fitted
from benchmarks.speed.rig import MEMBERS, Rig, Row, alternately
from edgeface.camera.frame import Frame
from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.recognizer.analysis import FrameAnalyser, SceneFinder
from edgeface.recognizer.engine import open_engine
from edgeface.settings import load_settings
from edgeface.vision.face import Image
from edgeface.vision.images import read_image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.tracking import Tracker

ROUNDS = 60
ALL_CORES = os.sched_getaffinity(0)


class Stages:
    def __init__(self, rig: Rig, cores: int, **settings: object) -> None:
        self.cores = cores
        use_cores(cores)
        self.settings = load_settings(state_dir=rig.state(1000), **settings)
        self.engine = engine = open_engine(self.settings, all_cores=True)
        self.matcher, self.roster = engine.templates.catch_up(), engine.gallery.roster()
        self.analyser = FrameAnalyser(
            engine.extractor, LivenessCheck(engine.networks), engine.operating_point.per_attempt
        )

    def visit(self, image: Image, most_frames: int) -> tuple[float, bool]:
        """The seconds of work on a new face, and whether it was accepted by then."""
        use_cores(self.cores)
        min_px, door = self.settings.min_face_px, Door(self.settings, Issuer("live"))
        finder = SceneFinder(Tracker(self.engine.extractor.detector, min_px), min_px)
        reduced = cv2.resize(image, (320, 320 * image.shape[0] // image.shape[1]))
        seconds = 0.0
        for number in range(1, most_frames + 1):
            frame = Frame(image, number / self.settings.fps, reduced)
            moment = Moment(frame.captured, datetime.now(UTC), True, self.roster)
            time.sleep(0.01)  # so that threads fall asleep, as they do between frames
            started = time.perf_counter()
            found = finder.find(frame, frame.captured)
            requests = door.plan(found.scene, moment)
            events = door.see(self.analyser.analyse(frame, found, requests, self.matcher), moment)
            seconds += time.perf_counter() - started
            assert requests or number > 1, "The face was not analysed."
            if rulings := [event for event in events if isinstance(event, Ruling)]:
                return seconds, rulings[0].decision.accepted
        return seconds, False


def use_cores(count: int) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # an earlier part's thread may end just now
            os.sched_setaffinity(int(thread.name), sorted(ALL_CORES)[:count])


@cache
def _photos(size: tuple[int, int]) -> list[Image]:
    return [fitted(read_image(person / f"{n:02}.jpg"), size) for n in (4, 5) for person in MEMBERS]


def new_face(rig: Rig) -> Iterator[Row]:
    gallery = np.random.default_rng(0).normal(size=(1000, 128)).astype(np.float32)
    for cores, words in ((1, "one core"), (2, "two cores")):
        stages = Stages(rig, cores)
        cv2.setNumThreads(cores)
        for size in ((640, 480), HD):
            ours, stock = [], []
            for image in (_photos(size) * ROUNDS)[:ROUNDS]:
                ours.append(stages.visit(image, 1)[0])
                time.sleep(0.01)
                stock += alternately(
                    [lambda _, i=image: (gallery @ rig.stock.vector(i)).argmax()], 1
                )
            fast, slow = np.median(ours) * 1e3, np.median(stock) * 1e3
            what = f"A {size[0]}×{size[1]} frame with a new face, on {words}"
            yield what, f"{slow / fast:.1f}× stock ({fast:.1f} ms against {slow:.1f})"
    cv2.setNumThreads(1)
    use_cores(len(ALL_CORES))


def cores(rig: Rig) -> Iterator[Row]:
    for precision in ("float32", "int8"):
        both = [Stages(rig, count, precision=precision) for count in (1, 2)]
        photos = (_photos(HD) * ROUNDS)[:ROUNDS]
        visits = np.array([[stages.visit(image, 8) for stages in both] for image in photos])
        accepted = visits[..., 1].all(axis=1)
        one, two = np.median(np.where(accepted[:, None], visits[..., 0], np.inf), axis=0) * 1e3
        count = f"{accepted.sum()} of {ROUNDS} accepted"
        yield (
            f"From the first 720p frame to the accept, `{precision}`: two cores against one",
            f"{one / two:.2f}× ({two:.1f} ms against {one:.1f}, {count})",
        )
    use_cores(len(ALL_CORES))


def search(rig: Rig) -> Iterator[Row]:
    engine = open_engine(load_settings(state_dir=rig.state(10_000)))
    matcher, rates = engine.templates.catch_up(), engine.operating_point.per_attempt
    people = [engine.gallery.get(person.name).id for person in MEMBERS]
    probes = [next(iter(engine.templates.enrolled(person).values())) for person in people]

    def identify(turn: int) -> None:
        assert matcher.evidence(probes[turn], rates).ranked[0].person_id == people[turn]

    yield (
        "One search among 10,000 people",
        f"{alternately([identify], len(people))[0] * 1e3:.1f} ms",
    )
