"""Answering claims: one at a time, once each, and in time."""

from collections import OrderedDict
from collections.abc import Iterator

from edgeface.decision.hearing import Hearing
from edgeface.decision.issuer import Issuer
from edgeface.decision.lockout import Lockout
from edgeface.decision.members import Member, Members
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Claim, Reason, Scene
from edgeface.decision.verdict import Verdict, admit

REPEAT_WINDOW_S = 60
MOST_REQUESTS = 65_000  # more than the highest claim rate brings in one window
HEADROOM_S = 0.4  # the answer leaves this early, since the loop may be busy with a frame


class Claims:
    def __init__(self, options: DecisionOptions, issuer: Issuer) -> None:
        self.hearing: Hearing | None = None
        self._options = options
        self._issuer = issuer
        self._lockout = Lockout(options)
        self._requests: OrderedDict[str, float] = OrderedDict()

    def take(self, claim: Claim, moment: Moment) -> Iterator[Ruling]:
        if claim.request and not self._remember(claim.request, claim.received):
            return
        if claim.malformed or not claim.request or (claim.person is None) == (claim.badge is None):
            yield self._ruling(claim, None, Verdict(Reason.BAD_REQUEST), moment)
            return
        person = _resolve(claim, moment.members)
        refusal = Reason.BUSY if self.hearing else self._refusal(person, moment)
        if person and not refusal:
            self.hearing = Hearing(claim, person.id, self._deadline(claim, moment))
        else:
            yield self._ruling(claim, person, Verdict(refusal or Reason.NOT_ENROLLED), moment)

    def see(self, scene: Scene, moment: Moment) -> Iterator[Ruling]:
        if self.hearing and (verdict := self.hearing.see(scene)):
            yield self._answer(self.hearing, verdict, moment)

    def tick(self, moment: Moment) -> Iterator[Ruling]:
        """Answer the pending claim if its time is up, or if it could no longer be accepted."""
        if not (hearing := self.hearing):
            return
        if moment.fault or moment.monotonic >= hearing.deadline:
            yield self._answer(hearing, hearing.cut_short(moment.fault), moment)
        elif refusal := self._refusal(_claimant(hearing, moment.members), moment):
            yield self._answer(hearing, Verdict(refusal), moment)

    def close(self, moment: Moment) -> Iterator[Ruling]:
        if self.hearing:
            yield self._answer(self.hearing, self.hearing.cut_short(moment.fault), moment)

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
        if self._lockout.holds(person.id, moment.monotonic):
            return Reason.LOCKED_OUT
        return person.access.refusal(moment.wall, moment.clock_set) or moment.fault

    def _deadline(self, claim: Claim, moment: Moment) -> float:
        allowed = self._options.claim_timeout_s
        if claim.expires:
            left = (claim.expires - moment.wall).total_seconds()
            allowed = min(allowed, moment.monotonic + left - claim.received)
        return claim.received + allowed - min(HEADROOM_S, allowed / 4)

    def _answer(self, hearing: Hearing, verdict: Verdict, moment: Moment) -> Ruling:
        self.hearing = None
        verdict = admit(verdict, moment.members, moment.wall, moment.clock_set)
        self._lockout.record(hearing.person_id, verdict.reason, moment.monotonic)
        person = moment.members.by_id(hearing.person_id)
        return self._ruling(hearing.claim, person, verdict, moment, hearing)

    def _ruling(
        self,
        claim: Claim,
        person: Member | None,
        verdict: Verdict,
        moment: Moment,
        hearing: Hearing | None = None,
    ) -> Ruling:
        decision = self._issuer.decision(
            "verify",
            verdict,
            moment.wall,
            claimed=person.name if person else None,
            request=claim.request,
            claim_signed=claim.signed,
            visit=hearing.visit if hearing else None,
            faces=hearing.faces if hearing else 0,
            latency_s=moment.monotonic - claim.received,
        )
        return Ruling(decision, person.id if person else None)


def _resolve(claim: Claim, members: Members) -> Member | None:
    if claim.badge is not None:
        return members.by_badge(claim.badge)
    return members.by_name(claim.person or "")


def _claimant(hearing: Hearing, members: Members) -> Member | None:
    """A rename keeps a claim alive. A badge that was taken away does not."""
    if hearing.claim.badge is None:
        return members.by_id(hearing.person_id)
    holder = members.by_badge(hearing.claim.badge)
    return holder if holder and holder.id == hearing.person_id else None
