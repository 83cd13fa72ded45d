"""The daemon's parts, wired together, started and stopped."""

import logging
import signal
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial

from edgeface.camera.feed import open_camera
from edgeface.camera.options import CameraOptions
from edgeface.camera.socket import FrameServer, socket_path
from edgeface.daemon.announcer import Announcer
from edgeface.daemon.console import ConsoleSupervisor
from edgeface.daemon.health import (
    CLOCK,
    DUPLICATE_ID,
    UPSIDE_DOWN,
    Health,
    HealthReporter,
    versions,
)
from edgeface.daemon.loop import Loop
from edgeface.daemon.members import LiveGallery
from edgeface.daemon.recorder import FailureFile
from edgeface.daemon.systemd import Notifier
from edgeface.daemon.worker import Worker
from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Event, Moment
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason
from edgeface.files import make_state_dir
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.database import StorageError
from edgeface.gallery.log import DecisionLog, LogFilter
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.people import Roster
from edgeface.gallery.reader import RosterReader
from edgeface.gallery.store import Gallery
from edgeface.gallery.upkeep import prune
from edgeface.gallery.visits import VisitLog
from edgeface.heap import share_heap, trim_heap
from edgeface.mqtt.link import Link
from edgeface.mqtt.options import REPLAY_DEVICE, MqttOptions
from edgeface.mqtt.signing import MAX_CLAIM_LIFE, read_key
from edgeface.recognizer.analysis import FrameAnalyser, SceneFinder
from edgeface.recognizer.engine import open_engine
from edgeface.settings import Settings
from edgeface.site.service import SiteService
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.tracking import Tracker

PRUNE_EVERY_S = 300
REPLAY_WAIT_S = 0.02

logger = logging.getLogger(__name__)


def serve(settings: Settings, replay_device: str) -> int:
    """Run until SIGTERM, SIGINT or the end of a replay. Gives the exit status."""
    try:
        share_heap()
        service = Service(settings, replay_device)
        trim_heap()  # loading a network leaves a second copy of it behind
    except (StorageError, OSError) as error:
        logger.error("%s", error)
        # The unit stays down after status 2, and a disk's fault may pass.
        return 1 if Notifier().supervised else 2
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(service, "stopping", True))
    return service.run()


def _signed_requests(log: DecisionLog) -> set[str]:
    """Those answered so shortly before this start that their claims could be played again."""
    recent = LogFilter(since=datetime.now(UTC) - MAX_CLAIM_LIFE)
    with suppress(StorageError):  # a damaged log does not stop a door
        return {entry["request"] for entry in log.read(recent, Roster()) if entry["claim_signed"]}
    return set()


