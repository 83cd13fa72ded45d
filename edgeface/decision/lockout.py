"""The limit on guessing with someone else's badge."""

from collections import Counter

from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason


class Lockout:
    def __init__(self, options: DecisionOptions) -> None:
        self._options = options
        self._failures: Counter[str] = Counter()
        self._until: dict[str, float] = {}

    def holds(self, person_id: str, now: float) -> bool:
        return now < self._until.get(person_id, now)

    def record(self, person_id: str, reason: Reason, now: float) -> None:
        """Only a match clears the count, so other rejects cannot be used to break up a run."""
        if reason is Reason.MATCH:
            del self._failures[person_id]
        elif reason in (Reason.NO_MATCH, Reason.NOT_LIVE):
            self._failures[person_id] += 1
            if self._failures[person_id] >= self._options.lockout_failures:
                del self._failures[person_id]
                self._until = {other: end for other, end in self._until.items() if end > now}
                self._until[person_id] = now + self._options.lockout_s
