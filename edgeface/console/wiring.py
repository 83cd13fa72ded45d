"""What the daemon hands to the console."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from flask import current_app

from edgeface.camera.socket import read_frame, read_health, read_seen, socket_path
from edgeface.decision.records import Observation
from edgeface.doctor.checks import run_checks
from edgeface.doctor.finding import Finding
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog
from edgeface.recognizer.api import Recognizer
from edgeface.settings import Settings
from edgeface.vision.face import Image


@dataclass(frozen=True, eq=False)
class View:
    """What the door sees now."""

    image: Image | None = None  # the whole frame
    captured: float = 0.0  # monotonic seconds
    region: tuple[int, int, int, int] | None = None  # x, y, width, height in `image`
    faces: Sequence[Observation] = ()  # their boxes count from the region's corner
    problem: str | None = None  # with the camera


@dataclass(frozen=True)
class Wiring:
    device: str
    recognizer: Recognizer
    log: DecisionLog
    view: Callable[[], View]
    frames: Callable[[float], Iterator[tuple[float, Image]]]  # for so many seconds
    findings: Callable[[], Sequence[Finding]]
    report: Callable[[Exception], None]  # a bug in a page


def door() -> Wiring:
    """That of the request being served."""
    return current_app.extensions["wiring"]


def wire(settings: Settings) -> Wiring:
    path, recognizer = socket_path(settings.state_dir, settings.device), Recognizer(settings, False)

    def view() -> View:
        if not (seen := read_seen(path)):
            return View()
        return View(seen[0].whole, seen[0].captured, seen[0].region, seen[1])

    def frames(seconds: float) -> Iterator[tuple[float, Image]]:
        started, have = time.monotonic(), None
        while (elapsed := time.monotonic() - started) < seconds:
            time.sleep(0.05)
            if frame := read_frame(path, have):
                have = frame.captured
                yield elapsed, frame.image

    def findings() -> list[Finding]:
        health = read_health(path)
        return run_checks(settings, recognizer=recognizer, health=health, frame=view().image)

    log, fault = DecisionLog(settings.state_dir, settings), FaultState("The console")
    return Wiring(settings.device, recognizer, log, view, frames, findings, fault.note)
