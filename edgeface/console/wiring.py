"""What the daemon hands to the console."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from flask import current_app

from edgeface.decision.records import Observation
from edgeface.doctor.finding import Finding
from edgeface.gallery.log import DecisionLog
from edgeface.recognizer.api import Recognizer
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
