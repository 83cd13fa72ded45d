"""Who is signed in. Sessions live in memory alone, so they end with the server."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock

from werkzeug.http import parse_cookie

LIFETIME_S = 12 * 3600
MOST_SESSIONS = 50


@dataclass(frozen=True)
class Session:
    ends: float  # monotonic seconds
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    form_token: str = field(default_factory=secrets.token_urlsafe, repr=False)


class Sessions:
    def __init__(self, port: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.cookie = f"edgeface-{port}"  # browsers share cookies between a host's ports
        self._clock = clock
        self._open: dict[str, Session] = {}
        self._changing = Lock()

    def begin(self) -> Session:
        session = Session(self._clock() + LIFETIME_S)
        with self._changing:
            if len(self._open) >= MOST_SESSIONS:
                del self._open[next(iter(self._open))]
            self._open[session.id] = session
        return session

    def find(self, cookie_header: str) -> Session | None:
        session = self._open.get(parse_cookie(cookie_header).get(self.cookie, ""))
        return session if session and self._clock() < session.ends else None

    def end(self, session: Session) -> None:
        with self._changing:
            self._open.pop(session.id, None)
