"""Identifying whoever comes into view."""

from collections.abc import Iterator

from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason, Scene
from edgeface.decision.verdict import Verdict, admit
from edgeface.decision.visit import Visit

MOST_VISITS = 256
_ABOUT_SOMEONE = (Reason.MATCH, Reason.NOT_ALLOWED, Reason.CLOCK_UNSET)


class Watching:
    def __init__(self, options: DecisionOptions, issuer: Issuer) -> None:
        self._options = options
        self._issuer = issuer
        self._visits: dict[str, Visit] = {}  # the one seen longest ago comes first
        self._in_view = 0

    def wants(self, visit: str, now: float) -> bool:
        return visit not in self._visits or self._visits[visit].wants(now)

    def see(self, scene: Scene, moment: Moment) -> Iterator[Ruling]:
        self._in_view = len(scene.faces)
        for face in scene.faces:
            visit = self._visits.pop(face.visit, None) or Visit(self._options, scene.captured)
            self._visits[face.visit] = visit
            if verdict := visit.see(face, scene.captured):
                yield self._rule(face.visit, verdict, moment)
        for visit_id in (*scene.ended, *list(self._visits)[:-MOST_VISITS]):
            yield from self._end(visit_id, moment)

    def tick(self, moment: Moment) -> Iterator[Ruling]:
        for visit_id, visit in self._visits.items():
            if verdict := visit.tick(moment.monotonic, moment.fault):
                yield self._rule(visit_id, verdict, moment)

    def close(self, moment: Moment) -> Iterator[Ruling]:
        for visit_id in list(self._visits):
            yield from self._end(visit_id, moment)

    def renew(self) -> None:
        for visit in self._visits.values():
            visit.renew()

    def _end(self, visit_id: str, moment: Moment) -> Iterator[Ruling]:
        if visit_id in self._visits:
            if verdict := self._visits[visit_id].leave():
                yield self._rule(visit_id, verdict, moment)
            del self._visits[visit_id]

    def _rule(self, visit_id: str, verdict: Verdict, moment: Moment) -> Ruling:
        visit = self._visits[visit_id]
        verdict = admit(verdict, moment.members, moment.wall, moment.clock_set)
        if verdict.person:
            visit.accept()
        decision = self._issuer.decision(
            "identify",
            verdict,
            moment.wall,
            visit=visit_id,
            faces=self._in_view,
            latency_s=moment.monotonic - visit.since,
        )
        known = verdict.match if verdict.reason in _ABOUT_SOMEONE else None
        return Ruling(decision, known.person_id if known else None)
