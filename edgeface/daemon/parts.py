"""The daemon's parts, built from the settings, and how they are doing."""

import platform
import time

import cv2
import onnxruntime

from edgeface import __version__
from edgeface.camera.feed import open_camera
from edgeface.daemon.health import Health
from edgeface.daemon.latest import Latest
from edgeface.daemon.recorder import Recorder
from edgeface.daemon.refresher import Refresher
from edgeface.decision.issuer import Issuer
from edgeface.decision.records import Reason
from edgeface.faults import FaultState
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.log import DecisionLog
from edgeface.mqtt.link import Link
from edgeface.recognizer.api import Recognizer
from edgeface.recognizer.watcher import Watcher
from edgeface.settings import Settings

TWIN = "Another daemon uses this device id, so nobody is accepted. Give each its own `device`."
CLOCK = "The clock is not set, so people with dates or hours are refused."


class Parts:
    """Building them starts nothing, and raises for whatever must stop the daemon from starting."""

    def __init__(self, settings: Settings, replay_device: str) -> None:
        self.settings = settings
        self.camera = open_camera(settings)
        replay = self.camera.is_replay
        self.device = replay_device if replay else settings.device
        self.link = Link(settings, self.device, self.camera.wake, replay)
        self.recognizer = Recognizer(settings, download=False)
        self.recognizer.require_calibrated()
        self.recognizer.refresh()
        self.watcher = Watcher(self.recognizer)
        self.refresher = Refresher(self.recognizer.refresh)
        self.recorder = Recorder(DecisionLog(settings.state_dir, settings))
        self.issuer = Issuer(
            "replay" if replay else "live",
            self.recognizer.model.id,
            self.device,
            settings.decision_valid_s,
            checks_liveness=settings.liveness != "off",
        )
        self.latest = Latest()
        self.looking = FaultState("Looking at a frame")
        self.counts = {"accepts": 0, "rejects": 0}
        self._started = time.monotonic()

    def fault(self) -> Reason | None:
        """An unreadable gallery counts, since someone may have been removed from it."""
        if self.link.twin or self.refresher.fault.problem:
            return Reason.ERROR
        return Reason.CAMERA_DOWN if self.camera.down else None

    def health(self) -> Health:
        problems = {
            "camera": self.camera.problem,
            "broker": self.link.problem,
            "twin": TWIN if self.link.twin else None,
            "gallery": self.refresher.fault.problem,
            "disk": self.recorder.fault.problem,
            "clock": None if clock_is_set() else CLOCK,
            "recognizer": self.looking.problem,
        }
        return {
            "ok": not any(problems.values()),
            "problems": {part: problem for part, problem in problems.items() if problem},
            "camera": self.camera.state,
            "fps": round(self.camera.fps, 1),
            "frames": self.latest.frames,
            "uptime_s": round(time.monotonic() - self._started),
            "source": self.issuer.source,
            "watching": self.settings.watch,
            "liveness": self.settings.liveness,
            "people": len(self.recognizer.roster),
            "counts": self.counts | self.link.counts | {"unlogged": self.recorder.dropped},
            "model": self.issuer.model,
            "versions": {
                "edgeface": __version__,
                "python": platform.python_version(),
                "opencv": cv2.__version__,
                "onnxruntime": onnxruntime.__version__,
            },
        }
