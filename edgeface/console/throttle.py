"""The limit on guesses at the password."""

import time
from collections.abc import Callable
from threading import Lock

WINDOW_S = 60
PER_ADDRESS = 5
IN_ALL = 20


class Throttle:
    """An attempt counts before it is checked, so that guessing in parallel gains nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._attempts: list[tuple[float, str]] = []
        self._lock = Lock()

    def admit(self, address: str) -> bool:
        with self._lock:
            now = self._clock()
            self._attempts = [each for each in self._attempts if now - each[0] < WINDOW_S]
            theirs = sum(source == address for _, source in self._attempts)
            if theirs >= PER_ADDRESS or len(self._attempts) >= IN_ALL:
                return False
            self._attempts.append((now, address))
            return True

    def forgive(self, address: str) -> None:
        """Take back the newest attempt, which was right. Another's may share the address."""
        with self._lock:
            for attempt in [each for each in self._attempts if each[1] == address][-1:]:
                self._attempts.remove(attempt)
