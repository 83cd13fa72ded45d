"""Who is signed in, and the limit on guesses at the password. All of it ends with the server."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock

LIFETIME_S = 12 * 3600
MOST_SESSIONS = 50
WINDOW_S = 60
PER_ADDRESS = 5
IN_ALL = 20


@dataclass(eq=False)
class BrowserSession:
    ends: float  # monotonic seconds
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    form_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    notices: list[tuple[str, str]] = field(default_factory=list)  # kind and text, each shown once


class Sessions:
    def __init__(self, port: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.cookie = f"edgeface-{port}"  # browsers share cookies between a host's ports
        self._clock = clock
        self._open: dict[str, BrowserSession] = {}
        self._changing = Lock()

    def begin(self) -> BrowserSession:
        session = BrowserSession(self._clock() + LIFETIME_S)
        with self._changing:
            if len(self._open) >= MOST_SESSIONS:
                del self._open[next(iter(self._open))]
            self._open[session.id] = session
        return session

    def find(self, session_id: str) -> BrowserSession | None:
        session = self._open.get(session_id)
        return session if session and self._clock() < session.ends else None

    def end(self, session: BrowserSession) -> None:
        with self._changing:
            self._open.pop(session.id, None)


class GuessLimit:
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
