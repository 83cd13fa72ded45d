"""A fault that may come and go."""

import logging
import time
import traceback
from pathlib import Path

from edgeface.gallery.database import StorageError

REPEAT_AFTER_S = 60

logger = logging.getLogger(__name__)


class Trouble:
    """Holds the current problem for health, and tells the journal without flooding it."""

    def __init__(self, task: str) -> None:
        self.problem: str | None = None
        self._task = task
        self._quiet_until = 0.0

    def note(self, error: Exception) -> None:
        self.problem = str(error) if isinstance(error, StorageError) else self._describe(error)
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + REPEAT_AFTER_S
            logger.error("%s", self.problem)

    def clear(self) -> None:
        self.problem = None

    def _describe(self, error: Exception) -> str:
        # An arbitrary error's text could quote a name or a badge, so only its place is given.
        calls = traceback.extract_tb(error.__traceback__)[-3:]
        place = " > ".join(f"{Path(call.filename).name}:{call.lineno}" for call in calls)
        return f"{self._task} failed with {type(error).__name__} in {place}."
