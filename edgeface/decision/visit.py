"""One face's stay in view."""

import math
import os

from edgeface.decision.records import Analysis, Observation, Reason
from edgeface.decision.verdict import Verdict

STEADY = 0.8  # the correlation of a face that has hardly changed, landmarks jitter and all
DISTURBED = 0.6  # below this it may be someone else's
RECHECK_EVERY_S = 4.0
RECHECK_SOONEST_S = 0.5
STANDING_S = 5.0
STANDING_REJECTED_S = 2.0


class Visit:
    """It ends when its track is lost, or turns out to show another face."""

    def __init__(self, face: Observation, captured: float) -> None:
        self.id = os.urandom(8).hex()
        self.face = face
        self.arrived = self.seen = captured
        self.steady_since: float | None = None  # the scene before, if the face has not changed
        self.ended = False
        self.best: Analysis | None = None
        self.same_face_as: set[str] = set()  # ids of the visits just before it
        self.verdicts: list[Verdict] = []  # the latest of each reason, in order
        self.spent = False  # watching has no attempt left for it
        self._looked = -math.inf
        self._disturbed = False

    def follow(self, face: Observation, captured: float) -> None:
        self.steady_since = self.seen if face.steadiness >= STEADY else None
        self._disturbed |= face.steadiness < DISTURBED
        self.face, self.seen = face, captured

    def look(self, analysis: Analysis, captured: float) -> None:
        self._looked, self._disturbed = captured, False
        if not self.best or analysis.quality > self.best.quality:
            self.best = analysis

    def note(self, verdict: Verdict) -> None:
        self.verdicts = [*(v for v in self.verdicts if v.reason is not verdict.reason), verdict]

    def may_have_changed(self, now: float) -> bool:
        return now - self._looked >= (RECHECK_SOONEST_S if self._disturbed else RECHECK_EVERY_S)

    def stood_by(self, now: float) -> bool:
        """Whether by then it had been there so long that it may be a poster, or a bystander."""
        rejected = any(v.frames and v.reason is not Reason.MATCH for v in self.verdicts)
        return now - self.arrived >= (STANDING_REJECTED_S if rejected else STANDING_S)
