"""The outside world as the rules see it, and what they hand back."""

from dataclasses import dataclass
from datetime import datetime

from edgeface.decision.members import Members
from edgeface.decision.records import Decision, Reason


@dataclass(frozen=True)
class Moment:
    monotonic: float  # seconds; every window and lockout runs on this clock
    wall: datetime  # with a time zone; for stamps, dates and hours alone
    clock_set: bool
    members: Members
    fault: Reason | None = None  # why nobody can be judged right now


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    about: str | None  # the id of the person it concerns, for the log
