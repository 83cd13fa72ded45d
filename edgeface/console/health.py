"""The Health page."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock

from edgeface.camera.frame import CameraError
from edgeface.camera.socket import read_frame
from edgeface.console.backend import NO_DAEMON, Backend
from edgeface.console.page import Body, Page, in_worker
from edgeface.doctor.checks import check_installation, check_running
from edgeface.doctor.finding import Finding
from edgeface.errors import EdgefaceError
from edgeface.heap import trim_heap
from edgeface.site.status import age_text, read_status

FRESH_FOR_S = 300
PATIENCE_S = 0.3


class HealthCache:
    """Some checks read the whole gallery, so they run behind the page, and viewers share a run."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._worker = ThreadPoolExecutor(1, "checks")
        self._run: Future[tuple[datetime, list[Finding]]] | None = None
        self._due = 0.0
        self._lock = Lock()

    def findings(self, afresh: bool) -> tuple[datetime, list[Finding]] | None:
        """When the checks ran and what they found, or None while they are running."""
        with self._lock:
            if not self._run or (self._run.done() and (afresh or time.monotonic() > self._due)):
                self._run = self._worker.submit(self._check)
            run = self._run
        return run.result() if wait([run], PATIENCE_S).done else None

    def _check(self) -> tuple[datetime, list[Finding]]:
        backend, began, frame, engine = self._backend, datetime.now(UTC), None, None
        with suppress(CameraError):  # the daemon's health says why
            frame = read_frame(backend.socket)
        with suppress(EdgefaceError):  # the checks say why
            engine = backend.engine
        findings = check_installation(backend.settings, engine, frame.image if frame else None)
        self._due = time.monotonic() + FRESH_FOR_S
        trim_heap()
        return began, list(findings)


class HealthPage(Page):
    section = "health"

    def initialize(self, cache: HealthCache) -> None:
        self._cache = cache

    @in_worker
    def get(self) -> Body:
        backend, site = self.backend, None
        checked, found = self._cache.findings(afresh=not self.query("have")) or (None, [])
        with suppress(EdgefaceError):  # the gallery's check says why
            site = read_status(backend.gallery)
        if not (health := backend.health()):
            raise EdgefaceError(NO_DAEMON)
        return self.show_current(
            "health.html",
            "health_now.html",
            findings=[*check_running(backend.settings, health), *found],
            checked=checked,
            site=site,
            age_text=age_text,
        )
