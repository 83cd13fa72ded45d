"""A few looks at one face, weighed until the case is clear."""

from dataclasses import replace

from edgeface.decision.records import Analysis, Evidence, Mode, Reason
from edgeface.decision.verdict import Verdict, is_clear, judge, support
from edgeface.decision.visit import Visit

FEWEST_LOOKS = 2
MOST_LOOKS = 5
PAUSE_S = 0.15  # after a look against, so that one blink or jolt cannot fill the attempt


class Attempt:
    """All of its looks are judged at one `share` of the false-accept rate."""

    def __init__(self, mode: Mode, started: float, share: float = 1.0) -> None:
        self.started = started
        self.share = share
        self.looks: list[Evidence] = []
        self.best: Analysis | None = None  # of the live matches that had no handicap
        self._mode: Mode = mode
        self._resume = started
        self._looked: float | None = None

    def needs_look(self, visit: Visit) -> bool:
        return self._is_due(visit) and not self._is_confirmed(visit)

    def see(self, visit: Visit, analysis: Analysis | None) -> Verdict | None:
        """Take in the visit's newest frame, and its analysis if there is one."""
        if not self._is_due(visit):
            return None
        if self._is_confirmed(visit):
            return self.weigh(self.looks[0], visit.seen)
        if not analysis or not analysis.evidence:
            return None
        better = not self.best or analysis.quality > self.best.quality
        matches = judge(self._mode, [analysis.evidence]).reason is Reason.MATCH
        if better and matches and not analysis.evidence.handicap:
            self.best = analysis
        return self.weigh(analysis.evidence, visit.seen)

    def weigh(self, look: Evidence, captured: float) -> Verdict | None:
        """Add a look. Gives the verdict once it is settled."""
        self.looks.append(look)
        self._looked = captured
        verdict = judge(self._mode, self.looks)
        if verdict.reason in (Reason.ERROR, Reason.NOT_ENROLLED):
            return verdict
        if verdict.reason is Reason.MATCH:
            return verdict if len(self.looks) >= FEWEST_LOOKS else None
        votes = support(self._mode, self.looks)
        if not votes[-1]:
            self._resume = captured + PAUSE_S
        hopeless = 2 * votes.count(False) > MOST_LOOKS
        return verdict if hopeless or len(self.looks) >= MOST_LOOKS else None

    def cut_short(self, reason: Reason) -> Verdict:
        """Always a reject: the one that the looks support, or else `reason`."""
        verdict = judge(self._mode, self.looks)
        if verdict.reason is Reason.MATCH or reason is Reason.ERROR or not self.looks:
            return replace(verdict, reason=reason)
        return verdict

    def _is_due(self, visit: Visit) -> bool:
        return visit.seen >= self._resume and not visit.face.flaw

    def _is_confirmed(self, visit: Visit) -> bool:
        """A clear first look needs no second one, if the very next frame shows the same."""
        unchanged = len(self.looks) == 1 and self._looked == visit.steady_since
        return unchanged and is_clear(self._mode, self.looks[0])