class Service:
    """Building it starts nothing, and raises for whatever must stop the daemon from starting."""

    def __init__(self, settings: Settings, replay_device: str) -> None:
        self.stopping = False  # a plain flag, since a signal handler must take no lock
        self._settings, self._started = settings, time.monotonic()
        self._clock_set = clock_is_set()  # looked at again with each check of health
        state_dir, storage = settings.state_dir, settings.only(GalleryOptions)
        self._camera = camera = open_camera(settings.only(CameraOptions))
        self._device = device = replay_device if camera.is_replay else settings.device
        is_a_door = device != REPLAY_DEVICE  # a trial neither learns nor uses up a door's tries
        log, broker = DecisionLog(state_dir, storage), settings.only(MqttOptions)
        self._link = link = Link(
            broker,
            device,
            lambda: self._loop.wake(),
            camera.is_replay,
            key=partial(read_key, state_dir),
            answered=_signed_requests(log),
            may_accept=lambda: self._site.caught_up,
        )
        engine = open_engine(settings, origin="door", all_cores=True)
        engine.operating_point.require()
        liveness = None if settings.liveness == "off" else LivenessCheck(engine.networks)
        self._gallery = LiveGallery(RosterReader(engine.gallery), engine.templates)
        self._site = SiteService(
            Gallery(state_dir, origin="site"),
            log,
            broker,
            engine.extractor.key,
            applied=self._gallery.catch_up,
            connections=lambda: link.counts["connections"],
        )
        self._issuer = Issuer(
            "replay" if camera.is_replay else "live",
            engine.model.id,
            device,
            settings.decision_valid_s,
            checks_liveness=liveness is not None,
        )
        door = Door(settings.only(DecisionOptions), self._issuer)
        failures = state_dir / f"{device}.failures.json" if is_a_door else None
        self._failures = FailureFile(failures, door.failures)
        visits = VisitLog(state_dir, storage)
        self._announcer = Announcer(
            link=link,
            log=log,
            visits=visits,
            device=device,
            vector_key=engine.extractor.key,
            learn=self._gallery.learn if is_a_door else None,
        )
        self._tracker = Tracker(engine.extractor.detector, settings.min_face_px)
        self._loop = Loop(
            camera=camera,
            finder=SceneFinder(self._tracker, settings.min_face_px),
            analyser=FrameAnalyser(
                engine.extractor,
                liveness,
                engine.operating_point.per_attempt,
                cuts_crops=lambda: settings.publish_pictures or visits.picture_days() > 0,
            ),
            gallery=self._gallery,
            door=door,
            claims=link.claims,
            now=self._now,
            announce=self._announce,
        )
        self._health = HealthReporter(self._describe, link.publish_health)
        self._socket = FrameServer(
            socket_path(state_dir, device),
            camera.latest,
            lambda: self._health.current,
            seen=lambda: self._loop.seen,
            badge=lambda decision_id: self._announcer.unknown_badges.get(decision_id),
        )
        self._console = ConsoleSupervisor(settings, device)

        def prune_now() -> float:
            prune(engine.gallery, storage)
            return PRUNE_EVERY_S

        self._upkeep = Worker("Deleting what has expired", prune_now, PRUNE_EVERY_S)

    def run(self) -> int:
        """Until `stopping` is set, a replay ends, or only a new process can get a picture."""
        camera, link, systemd = self._camera, self._link, Notifier()
        with suppress(OSError):  # a read-only disk costs the socket and the log, which both say so
            make_state_dir(self._settings.state_dir)
        self._failures.restore(self._now())
        self._introduce()
        writers = self._announcer.recorder, self._failures, self._upkeep
        with ExitStack() as running:
            self._gallery.start()
            running.callback(self._gallery.stop)
            self._health.report(time.monotonic())
            running.callback(camera.stop)
            for part in (*writers, self._socket, link, self._site, self._console):
                part.start()
                running.callback(part.stop)
            systemd.ready()
            while camera.is_replay and not (self.stopping or self._could_accept()):
                time.sleep(REPLAY_WAIT_S)
                self._made_progress(systemd)
            camera.start()
            while not (self.stopping or camera.ended or camera.stuck):
                self._loop.turn()
                self._made_progress(systemd)
            systemd.stopping()
            self._loop.close()
            self._health.report(time.monotonic())
            if stuck := camera.stuck:
                logger.error("Only a new process can use the camera. %s", camera.problem)
        counts = self._announcer.counts
        logger.info("Stopped after %(accepts)d accepts and %(rejects)d rejects.", counts)
        return int(stuck)

    def _could_accept(self) -> bool:
        return self._link.connected and self._site.caught_up

    def _now(self) -> Moment:
        # With no broker an accept only reaches the log, so the door goes on deciding.
        paused = self._link.connected and not self._site.caught_up
        fault = Reason.CAMERA_DOWN if self._camera.down else None
        if self._link.duplicate_id or self._gallery.problem:
            fault = Reason.ERROR
        clocks = time.monotonic(), datetime.now(UTC), self._clock_set
        return Moment(*clocks, self._gallery.roster, fault, self._device, paused)

    def _announce(self, events: list[Event]) -> None:
        if events:
            self._announcer.announce(events)
            self._failures.keep(self._now())

    def _made_progress(self, systemd: Notifier) -> None:
        self._health.tick(time.monotonic())
        systemd.progress(time.monotonic())

    def _describe(self) -> Health:
        camera, link, recorder = self._camera, self._link, self._announcer.recorder
        self._clock_set = clock_is_set()
        problems = {
            "camera": camera.problem or (UPSIDE_DOWN if self._tracker.upside_down else None),
            "broker": link.problem,
            "twin": DUPLICATE_ID if link.duplicate_id else None,
            "gallery": self._gallery.problem,
            "faces": self._gallery.faces_problem,
            "disk": recorder.fault.problem or self._failures.fault.problem,
            "clock": None if self._clock_set else CLOCK,
            "recognizer": self._loop.fault.problem,
            "console": self._console.problem,
            "site": self._site.problem,
        }
        return {
            "ok": not any(problems.values()),
            "problems": {part: problem for part, problem in problems.items() if problem},
            "camera": camera.state,
            "fps": round(camera.fps, 1),
            "frames": self._loop.frames,
            "uptime_s": round(time.monotonic() - self._started),
            "source": self._issuer.source,
            "watching": self._settings.watch,
            "liveness": self._settings.liveness,
            "people": len(self._gallery.roster),
            "counts": self._announcer.counts | link.counts | {"unlogged": recorder.dropped},
            "site": self._site.status(),
            "model": self._issuer.model,
            "versions": versions(),
        }

    def _introduce(self) -> None:
        people = len(self._gallery.roster)
        logger.info("Device %s, %d enrolled, model %s.", self._device, people, self._issuer.model)
        if not people:
            logger.warning("Nobody is enrolled yet, so everyone is rejected. Run: edgeface enroll")
        if self._settings.allow_unsafe_rates:
            logger.warning("allow_unsafe_rates is set. Do not connect a lock.")
        if self._camera.is_replay:
            logger.info("The replay starts once the broker at %s is connected.", self._link.address)
