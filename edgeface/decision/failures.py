"""The limit on trying again and again: each failure leaves less of the rate for the next try.

Within a window, the first `free` tries get the whole rate, and the n-th after them gets
(free / n) ** DECAY of it. These shares add up to less than `TRIES_IN_ALL` x `free`, at any pace.
"""

from collections import Counter
from typing import Any

from edgeface.decision.moment import Moment
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason

DECAY = 1.25
TRIES_IN_ALL = 1 + 1 / (DECAY - 1)
HOUR_S, DAY_S = 3600, 86400
FREE_CLAIMS = {HOUR_S: 5, DAY_S: 20}  # for each person claimed
FREE_VISITS = {HOUR_S: 2, DAY_S: 6}  # for the door
COUNTED_BY_S = 60  # failures this close together expire together, at the later time
WATCHING = ""  # stands for a person's id, while watching


class Failures:
    def __init__(self, options: DecisionOptions) -> None:
        self.changes = 0
        self._options = options
        self._counts: dict[str, list[tuple[float, int]]] = {}  # (counted as of, how many)
        self._in_a_row: Counter[str] = Counter()
        self._locked_until: dict[str, float] = {}

    def claim_share(self, person_id: str, now: float) -> float:
        return self._share(person_id, now, FREE_CLAIMS, 0)

    def watching_share(self, now: float, under_way: int) -> float:
        attempts = self._options.attempts_per_visit
        free = {window: visits * attempts for window, visits in FREE_VISITS.items()}
        return self._share(WATCHING, now, free, under_way)

    def count(self, key: str, now: float) -> None:
        """A face was compared for `key`, and could have been accepted, but was not."""
        self._forget(now)
        counts = self._counts.setdefault(key, [])
        if counts and now <= counts[-1][0]:
            counts[-1] = counts[-1][0], counts[-1][1] + 1
        else:
            counts.append((now + COUNTED_BY_S, 1))
        self.changes += 1

    def locks_out(self, person_id: str, now: float) -> bool:
        return now < self._locked_until.get(person_id, now)

    def follow_run(self, person_id: str, reason: Reason, now: float) -> None:
        """Only a match ends a run of failed claims, so other rejects cannot break one up."""
        if reason is Reason.MATCH:
            self.changes += bool(self._in_a_row.pop(person_id, 0))
        elif reason in (Reason.NO_MATCH, Reason.NOT_LIVE):
            self.changes += 1
            self._in_a_row[person_id] += 1
            if self._in_a_row[person_id] >= self._options.lockout_failures:
                del self._in_a_row[person_id]
                self._locked_until[person_id] = now + self._options.lockout_s

    def saved(self, moment: Moment) -> dict[str, Any]:
        """In JSON's types, with times counted from this moment."""
        now = moment.monotonic
        return {
            "time": moment.wall.timestamp() if moment.clock_set else None,
            "counts": {key: [(at - now, n) for at, n in c] for key, c in self._counts.items()},
            "in_a_row": dict(self._in_a_row),
            "locked_for_s": {key: until - now for key, until in self._locked_until.items()},
        }

    def restore(self, saved: dict[str, Any], moment: Moment) -> None:
        """Time spent switched off counts only if the clock was set both before and after."""
        then = moment.monotonic
        if moment.clock_set and saved["time"] is not None:
            then -= max(moment.wall.timestamp() - saved["time"], 0)
        self._counts = {
            key: [(then + at, int(n)) for at, n in counts]
            for key, counts in saved["counts"].items()
        }
        self._in_a_row = Counter({key: int(n) for key, n in saved["in_a_row"].items()})
        self._locked_until = {key: then + left for key, left in saved["locked_for_s"].items()}

    def _share(self, key: str, now: float, free: dict[int, int], under_way: int) -> float:
        def turn(window_s: int) -> int:
            failed = sum(n for at, n in self._counts.get(key, ()) if now - at < window_s)
            return failed + under_way + 1

        return min(1, *(tries / turn(window_s) for window_s, tries in free.items())) ** DECAY

    def _forget(self, now: float) -> None:
        self._counts = {
            key: recent
            for key, counts in self._counts.items()
            if (recent := [(at, n) for at, n in counts if now - at < DAY_S])
        }
        self._locked_until = {key: end for key, end in self._locked_until.items() if end > now}
