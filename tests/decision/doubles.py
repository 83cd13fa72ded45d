"""A door with a clock that the test moves, and made-up evidence."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Arrival, Moment, Ruling
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Analysis, Claim, Evidence, Match, Observation, Reason, Scene

NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)
THRESHOLD = 1.0
CLEAR_LEAD = 0.3


@dataclass(frozen=True)
class Permit:
    enabled: bool = True
    has_hours: bool = False

    def refusal(self, now, clock_set, door):
        if not self.enabled:
            return Reason.NOT_ALLOWED
        return Reason.CLOCK_UNSET if self.has_hours and not clock_set else None


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    badge: str
    faces: int = 3
    access: Permit = Permit()


class Members:
    def __init__(self):
        self.people = {"ada": Member("ada", "Ada", "007"), "bob": Member("bob", "Bob", "008")}

    def by_id(self, id):
        return self.people.get(id)

    def by_name(self, name):
        return next((p for p in self.people.values() if p.name == name), None)

    def by_badge(self, badge):
        return next((p for p in self.people.values() if p.badge == badge), None)

    def change(self, id, **changes):
        self.people[id] = replace(self.people[id], **changes)


def look(ada=-1.0, bob=-1.0, live=0.9, claimed="ada", handicap=None):
    matches = {"ada": Match("ada", ada, THRESHOLD), "bob": Match("bob", bob, THRESHOLD)}
    ranked = tuple(sorted(matches.values(), key=lambda match: -match.score))
    return Evidence(ranked, matches.get(claimed), CLEAR_LEAD, live, handicap)


@dataclass(frozen=True)
class Face:
    """A face in a frame, and what analysing it would give."""

    evidence: Evidence | None
    seen: Observation
    who: object  # stands for its vector


def face(evidence=None, track=1, width=100, flaw=None, who=None, steadiness=0.7):
    handicap = evidence.handicap if evidence else None
    seen = Observation(track, (0, 0, width, width), flaw, handicap, steadiness)
    return Face(evidence, seen, who or track)


ADA = look(ada=2)
STRANGER = look()
PHOTO_OF_ADA = look(ada=2, live=0.1)


class Scenario:
    """Plays frames at 10 a second, and analyses only the faces that the door asks for."""

    def __init__(self, **options):
        self.door = Door(DecisionOptions(**options), Issuer("live", "m", "d", 5, True))
        self.members = Members()
        self.now = 1000.0
        self.wall_jump = timedelta()
        self.clock_set = True
        self.fault = None
        self.paused = False
        self.events = []
        self.requests = []
        self._requests = 0

    @property
    def moment(self):
        wall = NOON + timedelta(seconds=self.now) + self.wall_jump
        return Moment(self.now, wall, self.clock_set, self.members, self.fault, "d", self.paused)

    @property
    def rulings(self):
        return [event for event in self.events if isinstance(event, Ruling)]

    @property
    def visits(self):
        reports = [event.report for event in self.events if isinstance(event, Arrival)]
        return [(report.outcome, report.person) for report in reports]

    @property
    def decisions(self):
        return [ruling.decision for ruling in self.rulings]

    @property
    def reasons(self):
        return [decision.reason for decision in self.decisions]

    def claim(self, person="Ada", **fields):
        self._requests += 1
        fields = {"request": f"r{self._requests}", "person": person} | fields
        self.events += self.door.take(Claim(received=self.now, **fields), self.moment)

    def show(self, *faces, frames=1, lost=(), age=0):
        by_track = {each.seen.track: each for each in faces}
        for _ in range(frames):
            self.now += 0.1
            scene = Scene(self.now - age, tuple(each.seen for each in faces), lost)
            requests = self.door.plan(scene, self.moment)
            self.requests += requests
            analyses = [_analysis(request, by_track[request.track]) for request in requests]
            self.events += self.door.see(analyses, self.moment)

    def play(self, *looks, track=1):
        """Hand over each look as soon as the door wants one."""
        for evidence in looks:
            asked = len(self.requests)
            self.show(face(evidence, track))
            if len(self.requests) == asked:
                self.show(face(evidence, track))

    def wait(self, seconds):
        self.now += seconds
        self.events += self.door.tick(self.moment)


def _analysis(request, face):
    compared = request.verify_share or request.identify_share
    same = tuple(each == face.who for each in request.appearances)
    return Analysis(request, face.who, same, face.evidence if compared else None)
