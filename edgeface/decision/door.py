"""Claims and scenes in, rulings out."""

from edgeface.decision.claims import Claims
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Claim, Scene
from edgeface.decision.watching import Watching


class Door:
    def __init__(self, options: DecisionOptions, issuer: Issuer) -> None:
        self._options = options
        self._claims = Claims(options, issuer)
        self._watching = Watching(options, issuer)

    @property
    def claimed(self) -> str | None:
        """The id of the person whom the pending claim names."""
        return self._claims.hearing.person_id if self._claims.hearing else None

    @property
    def deadline(self) -> float | None:
        """The monotonic time at which the pending claim needs a `tick`."""
        return self._claims.hearing.deadline if self._claims.hearing else None

    def wants(self, visit: str, captured: float) -> bool:
        """Whether evidence from this visit's face in this frame would be used."""
        if self._claims.hearing and self._claims.hearing.wants(visit, captured):
            return True
        return self._options.watch and self._watching.wants(visit, captured)

    def take(self, claim: Claim, moment: Moment) -> list[Ruling]:
        return [*self.tick(moment), *self._claims.take(claim, moment)]

    def see(self, scene: Scene, moment: Moment) -> list[Ruling]:
        # Deadlines, faults and gallery changes come first: a late frame must not beat them.
        rulings = self.tick(moment)
        if moment.fault or moment.monotonic - scene.captured > self._options.decision_valid_s:
            scene = Scene(scene.captured, ended=scene.ended)
        rulings += self._claims.see(scene, moment)
        if self._options.watch:
            rulings += self._watching.see(scene, moment)
        return rulings

    def tick(self, moment: Moment) -> list[Ruling]:
        """Let time pass."""
        return [*self._claims.tick(moment), *self._watching.tick(moment)]

    def gallery_changed(self) -> None:
        """Someone rejected and still in view may just have been enrolled: let them try again."""
        self._watching.renew()

    def close(self, moment: Moment) -> list[Ruling]:
        """No more frames will come. Reject whatever is still open."""
        return [*self._claims.close(moment), *self._watching.close(moment)]
