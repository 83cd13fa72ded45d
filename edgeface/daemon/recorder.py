"""Writing the log from a thread of its own, so that the disk never delays a decision."""

import queue
import threading

from edgeface.decision.moment import Ruling
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog

MOST_WAITING = 2000
MOST_WAITING_UNJUDGED = 500  # so that a flood of claims leaves room for real visitors
RETRY_S = 1
REST_S = 0.01  # between writes, or a backlog would shut readers of the log out
FLUSH_S = 10


class Recorder:
    """While the log cannot be written, decisions wait in memory and go in once it can."""

    def __init__(self, log: DecisionLog) -> None:
        self.fault = FaultState("Writing the log")
        self.dropped = 0
        self._log = log
        self._waiting: queue.SimpleQueue[Ruling | None] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write_all, name="log", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._waiting.put(None)
        self._thread.join(FLUSH_S)

    def record(self, ruling: Ruling) -> None:
        room = MOST_WAITING if ruling.decision.frames else MOST_WAITING_UNJUDGED
        if self._waiting.qsize() < room:
            self._waiting.put(ruling)
        else:
            self.dropped += 1

    def _write_all(self) -> None:
        while ruling := self._waiting.get():
            while not self._write(ruling):
                if self._stopping.is_set():
                    return
                self._stopping.wait(RETRY_S)
            self._stopping.wait(REST_S)

    def _write(self, ruling: Ruling) -> bool:
        try:
            self._log.append(ruling.decision, ruling.about)
        except Exception as error:
            self.fault.note(error)
            return False
        self.fault.clear()
        return True
