"""The Live page. A browser asks for one picture after another, so a slow one only gets fewer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from urllib.parse import quote

from flask import Blueprint, Response, current_app, render_template

from edgeface.console.decisions import newest
from edgeface.console.pictures import live_picture
from edgeface.console.wiring import View
from edgeface.recognizer.guidance import hint

FRESH_FOR_S = 0.2

pages = Blueprint("live", __name__)


@dataclass(frozen=True)
class Shot:
    jpeg: bytes = b""
    hint: str = ""
    captured: float | None = None


class Screen:
    """Encodes a frame only when somebody asks, and once however many do."""

    def __init__(self, view: Callable[[], View], clock: Callable[[], float] = time.monotonic):
        self._view = view
        self._clock = clock
        self._shot = Shot()
        self._stale = 0.0
        self._lock = Lock()

    def shot(self) -> Shot:
        with self._lock:
            if self._clock() >= self._stale:
                self._stale = self._clock() + FRESH_FOR_S
                self._shot = self._take(self._view())
            return self._shot

    def _take(self, view: View) -> Shot:
        if view.image is None:
            return Shot(hint=view.problem or "Waiting for the camera.")
        same = view.captured == self._shot.captured
        picture = self._shot.jpeg if same else live_picture(view.image, view)
        return Shot(picture, view.problem or hint(view.faces), view.captured)


@pages.get("/")
def page() -> str:
    return render_template("live.html", entries=newest(1), shot=_shot())


@pages.get("/live.jpg")
def picture() -> Response:
    shot, (done, advice) = _shot(), current_app.extensions["enrolling"].progress or (None, None)
    headers = {"X-Hint": quote(advice or shot.hint)}
    if done is not None:
        headers["X-Enrolled"] = f"{done:.2f}"
    return Response(shot.jpeg, 200 if shot.jpeg else 204, headers, mimetype="image/jpeg")


def _shot() -> Shot:
    return current_app.extensions["live"].shot()
