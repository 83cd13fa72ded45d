"""The outside world as the rules see it, and what they hand back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from edgeface.decision.records import Analysis, Decision, Reason, VisitReport


class Permit(Protocol):
    def refusal(self, now: datetime, clock_set: bool, door: str | None, /) -> Reason | None: ...


class Member(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def faces(self) -> int: ...
    @property
    def access(self) -> Permit: ...


class Members(Protocol):
    """What deciding needs to know about enrolled people. The gallery's roster fits."""

    def by_id(self, id: str, /) -> Member | None: ...
    def by_name(self, name: str, /) -> Member | None: ...
    def by_badge(self, badge: str, /) -> Member | None: ...


@dataclass(frozen=True)
class Moment:
    monotonic: float  # seconds; every window and lockout runs on this clock
    wall: datetime  # with a time zone; for stamps, dates and hours alone
    clock_set: bool
    members: Members
    fault: Reason | None = None  # why nobody can be judged right now
    door: str | None = None  # this door's id
    paused: bool = False  # the gallery is catching up: a claim waits, and nobody is accepted

    def refusal(self, person: Member) -> Reason | None:
        return person.access.refusal(self.wall, self.clock_set, self.door)


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    about: str | None  # the id of the person it concerns, for the log
    matched: str | None = None  # the member whose face it was, if not the one claimed
    lesson: Analysis | None = None  # a look at that person which is worth learning
    unknown_badge: str | None = None


@dataclass(frozen=True)
class Arrival:
    report: VisitReport
    best: Analysis | None  # the visit's best look


Event = Ruling | Arrival
