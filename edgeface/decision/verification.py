"""One claim, from its arrival to its verdict."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from edgeface.decision.attempt import FEWEST_LOOKS, Attempt
from edgeface.decision.records import Analysis, Claim, Reason
from edgeface.decision.verdict import Verdict
from edgeface.decision.visit import Visit

FAR_BEHIND = 1.5  # a face is not at the door if another is this much wider
MOST_FACES = 4
CROWDED_FRAMES = 5
STEP_IN_S = 3.0  # how long a bystander's reject waits for the claimant to come


class _Group:
    """Faces that share one part of a claim's rate equally, with one attempt each."""

    def __init__(self) -> None:
        self.attempts: dict[Visit, Attempt] = {}
        self.verdicts: dict[Visit, Verdict] = {}

    @property
    def open(self) -> dict[Visit, Attempt]:
        return {visit: each for visit, each in self.attempts.items() if visit not in self.verdicts}

    def bind(self, faces: Sequence[Visit], share: float, captured: float) -> None:
        """Begin again with these faces, unless one has had a chance of an accept, or has gone."""
        if any(
            len(attempt.looks) >= FEWEST_LOOKS or (attempt.looks and visit not in faces)
            for visit, attempt in self.attempts.items()
        ):
            return
        if set(faces) != set(self.attempts) and not all(visit.face.flaw for visit in faces):
            each = share / len(faces)
            self.attempts = {visit: Attempt("verify", captured, each) for visit in faces}
            self.verdicts = {}

    def settle(self, visit: Visit, verdict: Verdict) -> None:
        self.verdicts[visit] = verdict
        visit.note(verdict)

    def closest(self) -> tuple[Visit, Verdict] | None:
        """Of the faces that were compared, the one that came nearest to an accept."""
        judged = [item for item in self.verdicts.items() if item[1].frames]
        return max(judged, key=lambda item: _nearness(item[1]), default=None)


class Verification:
    """The faces at the door share the claim's rate, and it never moves on to others.

    A face that stood there long before the claim may be the claimant's, or a poster's. It gets
    half of the rate, and its reject does not end the claim: the rest is for whoever steps in.
    """

    def __init__(self, claim: Claim, person_id: str, deadline: float, share: float) -> None:
        self.claim = claim
        self.person_id = person_id
        self.deadline = deadline
        self.faces = 0
        self.visit: Visit | None = None  # whose verdict was given
        self.lesson: Analysis | None = None
        self._share = share
        self._standing, self._arriving = _Group(), _Group()
        self._stood: dict[Visit, bool] = {}
        self._obstacles: Counter[Reason] = Counter()

    def plan(self, in_view: Sequence[Visit], captured: float) -> dict[Visit, float]:
        """The faces that need a look, each with its share of the rate."""
        if captured <= self.claim.received:
            return {}
        self.faces = len(in_view)
        near = [visit for visit in in_view if not any(_hides(other, visit) for other in in_view)]
        for visit in near:
            self._stood.setdefault(visit, visit.stood_by(self.claim.received))
        standing = [visit for visit in near if self._stood[visit]]
        arriving = [visit for visit in near if not self._stood[visit]]
        if len(standing) <= MOST_FACES and (self._standing.attempts or not self._arriving.attempts):
            self._standing.bind(standing, self._share / 2, captured)
        if len(arriving) <= MOST_FACES:
            left = self._share / 2 if self._standing.attempts else self._share
            self._arriving.bind(arriving, left, captured)
        self._note_obstacle(arriving or standing)
        attempts = self._arriving.open | self._standing.open
        return {
            v: each.share for v, each in attempts.items() if v in in_view and each.needs_look(v)
        }

    def see(self, analyses: Mapping[Visit, Analysis], captured: float) -> Verdict | None:
        if captured <= self.claim.received:
            return None
        for group in (self._arriving, self._standing):
            for visit, attempt in group.open.items():
                if not (verdict := self._weigh(visit, attempt, analyses.get(visit), captured)):
                    continue
                group.settle(visit, verdict)
                if verdict.reason in (Reason.MATCH, Reason.ERROR, Reason.NOT_ENROLLED):
                    self.visit, self.lesson = visit, attempt.best
                    return verdict
        if self._arriving.open or self._standing.open:
            return None
        waited = self._standing.attempts and captured - self.claim.received >= STEP_IN_S
        crowded = self._obstacles[Reason.MULTIPLE_FACES] >= CROWDED_FRAMES
        return self.cut_short(None) if self._arriving.attempts or waited or crowded else None

    def cut_short(self, fault: Reason | None) -> Verdict:
        """A reject for what stood in the way most often. Any face says more than none."""
        commonest = (reason for reason, _ in self._obstacles.most_common())
        reason = fault or min(commonest, key=Reason.NO_FACE.__eq__, default=Reason.TIMEOUT)
        for group in (self._arriving, self._standing):
            for visit, attempt in group.open.items():
                if attempt.looks:
                    group.settle(visit, attempt.cut_short(reason))
        if not (closest := self._arriving.closest() or self._standing.closest()):
            return Verdict(reason)
        self.visit, verdict = closest
        return verdict

    @property
    def compared(self) -> bool:
        """Whether any face has been compared with the person's."""
        attempts = self._arriving.attempts | self._standing.attempts
        return any(attempt.looks for attempt in attempts.values())

    def _weigh(
        self, visit: Visit, attempt: Attempt, analysis: Analysis | None, captured: float
    ) -> Verdict | None:
        if visit.ended:
            return attempt.cut_short(Reason.NO_FACE) if self.compared else None
        match = analysis.evidence.claimed if analysis and analysis.evidence else None
        if match and match.person_id != self.person_id:
            return Verdict(Reason.ERROR)
        return attempt.see(visit, analysis) if visit.seen == captured else None

    def _note_obstacle(self, near: Sequence[Visit]) -> None:
        flaws = [visit.face.flaw for visit in near if visit.face.flaw]
        if len(near) - flaws.count(Reason.TOO_SMALL) > MOST_FACES:
            self._obstacles[Reason.MULTIPLE_FACES] += 1
        elif flaws or not near:
            self._obstacles[flaws[0] if flaws else Reason.NO_FACE] += 1
        elif not self.compared:
            self._obstacles.clear()


def _hides(front: Visit, back: Visit) -> bool:
    """Whether `back` is only in the background. What stood there before it came hides nobody."""
    front_area, back_area = (math.prod(visit.face.box[2:]) for visit in (front, back))
    return front_area >= FAR_BEHIND**2 * back_area and not front.stood_by(back.arrived)


def _nearness(verdict: Verdict) -> float:
    return verdict.match.margin if verdict.match else math.inf
