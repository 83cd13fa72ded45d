"""Answering claims: one at a time, once each, and in time."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping

from edgeface.decision.failures import Failures
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Member, Members, Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Analysis, Claim, Reason
from edgeface.decision.verdict import Verdict, admit
from edgeface.decision.verification import Verification
from edgeface.decision.visit import Visit

REPEAT_WINDOW_S = 60
MOST_REQUESTS = 65_000  # more than the highest claim rate brings in one window
HEADROOM_S = 0.4  # the answer leaves this early, since the loop may be busy with a frame


class Claims:
    def __init__(self, options: DecisionOptions, issuer: Issuer, failures: Failures) -> None:
        self.pending: Verification | None = None
        self._options = options
        self._issuer = issuer
        self._failures = failures
        self._requests: OrderedDict[str, float] = OrderedDict()

    def take(self, claim: Claim, moment: Moment) -> Iterator[Ruling]:
        if claim.request and not self._remember(claim.request, claim.received):
            return
        if claim.malformed or not claim.request or (claim.person is None) == (claim.badge is None):
            yield self._ruling(claim, None, Verdict(Reason.BAD_REQUEST), moment)
            return
        person = _resolve(claim, moment.members)
        refusal = Reason.BUSY if self.pending else self._refusal(person, moment)
        if person and not refusal:
            share = self._failures.claim_share(person.id, moment.monotonic)
            self.pending = Verification(claim, person.id, self._deadline(claim, moment), share)
        else:
            yield self._ruling(claim, person, Verdict(refusal or Reason.NOT_ENROLLED), moment)

    def see(
        self, analyses: Mapping[Visit, Analysis], captured: float, moment: Moment
    ) -> Iterator[Ruling]:
        if self.pending and (verdict := self.pending.see(analyses, captured)):
            yield self._answer(self.pending, verdict, moment)

    def tick(self, moment: Moment) -> Iterator[Ruling]:
        """Answer the pending claim if its time is up, or if it could no longer be accepted."""
        if not (pending := self.pending):
            return
        if moment.fault or moment.monotonic >= pending.deadline:
            yield self._answer(pending, pending.cut_short(moment.fault), moment)
        elif refusal := self._refusal(_claimant(pending, moment.members), moment):
            yield self._answer(pending, Verdict(refusal), moment)

    def close(self, moment: Moment) -> Iterator[Ruling]:
        if self.pending:
            yield self._answer(self.pending, self.pending.cut_short(moment.fault), moment)

    def _remember(self, request: str, now: float) -> bool:
        """False for a repeat. Also when full, since forgetting would let a repeat through."""
        while self._requests and now - next(iter(self._requests.values())) >= REPEAT_WINDOW_S:
            self._requests.popitem(last=False)
        if request in self._requests or len(self._requests) >= MOST_REQUESTS:
            return False
        self._requests[request] = now
        return True

    def _refusal(self, person: Member | None, moment: Moment) -> Reason | None:
        if not person or not person.faces:
            return Reason.NOT_ENROLLED
        if self._failures.locks_out(person.id, moment.monotonic):
            return Reason.LOCKED_OUT
        return moment.refusal(person) or moment.fault

    def _deadline(self, claim: Claim, moment: Moment) -> float:
        allowed = self._options.claim_timeout_s
        if claim.expires:
            left = (claim.expires - moment.wall).total_seconds()
            allowed = min(allowed, moment.monotonic + left - claim.received)
        return claim.received + allowed - min(HEADROOM_S, allowed / 4)

    def _answer(self, pending: Verification, verdict: Verdict, moment: Moment) -> Ruling:
        self.pending = None
        verdict = admit(verdict, moment.members, moment.wall, moment.clock_set, moment.door)
        self._failures.follow_run(pending.person_id, verdict.reason, moment.monotonic)
        if pending.compared and not verdict.person:
            self._failures.count(pending.person_id, moment.monotonic)
        person = moment.members.by_id(pending.person_id)
        return self._ruling(pending.claim, person, verdict, moment, pending)

    def _ruling(
        self,
        claim: Claim,
        person: Member | None,
        verdict: Verdict,
        moment: Moment,
        pending: Verification | None = None,
    ) -> Ruling:
        decision = self._issuer.decision(
            "verify",
            verdict,
            moment.wall,
            claimed=person.name if person else None,
            request=claim.request,
            claim_signed=claim.signed,
            visit=pending.visit.id if pending and pending.visit else None,
            faces=pending.faces if pending else 0,
            latency_s=moment.monotonic - claim.received,
        )
        if not person:
            return Ruling(decision, None, unknown_badge=None if pending else claim.badge)
        teaches = self._options.learn_at_door and decision.accepted and verdict.liveness == "passed"
        lesson = pending.lesson if pending and teaches else None
        return Ruling(decision, person.id, verdict.someone_else, lesson)


def _resolve(claim: Claim, members: Members) -> Member | None:
    if claim.badge is not None:
        return members.by_badge(claim.badge)
    return members.by_name(claim.person or "")


def _claimant(pending: Verification, members: Members) -> Member | None:
    """A rename keeps a claim alive. A badge that was taken away does not."""
    if pending.claim.badge is None:
        return members.by_id(pending.person_id)
    holder = members.by_badge(pending.claim.badge)
    return holder if holder and holder.id == pending.person_id else None
