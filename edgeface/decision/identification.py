"""Identifying whoever comes into view."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edgeface.decision.attempt import Attempt
from edgeface.decision.failures import WATCHING, Failures
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Analysis, Reason
from edgeface.decision.verdict import Verdict, admit, judge
from edgeface.decision.visit import Visit

POOR_FOR_S = 2.0  # a face that stays poor this long is told why
SMALL_FOR_S = 10.0  # longer than it takes to walk up to a door
PASSING_S = 0.75  # a poor face that leaves sooner was only passing
ARRIVING_S = 0.5  # a newcomer may be fit for a look in any frame
WAITING_REST_S = 0.2
SETTLED_REST_S = 0.35
_NO_CHANCE_LOST = (Reason.MATCH, Reason.NOT_ALLOWED, Reason.CLOCK_UNSET, Reason.NOT_ENROLLED)


@dataclass
class _Tries:
    """A visit gets at most one accept, a few rejects, and one reject that names a flaw."""

    left: int
    since: float  # when the wait for the coming verdict began
    next_at: float
    attempt: Attempt | None = None
    accepted: bool = False
    told: bool = False
    flaw: Reason | None = None
    poor_s: float = 0.0
    refused: str | None = None  # the member whom it matched, but who was not allowed in
    to_screen: set[str] = field(default_factory=set)  # enrolled since its attempts ran out
    screened: set[str] = field(default_factory=set)


class Identification:
    def __init__(self, options: DecisionOptions, issuer: Issuer, failures: Failures) -> None:
        self._options = options
        self._issuer = issuer
        self._failures = failures
        self._tries: dict[Visit, _Tries] = {}
        self._in_view = 0

    @property
    def rest_s(self) -> float:
        """How soon the next frame is needed."""
        return min((_rest_s(*each) for each in self._tries.items()), default=SETTLED_REST_S)

    def plan(self, in_view: Sequence[Visit], moment: Moment) -> dict[Visit, float]:
        """The faces that need a look, each with its share of the rate."""
        self._in_view = len(in_view)
        shares = {}
        for visit in in_view:
            fresh = _Tries(self._options.attempts_per_visit, visit.seen, visit.seen)
            tries = self._tries.setdefault(visit, fresh)
            refused = moment.members.by_id(tries.refused) if tries.refused else None
            if refused and not moment.refusal(refused):
                tries.left, tries.refused = max(tries.left, 1), None
            if self._may_begin(visit, tries):
                tries.attempt = Attempt("identify", visit.seen, self._share(moment))
                tries.since = visit.seen
            if tries.attempt and tries.attempt.needs_look(visit):
                shares[visit] = tries.attempt.share
            elif tries.to_screen and not (tries.attempt or visit.face.flaw):
                shares[visit] = self._share(moment)
        return shares

    def see(
        self, analyses: Mapping[Visit, Analysis], captured: float, moment: Moment
    ) -> Iterator[Ruling]:
        for visit, tries in self._tries.items():
            in_view = visit.seen == captured and not visit.ended
            if in_view and (verdict := self._see(visit, tries, analyses.get(visit))):
                yield self._rule(visit, verdict, moment)

    def tick(self, moment: Moment) -> Iterator[Ruling]:
        """End the attempts that are interrupted, or that have run as long as a claim may."""
        for visit, tries in list(self._tries.items()):
            late = moment.monotonic - tries.since > self._options.claim_timeout_s
            if tries.attempt and (visit.ended or moment.fault or late):
                gone = Reason.NO_FACE if visit.ended else Reason.TIMEOUT
                if tries.attempt.looks:
                    verdict = tries.attempt.cut_short(moment.fault or tries.flaw or gone)
                    yield self._rule(visit, verdict, moment)
                tries.attempt = None
            if visit.ended:
                lingered = tries.flaw is not Reason.TOO_SMALL and tries.poor_s >= PASSING_S
                if tries.flaw and lingered and not tries.told:
                    yield self._rule(visit, Verdict(tries.flaw), moment)
                del self._tries[visit]

    def enrolled(self, person_ids: Collection[str]) -> None:
        """Someone rejected and still in view may be one of these. Each is tried once a visit."""
        for tries in self._tries.values():
            if not tries.accepted and (tries.left == 0 or (tries.left == 1 and tries.attempt)):
                tries.to_screen |= set(person_ids) - tries.screened

    def _share(self, moment: Moment) -> float:
        under_way = sum(bool(tries.attempt) for tries in self._tries.values())
        return self._failures.watching_share(moment.monotonic, under_way)

    def _may_begin(self, visit: Visit, tries: _Tries) -> bool:
        # The last attempt is kept for when the sunglasses come off, or the head turns back.
        is_last = tries.left == 1 < self._options.attempts_per_visit
        if tries.attempt or visit.face.flaw or (is_last and visit.face.handicap and tries.told):
            return False
        return tries.left > 0 and visit.seen >= tries.next_at

    def _see(self, visit: Visit, tries: _Tries, analysis: Analysis | None) -> Verdict | None:
        if visit.face.flaw:
            return _see_flaw(tries, visit.face.flaw, visit.seen)
        if tries.attempt:
            tries.flaw = None
            return tries.attempt.see(visit, analysis)
        if analysis and analysis.evidence and analysis.request.identify_share:
            verdict = judge("identify", [analysis.evidence])
            if verdict.match and verdict.matched and verdict.match.person_id in tries.to_screen:
                tries.left = 1
            tries.screened |= tries.to_screen
            tries.to_screen = set()
        return None

    def _rule(self, visit: Visit, verdict: Verdict, moment: Moment) -> Ruling:
        tries = self._tries[visit]
        verdict = admit(verdict, moment.members, moment.wall, moment.clock_set, moment.door)
        about = verdict.match.person_id if verdict.match and verdict.matched else None
        if tries.attempt:
            tries.attempt, tries.told, tries.accepted = None, True, bool(verdict.person)
            tries.left = 0 if tries.accepted else tries.left - 1
            tries.next_at = moment.monotonic + self._options.retry_after_s
            not_now = verdict.reason in (Reason.NOT_ALLOWED, Reason.CLOCK_UNSET)
            tries.refused = about if not_now else None
            if tries.accepted:
                tries.to_screen = set()
            if verdict.reason not in _NO_CHANCE_LOST:
                self._failures.count(WATCHING, moment.monotonic)
        visit.note(verdict)
        visit.spent = not tries.left
        decision = self._issuer.decision(
            "identify",
            verdict,
            moment.wall,
            visit=visit.id,
            faces=self._in_view,
            latency_s=moment.monotonic - tries.since,
        )
        return Ruling(decision, about)


def _rest_s(visit: Visit, tries: _Tries) -> float:
    if tries.attempt or (tries.left and visit.seen - visit.arrived < ARRIVING_S):
        return 0
    return WAITING_REST_S if tries.left else SETTLED_REST_S


def _see_flaw(tries: _Tries, flaw: Reason, captured: float) -> Verdict | None:
    walking_up = Reason.TOO_SMALL in (flaw, tries.flaw) and flaw is not tries.flaw
    tries.flaw = flaw
    if tries.attempt or tries.told:
        return None
    if walking_up:
        tries.since = captured
    tries.poor_s = captured - tries.since
    tries.told = tries.poor_s >= (SMALL_FOR_S if flaw is Reason.TOO_SMALL else POOR_FOR_S)
    return Verdict(flaw) if tries.told else None
