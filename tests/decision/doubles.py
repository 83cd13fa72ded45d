"""A door with a clock that the test moves, and made-up evidence."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Claim, Evidence, Match, Observation, Reason, Scene

NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)
THRESHOLD = 1.0
CLEAR_LEAD = 0.3


@dataclass(frozen=True)
class Permit:
    enabled: bool = True
    has_hours: bool = False

    def refusal(self, now, clock_set):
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


def look(ada=-1.0, bob=-1.0, live=0.9, claimed="ada"):
    matches = {"ada": Match("ada", ada, THRESHOLD), "bob": Match("bob", bob, THRESHOLD)}
    ranked = tuple(sorted(matches.values(), key=lambda match: -match.score))
    return Evidence(ranked, matches.get(claimed), CLEAR_LEAD, live)


def face(evidence=None, visit="v1", width=100, flaw=None):
    return Observation(visit, (0, 0, width, width), flaw, evidence)


ADA = look(ada=2)
STRANGER = look()
PHOTO_OF_ADA = look(ada=2, live=0.1)


class Scenario:
    """Plays frames at 10 a second, and withholds unwanted evidence as the watcher does."""

    def __init__(self, **options):
        self.door = Door(DecisionOptions(**options), Issuer("live", "m", "d", 5, True))
        self.members = Members()
        self.now = 1000.0
        self.wall_jump = timedelta()
        self.clock_set = True
        self.fault = None
        self.rulings = []
        self._requests = 0

    @property
    def moment(self):
        wall = NOON + timedelta(seconds=self.now) + self.wall_jump
        return Moment(self.now, wall, self.clock_set, self.members, self.fault)

    @property
    def decisions(self):
        return [ruling.decision for ruling in self.rulings]

    @property
    def reasons(self):
        return [decision.reason for decision in self.decisions]

    def claim(self, person="Ada", **fields):
        self._requests += 1
        fields = {"request": f"r{self._requests}", "person": person} | fields
        self.rulings += self.door.take(Claim(received=self.now, **fields), self.moment)

    def show(self, *faces, frames=1, ended=(), age=0):
        for _ in range(frames):
            self.now += 0.1
            seen = tuple(
                f if self.door.wants(f.visit, self.now) else replace(f, evidence=None)
                for f in faces
            )
            self.rulings += self.door.see(Scene(self.now - age, seen, ended), self.moment)

    def play(self, *looks, visit="v1"):
        """Hand over each look as soon as the door wants one."""
        for evidence in looks:
            if not self.door.wants(visit, self.now + 0.1):
                self.show(face(visit=visit))
            self.show(face(evidence, visit))

    def wait(self, seconds):
        self.now += seconds
        self.rulings += self.door.tick(self.moment)
