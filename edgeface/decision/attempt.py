"""A few looks at one face, weighed until the case is clear."""

from dataclasses import replace

from edgeface.decision.records import Evidence, Mode, Reason
from edgeface.decision.verdict import Verdict, judge, support

FEWEST_LOOKS = 2
MOST_LOOKS = 5
PAUSE_S = 0.15  # after a look against, so that one blink or jolt cannot fill the attempt


class Attempt:
    def __init__(self, mode: Mode, started: float) -> None:
        self.started = started
        self._mode: Mode = mode
        self._looks: list[Evidence] = []
        self._resume = started

    def wants(self, now: float) -> bool:
        return now >= self._resume

    def weigh(self, look: Evidence, captured: float) -> Verdict | None:
        """Add a look. Gives the verdict once it is settled."""
        self._looks.append(look)
        verdict = judge(self._mode, self._looks)
        if verdict.reason in (Reason.ERROR, Reason.NOT_ENROLLED):
            return verdict
        if verdict.reason is Reason.MATCH:
            return verdict if len(self._looks) >= FEWEST_LOOKS else None
        votes = support(self._mode, self._looks)
        if not votes[-1]:
            self._resume = captured + PAUSE_S
        hopeless = 2 * votes.count(False) > MOST_LOOKS
        return verdict if hopeless or len(self._looks) >= MOST_LOOKS else None

    def cut_short(self, reason: Reason) -> Verdict:
        """Always a reject: the one that the looks support, or else `reason`."""
        verdict = judge(self._mode, self._looks)
        if verdict.reason is Reason.MATCH or reason is Reason.ERROR:
            return replace(verdict, reason=reason)
        return verdict
