"""The door: claims and scenes in, rulings and arrivals out.

Each frame takes two calls. `plan` says which faces need a look, and `see` takes what was found.
"""

from collections.abc import Collection, Sequence

from edgeface.decision.arrivals import Arrivals
from edgeface.decision.claims import Claims
from edgeface.decision.failures import Failures
from edgeface.decision.identification import Identification
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Event, Moment
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Analysis, Claim, LookRequest, Scene
from edgeface.decision.visit import Visit

LOOKS_PER_FRAME = 2
MOST_EARLIER_FACES = 4
EMPTY_REST_S = 0.24


class Door:
    def __init__(self, options: DecisionOptions, issuer: Issuer) -> None:
        self.failures = Failures(options)
        self._options = options
        self._claims = Claims(options, issuer, self.failures)
        self._identification = Identification(options, issuer, self.failures)
        self._arrivals = Arrivals()
        self._visits: dict[int, Visit] = {}  # by track
        self._scene = Scene(0)
        self._compared_with: dict[int, list[Visit]] = {}  # for each request of the newest plan

    @property
    def deadline(self) -> float | None:
        """The monotonic time at which the pending claim, if there is one, needs a `tick`."""
        return self._claims.pending.deadline if self._claims.pending else None

    @property
    def rests_until(self) -> float:
        """While nobody is waiting for an answer, a few frames a second are enough."""
        if self._claims.pending:
            return 0
        rest_s = self._identification.rest_s
        return self._scene.captured + (rest_s if self._scene.faces else min(rest_s, EMPTY_REST_S))

    def take(self, claim: Claim, moment: Moment) -> list[Event]:
        return [*self.tick(moment), *self._claims.take(claim, moment)]

    def plan(self, scene: Scene, moment: Moment) -> list[LookRequest]:
        in_view = self._follow(scene)
        if moment.fault or moment.paused:
            return []
        claim = self._claims.pending
        verify = claim.plan(in_view, scene.captured) if claim else {}
        identify = self._identification.plan(in_view, moment) if self._options.watch else {}
        recheck = [
            visit
            for visit in (in_view if self._options.watch else ())
            if not visit.face.flaw and visit.best and visit.may_have_changed(scene.captured)
        ]
        wanted = list(dict.fromkeys([*verify, *identify, *recheck]))[:LOOKS_PER_FRAME]
        self._compared_with = {visit.face.track: self._may_be(visit) for visit in wanted}
        return [
            LookRequest(
                visit.face.track,
                tuple(v.best.vector for v in self._compared_with[visit.face.track] if v.best),
                claim.person_id if claim and visit in verify else None,
                verify.get(visit),
                identify.get(visit),
            )
            for visit in wanted
        ]

    def see(self, analyses: Sequence[Analysis], moment: Moment) -> list[Event]:
        """Decide on the scene that was last planned."""
        # Deadlines, faults and gallery changes come first: a late frame must not beat them.
        events, captured = self.tick(moment), self._scene.captured
        stale = moment.monotonic - captured > self._options.decision_valid_s
        if moment.fault or moment.paused or stale:
            return events
        looks = {visit: each for each in analyses if (visit := self._whose(each, captured))}
        events += self._claims.see(looks, captured, moment)
        events += self._identification.see(looks, captured, moment)
        return events + self.tick(moment)

    def tick(self, moment: Moment) -> list[Event]:
        """Let time pass."""
        rulings = [*self._claims.tick(moment), *self._identification.tick(moment)]
        return [*rulings, *self._arrivals.tick(moment)]

    def enrolled(self, person_ids: Collection[str]) -> None:
        """These people have new faces in the gallery."""
        self._identification.enrolled(person_ids)

    def close(self, moment: Moment) -> list[Event]:
        """No more frames will come. Reject whatever is still open."""
        for visit in self._visits.values():
            visit.ended = True
        rulings = [*self._claims.close(moment), *self._identification.tick(moment)]
        return [*rulings, *self._arrivals.tick(moment, closing=True)]

    def _follow(self, scene: Scene) -> list[Visit]:
        self._scene = scene
        for track in self._visits.keys() & set(scene.lost):
            self._visits.pop(track).ended = True
        for face in scene.faces:
            if face.track in self._visits:
                self._visits[face.track].follow(face, scene.captured)
            else:
                self._begin(Visit(face, scene.captured))
        return [self._visits[face.track] for face in scene.faces]

    def _begin(self, visit: Visit) -> Visit:
        self._visits[visit.face.track] = visit
        if self._options.watch:
            self._arrivals.add(visit)
        return visit

    def _may_be(self, visit: Visit) -> list[Visit]:
        """The visit itself, and those that it may be carrying on from."""
        before = self._arrivals.just_before(visit)[:MOST_EARLIER_FACES]
        return [each for each in (visit, *before) if each.best]

    def _whose(self, analysis: Analysis, captured: float) -> Visit | None:
        """The visit that gets this look. None if its track now shows another face."""
        track = analysis.request.track
        visit = self._visits[track]
        compared = zip(self._compared_with[track], analysis.same_face, strict=True)
        same = [other for other, is_same in compared if is_same]
        changed = visit.best is not None and visit not in same
        if changed:
            visit.ended = True
            visit = self._begin(Visit(visit.face, captured))
        visit.same_face_as |= {other.id for other in same}
        visit.look(analysis, captured)
        return None if changed else visit
