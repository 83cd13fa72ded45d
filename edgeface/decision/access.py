"""When and where a person may come in."""

import time
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from edgeface.decision.records import Reason

MINUTES_A_DAY = 24 * 60

Obstacle = Literal["disabled", "door", "clock", "start", "end", "hours"]


@dataclass(frozen=True, slots=True)
class Window:
    """Weekly hours. One that closes before it opens runs on into the next day."""

    days: frozenset[int]  # on which it opens; Monday is 0
    opens: int  # minutes after local midnight, inclusive
    closes: int  # exclusive

    def holds(self, local: datetime) -> bool:
        day, minute = local.weekday(), local.hour * 60 + local.minute
        if self.opens < self.closes:
            return day in self.days and self.opens <= minute < self.closes
        if minute >= self.opens:
            return day in self.days
        return (day - 1) % 7 in self.days and minute < self.closes


@dataclass(frozen=True)
class Access:
    """A date counts whole. A time, which is local and has no zone, is the first moment in or out.

    Without hours any time of day will do, and without doors any door.
    """

    enabled: bool = True
    start: date | None = None
    end: date | None = None
    hours: tuple[Window, ...] = ()
    doors: tuple[str, ...] = ()

    @property
    def first_moment(self) -> datetime:
        if isinstance(self.start, datetime):
            return self.start
        return datetime.combine(self.start or date.min, datetime.min.time())

    @property
    def expiry(self) -> datetime:
        if isinstance(self.end, datetime):
            return self.end
        return datetime.combine(self.end or date.max, datetime.max.time())

    def refusal(self, now: datetime, clock_set: bool, door: str | None = None) -> Reason | None:
        """Why this person may not come in at that door, at `now` in the device's time zone."""
        if obstacle := self.obstacle(now, clock_set, door):
            return Reason.CLOCK_UNSET if obstacle == "clock" else Reason.NOT_ALLOWED
        return None

    def obstacle(self, now: datetime, clock_set: bool, door: str | None) -> Obstacle | None:
        if not self.enabled:
            return "disabled"
        if self.doors and door not in self.doors:
            return "door"
        if not (self.start or self.end or self.hours):
            return None
        return self._obstacle_at(now) if clock_set else "clock"

    def _obstacle_at(self, now: datetime) -> Obstacle | None:
        local, expiry = local_time(now).replace(tzinfo=None), self.expiry
        if local < self.first_moment:
            return "start"
        # When the clocks go back, an hour comes twice. Access that has ended does not return.
        if local >= expiry or (local.date() == expiry.date() and now >= expiry.astimezone()):
            return "end"
        if self.hours and not any(window.holds(local) for window in self.hours):
            return "hours"
        return None


def local_time(moment: datetime) -> datetime:
    """In the zone that the device has now, which need not be the one that it started in."""
    time.tzset()
    return moment.astimezone()
