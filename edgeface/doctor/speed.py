"""How long each stage takes on this machine. The work is the same with or without a face."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgeface.doctor.finding import Finding
from edgeface.recognizer.engine import Engine, open_engine
from edgeface.recognizer.matcher import Matcher, References
from edgeface.settings import Settings
from edgeface.vision.align import tight_face
from edgeface.vision.face import Image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.networks import Networks, precision
from edgeface.vision.quality import measure
from edgeface.vision.spaces import face_space
from edgeface.vision.tracking import MotionGate, Still, Tracker

ROUNDS = 5
RUNS = 6
FACE_PX = 160
FEWEST_PEOPLE = 100
WORTH_CHANGING = 1.1
NETWORK = "face network, {}"

Stage = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Speed:
    stages_ms: dict[str, float]  # medians
    advice: Finding | None  # on the face network's precision


def measure_speed(settings: Settings) -> Speed:
    stages = dict(_stages(open_engine(settings), settings))
    times: dict[str, list[float]] = {name: [] for name in stages}
    for _ in range(ROUNDS):  # in turns, so that other load and heat fall on every stage alike
        for name, stage in stages.items():
            stage()
            times[name] += [_milliseconds(stage) for _ in range(RUNS)]
    medians = {name: round(statistics.median(runs), 3) for name, runs in times.items()}
    return Speed(medians, precision_advice(medians, precision(settings)))


def precision_advice(stages_ms: dict[str, float], used: str) -> Finding | None:
    other = "float32" if used == "int8" else "int8"
    if NETWORK.format(used) not in stages_ms:
        return None
    ratio = stages_ms[NETWORK.format(used)] / stages_ms[NETWORK.format(other)]
    if ratio <= 1:
        text = f"{used} is in use, and is {1 / ratio:.1f} times as fast as {other} here."
        return Finding("precision", "ok", text)
    if ratio < WORTH_CHANGING:
        return Finding("precision", "ok", f"{used} is in use, and is about as fast as {other}.")
    text = f"{used} is in use, but {other} is {ratio:.1f} times as fast here."
    fix = f'Run `edgeface prepare` or set precision = "{other}", and restart the daemon.'
    return Finding("precision", "warning", text, fix)


def _stages(engine: Engine, settings: Settings) -> Iterator[Stage]:
    detector, space = engine.extractor.detector, face_space(engine.model.face_space)
    frame = _wall(settings.width_px, settings.height_px)
    face = tight_face(frame[:FACE_PX, :FACE_PX])
    gate, tracker = MotionGate(), Tracker(detector, settings.min_face_px)
    seconds = itertools.count()
    size = f"{settings.width_px}x{settings.height_px}"
    yield f"notice motion, {size}", lambda: gate.changes(frame)
    yield "search the whole frame", lambda: tracker.follow(Still(frame), next(seconds), eager=True)
    yield "place one face", partial(detector.confirm, frame, face)
    yield "judge its quality", partial(measure, frame, face)
    yield "align it", partial(space.align, frame, face)
    aligned = space.align(frame, face)
    for form in ("float32", "int8") if space.weights else ():
        options = settings.model_copy(update={"precision": form})
        networks = Networks(options, download=False, all_cores=True)
        yield NETWORK.format(form), partial(space.open(networks).embed, aligned)
    if not space.weights:
        yield space.name, partial(engine.extractor.space.embed, aligned)
    if settings.liveness != "off":
        yield "liveness", partial(LivenessCheck(engine.networks), frame, face)
    people = max(len(engine.gallery.roster()), FEWEST_PEOPLE)
    vectors = np.random.default_rng(0).normal(size=(people, 1, space.width)).astype(np.float32)
    matcher = Matcher(engine.model).changed({str(n): References(v) for n, v in enumerate(vectors)})
    rates = engine.operating_point.per_attempt
    yield f"score {people:,} people", partial(matcher.evidence, vectors[0, 0], rates)


def _wall(width: int, height: int) -> Image:
    noise = np.random.default_rng(0).integers(0, 8, (height, width, 3))
    return (np.linspace(60, 180, width)[:, None] + noise).astype(np.uint8)


def _milliseconds(stage: Callable[[], object]) -> float:
    started = time.perf_counter()
    stage()
    return (time.perf_counter() - started) * 1000
