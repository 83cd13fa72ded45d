"""When to publish the daemon's health."""

import logging
import platform
from collections.abc import Callable
from typing import Any

import cv2
import onnxruntime

from edgeface import __version__

Health = dict[str, Any]

CHECK_EVERY_S = 0.5
REPEAT_EVERY_S = 300
FPS_CHANGE = 0.3

CLOCK = "The clock is not set, so people with dates or hours are refused."
DUPLICATE_ID = (
    "Another daemon uses this device id, so nobody is accepted. Give each its own `device`."
)
UPSIDE_DOWN = (
    "The camera is upside down, so nobody is recognised. Turn it, or change `rotation_degrees` "
    "by 180."
)
# The other parts tell the journal themselves.
_TOLD_HERE = {"camera": "camera", "twin": "device id", "clock": "clock", "faces": "enrolled faces"}

logger = logging.getLogger(__name__)


class HealthReporter:
    """Publishes on a change, and otherwise rarely, since a broker may write each one to disk."""

    def __init__(self, describe: Callable[[], Health], publish: Callable[[Health], None]) -> None:
        self.current: Health = {}
        self._describe = describe
        self._publish = publish
        self._published: Health = {}
        self._next_check = self._next_repeat = 0.0

    def tick(self, now: float) -> None:
        if now >= self._next_check:
            self.report(now)

    def report(self, now: float) -> None:
        self._next_check = now + CHECK_EVERY_S
        before, self.current = self.current, self._describe()
        _tell_journal(before.get("problems", {}), self.current["problems"])
        if now >= self._next_repeat or _differs(self.current, self._published):
            self._next_repeat = now + REPEAT_EVERY_S
            self._published = self.current
            self._publish(self.current)


def versions() -> dict[str, str]:
    return {
        "edgeface": __version__,
        "python": platform.python_version(),
        "opencv": cv2.__version__,
        "onnxruntime": onnxruntime.__version__,
    }


def _tell_journal(before: dict[str, str], problems: dict[str, str]) -> None:
    for part, name in _TOLD_HERE.items():
        if part in problems and part not in before:
            logger.warning("Problem with the %s: %s", name, problems[part])
        elif part in before and part not in problems:
            logger.info("The problem with the %s is over.", name)


def _differs(new: Health, old: Health) -> bool:
    drifting = {"fps": None, "frames": None, "uptime_s": None}
    fps_changed = abs(new["fps"] - old["fps"]) > FPS_CHANGE * old["fps"]
    return fps_changed or new | drifting != old | drifting
