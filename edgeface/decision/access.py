"""When a person may come in."""

from dataclasses import dataclass
from datetime import date, datetime

from edgeface.decision.records import Reason

MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True)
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
    """Both dates are inclusive. Without hours, any time of day will do."""

    enabled: bool = True
    start: date | None = None
    end: date | None = None
    hours: tuple[Window, ...] = ()

    def refusal(self, now: datetime, clock_set: bool) -> Reason | None:
        """Why this person may not come in at `now`, taken in the device's time zone."""
        if not self.enabled:
            return Reason.NOT_ALLOWED
        if not (self.start or self.end or self.hours):
            return None
        if not clock_set:
            return Reason.CLOCK_UNSET
        local = now.astimezone()
        in_dates = (self.start or date.min) <= local.date() <= (self.end or date.max)
        in_hours = not self.hours or any(window.holds(local) for window in self.hours)
        return None if in_dates and in_hours else Reason.NOT_ALLOWED
