"""Where the door's rulings and arrivals go: the broker, the log, the journal and the gallery."""

import logging
from collections.abc import Callable, Iterable
from functools import partial

from edgeface.arrays import Floats
from edgeface.daemon.recorder import Recorder
from edgeface.decision.moment import Arrival, Event, Ruling
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.visits import VisitLog
from edgeface.mqtt.link import Link

BADGES_REMEMBERED = 50

logger = logging.getLogger(__name__)


class Announcer:
    def __init__(
        self,
        *,
        link: Link,
        log: DecisionLog,
        visits: VisitLog,
        device: str,
        vector_key: str,
        learn: Callable[[str, Floats], None] | None,
    ) -> None:
        self.recorder = Recorder()
        self.counts = {"accepts": 0, "rejects": 0}
        self.unknown_badges: dict[str, str] = {}  # by decision id, and only ever in memory
        self._link, self._log, self._visits = link, log, visits
        self._device, self._vector_key, self._learn = device, vector_key, learn

    def announce(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Ruling):
                self._announce_ruling(event)
            else:
                self._announce_arrival(event)

    def _announce_ruling(self, ruling: Ruling) -> None:
        decision = ruling.decision
        published = self._link.publish_decision(decision)
        write = partial(self._log.append, decision, ruling.about, published, ruling.matched)
        self.recorder.record(write, judged_a_face=decision.frames > 0)
        self.counts[f"{decision.decision}s"] += 1
        if decision.visit:  # the rest can come in floods
            logger.info("%s: %s (%s)", decision.mode, decision.decision, decision.reason)
        if self._learn and ruling.lesson and decision.person_id:
            self._learn(decision.person_id, ruling.lesson.vector)
        if ruling.unknown_badge:
            newest = [*self.unknown_badges.items(), (decision.id, ruling.unknown_badge)]
            self.unknown_badges = dict(newest[-BADGES_REMEMBERED:])

    def _announce_arrival(self, arrival: Arrival) -> None:
        crop = arrival.best.crop if arrival.best else None
        vector = arrival.best.vector.tobytes() if arrival.best and crop else None
        self._link.publish_visit(arrival.report, crop.crop if crop else None)
        self.recorder.record(
            partial(
                self._visits.record, arrival.report, self._device, crop, vector, self._vector_key
            )
        )
