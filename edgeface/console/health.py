"""The Health page."""

import time
from collections.abc import Callable, Sequence
from threading import Lock

from flask import Blueprint, current_app, render_template

from edgeface.console.memory import give_back
from edgeface.doctor.finding import Finding

FRESH_FOR_S = 2

pages = Blueprint("health", __name__)
pages.after_request(give_back)


class Examiner:
    """The checks read the whole gallery, so viewers share one run."""

    def __init__(self, run_checks: Callable[[], Sequence[Finding]]) -> None:
        self._run_checks = run_checks
        self._findings: Sequence[Finding] = ()
        self._stale = 0.0
        self._lock = Lock()

    def findings(self) -> Sequence[Finding]:
        with self._lock:
            if time.monotonic() >= self._stale:
                self._findings = self._run_checks()
                self._stale = time.monotonic() + FRESH_FOR_S
            return self._findings


@pages.get("/health")
def page() -> str:
    return render_template("health.html", findings=current_app.extensions["health"].findings())
