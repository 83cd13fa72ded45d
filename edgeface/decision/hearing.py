"""One claim, from its arrival to its verdict."""

from collections import Counter

from edgeface.decision.attempt import Attempt
from edgeface.decision.records import Claim, Observation, Reason, Scene
from edgeface.decision.verdict import Verdict, prominent

CROWDED_FRAMES = 5


class Hearing:
    """Binds to the first usable face that is clearly nearest, and never to a second one."""

    def __init__(self, claim: Claim, person_id: str, deadline: float) -> None:
        self.claim = claim
        self.person_id = person_id
        self.deadline = deadline
        self.visit: str | None = None
        self.faces = 0
        self._attempt: Attempt | None = None
        self._obstacles: Counter[Reason] = Counter()

    def wants(self, visit: str, captured: float) -> bool:
        if self._attempt:
            return visit == self.visit and self._attempt.wants(captured)
        return captured > self.claim.received

    def see(self, scene: Scene) -> Verdict | None:
        if scene.captured <= self.claim.received:
            return None
        self.faces = len(scene.faces)
        if self._attempt and self.visit in scene.ended:
            return self._attempt.cut_short(Reason.NO_FACE)
        face = self._subject(scene)
        if face and face.flaw:
            self._obstacles[face.flaw] += 1
        elif face and face.evidence:
            if face.evidence.claimed and face.evidence.claimed.person_id != self.person_id:
                return Verdict(Reason.ERROR)
            if not self._attempt:
                self.visit, self._attempt = face.visit, Attempt("verify", scene.captured)
                self._obstacles.clear()
            return self._attempt.weigh(face.evidence, scene.captured)
        crowded = self._obstacles[Reason.MULTIPLE_FACES] >= CROWDED_FRAMES
        return Verdict(Reason.MULTIPLE_FACES) if crowded else None

    def cut_short(self, fault: Reason | None) -> Verdict:
        """A reject for what stood in the way most often. Any face says more than none."""
        commonest = (reason for reason, _ in self._obstacles.most_common())
        reason = fault or min(commonest, key=Reason.NO_FACE.__eq__, default=Reason.TIMEOUT)
        return self._attempt.cut_short(reason) if self._attempt else Verdict(reason)

    def _subject(self, scene: Scene) -> Observation | None:
        if self._attempt:
            return next((face for face in scene.faces if face.visit == self.visit), None)
        nearest = prominent([face.box for face in scene.faces])
        if nearest is not None:
            return scene.faces[nearest]
        if scene.faces and all(face.flaw is Reason.TOO_SMALL for face in scene.faces):
            return scene.faces[0]
        self._obstacles[Reason.MULTIPLE_FACES if scene.faces else Reason.NO_FACE] += 1
        return None
