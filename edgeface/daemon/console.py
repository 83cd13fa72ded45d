"""Starting and stopping the web console as `edgeface console` turns it on and off."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edgeface.console.switch import setup_file
from edgeface.daemon.parts import Parts
from edgeface.errors import EdgefaceError, needs_extra
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog
from edgeface.vision.face import Image

if TYPE_CHECKING:
    from edgeface.console.server import Server
    from edgeface.console.wiring import View, Wiring
    from edgeface.doctor.finding import Finding

EVERY_S = 0.5
RETRY_S = 5
BETWEEN_FRAMES_S = 0.05

logger = logging.getLogger(__name__)


class Console:
    """Whatever goes wrong here is told to the journal, and the door carries on."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._server: Server | None = None
        self._file = setup_file(parts.settings.state_dir)
        self._watched = [self._file]
        self._seen = _stamps([])
        self._problem: str | None = None
        self._fault = FaultState("The console")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="console switch", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(3)

    def _follow(self) -> None:
        retry = 0.0
        while not self._stopping.is_set():
            if _stamps(self._watched) != self._seen or (self._problem and time.monotonic() > retry):
                self._restart()
                retry = time.monotonic() + RETRY_S
            self._stopping.wait(EVERY_S)
        if self._server:
            self._server.stop()

    def _restart(self) -> None:
        told, self._problem = self._problem, None
        if self._server:
            self._server.stop()
            self._server = None
            logger.info("The console has stopped, and its sessions are over.")
        self._watched = [self._file]
        self._seen = _stamps(self._watched)
        try:
            if self._seen:
                self._serve()
        except (EdgefaceError, OSError) as error:
            self._problem = str(error)
            if self._problem != told:
                logger.error("The console is not running. %s", error)
        except Exception as error:
            self._fault.note(error)

    def _serve(self) -> None:
        from edgeface.console.setup import read_setup

        setup = read_setup(self._parts.settings.state_dir)
        if not setup or setup.device not in (None, self._parts.device):
            return
        with needs_extra("console"):
            from edgeface.console.server import Server

        renewable = [file for file in (setup.certificate, setup.key) if file]
        self._watched += renewable
        self._seen += _stamps(renewable)
        self._server = Server(setup, self._wiring())
        logger.info("The console is at %s", setup.address)

    def _wiring(self) -> "Wiring":
        from edgeface.console.wiring import Wiring

        parts = self._parts
        log = DecisionLog(parts.settings.state_dir, parts.settings)
        return Wiring(
            parts.device,
            parts.recognizer,
            log,
            self._view,
            self._frames,
            self._findings,
            self._fault.note,
        )

    def _view(self) -> "View":
        from edgeface.console.wiring import View

        camera, sight = self._parts.camera, self._parts.latest.sight
        problem = camera.problem or self._parts.looking.problem
        if camera.down or not sight or self._parts.looking.problem:
            return View(problem=problem)
        frame = sight.frame
        return View(frame.whole, frame.captured, frame.region, sight.scene.faces, problem)

    def _findings(self) -> "list[Finding]":
        from edgeface.doctor.checks import run_checks

        parts, frame = self._parts, self._parts.camera.latest()
        return run_checks(
            parts.settings.model_copy(update={"device": parts.device}),  # a replay has its own
            recognizer=parts.recognizer,
            health=parts.health(),
            frame=frame.image if frame else None,
        )

    def _frames(self, seconds: float) -> Iterator[tuple[float, Image]]:
        """By peeking, since `camera.newest` would take each frame away from the door."""
        camera, server, started, had = self._parts.camera, self._server, time.monotonic(), None
        while (elapsed := time.monotonic() - started) < seconds:
            if self._stopping.wait(BETWEEN_FRAMES_S) or self._server is not server:
                raise EdgefaceError("The console was stopped.")
            if camera.down:
                raise EdgefaceError(camera.problem or "The camera gives no pictures.")
            if (frame := camera.latest()) and frame is not had:
                had = frame
                yield elapsed, frame.image


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    """These differ once a file is written, replaced or removed."""
    stamps = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps.append((status.st_ino, status.st_ctime_ns))
    return stamps
