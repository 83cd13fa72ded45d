"""The Live page. A browser asks for one picture after another, so a slow one only gets fewer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from urllib.parse import quote

import cv2

from edgeface.camera.frame import CameraError, Frame
from edgeface.camera.socket import read_seen
from edgeface.console.backend import NO_DAEMON, Backend
from edgeface.console.decisions import explained
from edgeface.console.enrolling import Desk
from edgeface.console.page import Body, Page, in_worker
from edgeface.decision.records import Observation
from edgeface.errors import EdgefaceError
from edgeface.gallery.log import LogFilter
from edgeface.recognizer.guidance import hint

FRESH_FOR_S = 0.2
OLD_AFTER_S = 2
SIDE_PX = 640
_CLEAR, _FLAWED, _REGION = (110, 220, 70), (40, 175, 255), (255, 255, 255)  # BGR


@dataclass(frozen=True)
class LiveView:
    jpeg: bytes = b""
    hint: str = "Waiting for the camera."
    captured: float | None = None  # monotonic seconds, which all processes share


class Screen:
    """Encodes a frame only when somebody asks, and once however many do."""

    def __init__(self, backend: Backend, clock: Callable[[], float] = time.monotonic) -> None:
        self._backend = backend
        self._clock = clock
        # A stream's frames are dated back by its delay, and a slow camera is not a silent one.
        self._old_after_s = max(OLD_AFTER_S, 1.5 / backend.settings.fps)
        self._old_after_s += backend.settings.stream_delay_s
        self._newest = self._shown = LiveView()
        self._due = 0.0
        self._lock = Lock()

    def view(self) -> LiveView:
        with self._lock:
            if self._clock() >= self._due:
                self._shown = self._take()
                self._due = self._clock() + FRESH_FOR_S
            return self._shown

    def _take(self) -> LiveView:
        try:
            if seen := read_seen(self._backend.socket, self._newest.captured):
                self._newest = LiveView(_drawn(*seen), hint(seen[1]), seen[0].captured)
        except CameraError:
            return LiveView(hint=NO_DAEMON)
        view, problem = self._newest, self._backend.problems().get("camera")
        if view.captured is not None and self._clock() - view.captured > self._old_after_s:
            view = LiveView(hint="The camera has stopped sending pictures.")
        return replace(view, hint=problem.replace("`", "") if problem else view.hint)


def _drawn(frame: Frame, faces: Sequence[Observation]) -> bytes:
    """With a box on each face, and dimmed outside the region of interest."""
    scale = min(SIDE_PX / max(frame.whole.shape[:2]), 1)
    width, height = (max(round(side * scale), 1) for side in frame.whole.shape[1::-1])
    picture = cv2.resize(frame.whole, (width, height))
    left, top = frame.region[:2] if frame.region else (0, 0)
    if frame.region:
        x, y, width, height = region = [round(value * scale) for value in frame.region]
        picture, bright = picture // 2, picture
        picture[y : y + height, x : x + width] = bright[y : y + height, x : x + width]
        cv2.rectangle(picture, region, _REGION, 1)
    for face in faces:
        box = (face.box[0] + left, face.box[1] + top, *face.box[2:])
        colour = _FLAWED if face.flaw else _CLEAR
        cv2.rectangle(picture, [round(value * scale) for value in box], colour, 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()


class LivePage(Page):
    section = "live"

    @in_worker
    def get(self) -> Body:
        backend, entries, failure = self.backend, [], None
        try:
            last = backend.log.page(LogFilter(device=backend.device), backend.roster(), size=1)
            entries = explained(backend, last.entries)
        except EdgefaceError as error:  # the camera needs neither the log nor the gallery
            failure = str(error)
        values = {"entries": entries, "failure": failure, "problems": backend.problems()}
        return self.show_current("live.html", "live_now.html", **values)


class LivePicture(Page):
    def initialize(self, screen: Screen, desk: Desk) -> None:
        self._screen, self._desk = screen, desk

    @in_worker
    def get(self) -> Body:
        view, (done, advice) = self._screen.view(), self._desk.progress or (None, None)
        self.set_header("X-Hint", quote(advice if advice and view.jpeg else view.hint))
        if done is not None:
            self.set_header("X-Enrolled", f"{done:.2f}")
        if view.jpeg:
            return self.jpeg(view.jpeg)
        self.set_status(204)
        return None
