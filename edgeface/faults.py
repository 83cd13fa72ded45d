"""A fault that may come and go, as health and the journal tell it."""

import logging
import time
import traceback
from pathlib import Path

from edgeface.errors import EdgefaceError

REPEAT_AFTER_S = 60
MOST_BUGS_TRACED = 50

logger = logging.getLogger(__name__)


class FaultState:
    """Holds a task's current problem for health, and tells the journal without flooding it.

    An `EdgefaceError` or an `OSError` is the user's to fix. Anything else is our bug.
    """

    def __init__(self, task: str) -> None:
        self.problem: str | None = None
        self._task = task
        self._quiet_until = 0.0
        self._traced: set[str] = set()

    def note(self, error: BaseException) -> None:
        if isinstance(error, EdgefaceError):
            self.problem = str(error)
        elif isinstance(error, OSError) and error.strerror:
            self.problem = f"{self._task} failed: {error.strerror}."
        else:
            self._note_bug(error)
            return
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + REPEAT_AFTER_S
            logger.error("%s", self.problem)

    def clear(self) -> None:
        self.problem = None

    def _note_bug(self, error: BaseException) -> None:
        # An arbitrary error's text could quote a name, a badge or a password, so it is left out.
        calls = traceback.extract_tb(error.__traceback__)
        place = f" at {Path(calls[-1].filename).name}:{calls[-1].lineno}" if calls else ""
        self.problem = (
            f"{self._task} failed with {type(error).__name__}{place}. This is a bug in edgeface: "
            "please report it, with the traceback from the journal."
        )
        if self.problem not in self._traced and len(self._traced) < MOST_BUGS_TRACED:
            self._traced.add(self.problem)
            trace = "".join(calls.format()).rstrip()
            logger.error("%s\nTraceback (most recent call last):\n%s", self.problem, trace)
