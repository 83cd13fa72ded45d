"""Saying who came: once for each stay in view, though a stay may break into several visits."""

from collections.abc import Iterator
from typing import Literal

from edgeface.decision.moment import Arrival, Moment
from edgeface.decision.records import Reason, VisitReport
from edgeface.decision.verdict import Verdict
from edgeface.decision.visit import Visit

GAP_S = 5.0  # a face that is back within this time has not left
UNCLEAR_FOR_S = 15.0  # a face that stays unclear is reported after this long
MOST_REMEMBERED = 32

Outcome = Literal["known", "stranger", "unclear"]


class Arrivals:
    def __init__(self) -> None:
        self._visits: list[Visit] = []  # in view, or lately so
        self._accounted: dict[Visit, str | None] = {}  # with the member's id, if it is one

    def add(self, visit: Visit) -> None:
        self._visits.append(visit)

    def just_before(self, visit: Visit) -> list[Visit]:
        """The visits that this one may be carrying on from. Unclear ones bridge a gap."""
        before, since = [], visit.arrived
        for other in sorted(self._visits, key=lambda each: -each.seen):
            if other is not visit and other.seen <= visit.arrived and since - other.seen <= GAP_S:
                before.append(other)
                if not other.verdicts or _outcome(other)[0] == "unclear":
                    since = min(since, other.arrived)
        return before

    def tick(self, moment: Moment, closing: bool = False) -> Iterator[Arrival]:
        now = moment.monotonic
        for visit in self._visits:
            far_off = all(verdict.reason is Reason.TOO_SMALL for verdict in visit.verdicts)
            if visit in self._accounted or far_off:
                continue
            outcome, verdict = _outcome(visit)
            if not (closing or self._is_ripe(visit, outcome, now)):
                continue
            person_id = verdict.match.person_id if verdict.match and outcome == "known" else None
            is_new = not any(self._continues(visit, outcome, person_id, v) for v in self._accounted)
            self._accounted[visit] = person_id
            if is_new:
                yield Arrival(_report(visit, outcome, verdict, person_id, moment), visit.best)
        self._forget(now)

    def _is_ripe(self, visit: Visit, outcome: Outcome, now: float) -> bool:
        if outcome == "unclear":  # it may yet turn into a clear view of the same person
            return visit.seen - visit.arrived >= UNCLEAR_FOR_S or now - visit.seen >= GAP_S
        accepted = any(verdict.reason is not Reason.NOT_LIVE for verdict in _matching(visit))
        return accepted or visit.ended or visit.spent or visit.stood_by(now - GAP_S)

    def _continues(
        self, visit: Visit, outcome: Outcome, person_id: str | None, other: Visit
    ) -> bool:
        """Whether `other`, which is accounted for, belongs to the same stay."""
        apart_s = max(visit.arrived - other.seen, other.arrived - visit.seen)
        if apart_s > GAP_S and other not in self.just_before(visit):
            return False
        if outcome == "known":
            return self._accounted[other] == person_id
        same_face = other.id in visit.same_face_as or visit.id in other.same_face_as
        return same_face or (outcome == "unclear" and apart_s >= 0)

    def _forget(self, now: float) -> None:
        # Long enough for a visit that began within the gap to ripen.
        recent = [v for v in self._visits if v.ended and now - v.seen <= GAP_S + 2 * UNCLEAR_FOR_S]
        kept = recent[-MOST_REMEMBERED:]
        self._visits = [visit for visit in self._visits if not visit.ended or visit in kept]
        self._accounted = {v: who for v, who in self._accounted.items() if v in self._visits}


def _matching(visit: Visit) -> list[Verdict]:
    return [v for v in visit.verdicts if v.matched and v.reason is not Reason.AMBIGUOUS]


def _outcome(visit: Visit) -> tuple[Outcome, Verdict]:
    if matching := _matching(visit):
        return "known", max(reversed(matching), key=lambda verdict: verdict.reason is Reason.MATCH)
    strange = [verdict for verdict in visit.verdicts if verdict.unlike_anyone]
    return ("stranger", strange[-1]) if strange else ("unclear", visit.verdicts[-1])


def _report(
    visit: Visit, outcome: Outcome, verdict: Verdict, person_id: str | None, moment: Moment
) -> VisitReport:
    person = moment.members.by_id(person_id) if person_id else None
    return VisitReport(
        visit=visit.id,
        outcome="unclear" if person_id and not person else outcome,
        person=person.name if person else None,
        person_id=person.id if person else None,
        liveness=verdict.liveness,
        reason=verdict.reason,
        time=moment.wall,
    )
