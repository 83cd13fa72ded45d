"""The frame loop: claims and frames in, decisions out."""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from edgeface.camera.frame import Frame
from edgeface.daemon.health import HealthReporter
from edgeface.daemon.latest import Sight
from edgeface.daemon.parts import Parts
from edgeface.daemon.systemd import Notifier
from edgeface.decision.door import Door
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.records import Reason
from edgeface.gallery.clock import clock_is_set

LONGEST_WAIT_S = 0.25

logger = logging.getLogger(__name__)


class Loop:
    def __init__(self, parts: Parts) -> None:
        self.stopping = False  # a plain flag, since a signal handler must take no lock
        self.health = HealthReporter(parts.health, parts.link.publish_health)
        self._parts = parts
        self._door = Door(parts.settings, parts.issuer)
        self._roster = parts.recognizer.roster
        self._systemd = Notifier()
        self.health.report(time.monotonic())

    @property
    def needs_restart(self) -> bool:
        """Only a new process frees a hung camera driver, and only systemd would start one."""
        return self._systemd.supervised and self._parts.camera.stuck

    def run(self) -> None:
        """Until `stopping` is set, a replay ends, or a restart is needed."""
        camera, link, door = self._parts.camera, self._parts.link, self._door
        self._systemd.ready()
        while camera.is_replay and not (self.stopping or link.wait_connected(LONGEST_WAIT_S)):
            self._made_progress()
        camera.start()
        while not (self.stopping or camera.ended or self.needs_restart):
            frame = camera.newest(self._patience())
            self._notice_gallery_change()
            for claim in link.claims():
                self._announce(door.take(claim, self._now()))
            self._announce(self._look(frame) if frame else door.tick(self._now()))
            self._made_progress()
        self._systemd.stopping()
        self._answer_the_rest()

    def _look(self, frame: Frame) -> list[Ruling]:
        parts, door = self._parts, self._door
        try:
            scene = parts.watcher.look(
                frame.image,
                frame.captured,
                wants=lambda visit: door.wants(visit, frame.captured),
                claimed=door.claimed,
                reduced=frame.reduced,
            )
        except Exception as error:
            parts.looking.note(error)
            return door.tick(replace(self._now(), fault=Reason.ERROR))
        parts.looking.clear()
        parts.latest.show(Sight(frame, scene))
        return door.see(scene, self._now())

    def _announce(self, rulings: Iterable[Ruling]) -> None:
        for ruling in rulings:
            decision = ruling.decision
            self._parts.link.publish_decision(decision)
            self._parts.recorder.record(ruling)
            self._parts.counts[f"{decision.decision}s"] += 1
            if decision.visit:  # the rest can come in floods
                logger.info("%s: %s (%s)", decision.mode, decision.decision, decision.reason)

    def _answer_the_rest(self) -> None:
        blind = replace(self._now(), fault=Reason.CAMERA_DOWN)
        self._announce(self._door.close(self._now()))
        for claim in self._parts.link.claims():
            self._announce(self._door.take(claim, blind))
        self.health.report(time.monotonic())

    def _notice_gallery_change(self) -> None:
        if (roster := self._parts.recognizer.roster) is not self._roster:
            self._roster = roster
            self._door.gallery_changed()

    def _now(self) -> Moment:
        roster, fault = self._parts.recognizer.roster, self._parts.fault()
        return Moment(time.monotonic(), datetime.now(UTC), clock_is_set(), roster, fault)

    def _patience(self) -> float:
        deadline = self._door.deadline
        left = LONGEST_WAIT_S if deadline is None else deadline - time.monotonic()
        return max(0, min(LONGEST_WAIT_S, left))

    def _made_progress(self) -> None:
        self.health.tick(time.monotonic())
        self._systemd.progress(time.monotonic())
