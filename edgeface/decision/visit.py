"""One face's stay in view, while watching."""

from edgeface.decision.attempt import Attempt
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Observation, Reason
from edgeface.decision.verdict import Verdict

POOR_FOR_S = 2.0  # a face that stays poor this long is told why
SMALL_FOR_S = 10.0  # longer than it takes to walk up to a door
PASSING_S = 0.75  # a poor face that leaves sooner was only passing


class Visit:
    """Gives at most one accept, a few rejects, and one reject that names a flaw."""

    def __init__(self, options: DecisionOptions, arrived: float) -> None:
        self.since = arrived  # when the wait for the coming verdict began
        self._options = options
        self._attempt: Attempt | None = None
        self._tries = 0
        self._next_try = arrived
        self._accepted = False
        self._told = False
        self._flaw: Reason | None = None
        self._poor_s = 0.0

    def wants(self, now: float) -> bool:
        return self._attempt.wants(now) if self._attempt else self._may_try(now)

    def see(self, face: Observation, captured: float) -> Verdict | None:
        if face.flaw:
            return self._see_flaw(face.flaw, captured)
        if not face.evidence or not (self._attempt or self._may_try(captured)):
            return None
        if not self._attempt:
            self._attempt, self.since = Attempt("identify", captured), captured
        self._flaw = None
        verdict = self._attempt.weigh(face.evidence, captured)
        return self._finish(verdict, captured) if verdict else None

    def tick(self, now: float, fault: Reason | None) -> Verdict | None:
        """End an attempt that a fault interrupts, or that has run as long as a claim may."""
        if self._attempt and (fault or now - self.since > self._options.claim_timeout_s):
            return self._finish(self._attempt.cut_short(fault or self._flaw or Reason.TIMEOUT), now)
        return None

    def leave(self) -> Verdict | None:
        if self._attempt:
            return self._attempt.cut_short(self._flaw or Reason.NO_FACE)
        lingered = self._flaw is not Reason.TOO_SMALL and self._poor_s >= PASSING_S
        return Verdict(self._flaw) if self._flaw and lingered and not self._told else None

    def accept(self) -> None:
        self._accepted = True

    def renew(self) -> None:
        self._tries = 0

    def _may_try(self, now: float) -> bool:
        left = self._tries < self._options.attempts_per_visit
        return left and not self._accepted and now >= self._next_try

    def _see_flaw(self, flaw: Reason, captured: float) -> Verdict | None:
        walking_up = Reason.TOO_SMALL in (flaw, self._flaw) and flaw is not self._flaw
        self._flaw = flaw
        if self._attempt or self._told:
            return None
        if walking_up:
            self.since = captured
        self._poor_s = captured - self.since
        self._told = self._poor_s >= (SMALL_FOR_S if flaw is Reason.TOO_SMALL else POOR_FOR_S)
        return Verdict(flaw) if self._told else None

    def _finish(self, verdict: Verdict, now: float) -> Verdict:
        self._attempt, self._told = None, True
        self._tries += 1
        self._next_try = now + self._options.retry_after_s
        return verdict
