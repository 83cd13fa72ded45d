"""What the daemon keeps on disk, written from other threads so that it never delays a decision."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgeface.daemon.worker import Worker
from edgeface.decision.failures import Failures
from edgeface.decision.moment import Moment
from edgeface.files import replacing

MOST_WAITING = 2000
MOST_WAITING_UNJUDGED = 500  # so that a flood of claims leaves room for real visitors
RETRY_S = 1
REST_S = 0.01  # between writes, or a backlog would shut readers of the log out
FLUSH_S = 10

logger = logging.getLogger(__name__)


class Recorder:
    """While the log cannot be written, entries wait in memory and go in once it can."""

    def __init__(self) -> None:
        self.dropped = 0
        self._waiting: deque[Callable[[], object]] = deque()
        self._worker = Worker("Writing the log", self._write_all, RETRY_S)
        self.fault = self._worker.fault

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        self._worker.stop(FLUSH_S)

    def record(self, write: Callable[[], object], judged_a_face: bool = True) -> None:
        if len(self._waiting) < (MOST_WAITING if judged_a_face else MOST_WAITING_UNJUDGED):
            self._waiting.append(write)
            self._worker.wake()
        else:
            self.dropped += 1

    def _write_all(self) -> None:
        while self._waiting:
            self._waiting[0]()
            self._waiting.popleft()
            self.fault.clear()
            time.sleep(REST_S)


class FailureFile:
    """Keeps the count of failed tries, so that a restart gives a stranger no new ones."""

    def __init__(self, file: Path | None, failures: Failures) -> None:
        self._file, self._failures = file, failures
        self._changes = failures.changes
        self._unsaved: deque[dict[str, Any]] = deque(maxlen=1)
        self._worker = Worker("Saving the count of failed tries", self._save, RETRY_S)
        self.fault = self._worker.fault
        self.start, self.stop = self._worker.start, self._worker.stop

    def restore(self, moment: Moment) -> None:
        try:
            if self._file and self._file.exists():
                self._failures.restore(json.loads(self._file.read_text()), moment)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            logger.warning("%s is damaged, so failed tries are counted afresh.", self._file)

    def keep(self, moment: Moment) -> None:
        if self._failures.changes != self._changes:
            self._changes = self._failures.changes
            self._unsaved.append(self._failures.saved(moment))
            self._worker.wake()

    def _save(self) -> None:
        if self._file and self._unsaved:  # it stays there, for a retry, until it is replaced
            saved = self._unsaved[0]
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(saved))
