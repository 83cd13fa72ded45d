"""A task that is done again and again on a thread of its own, so that the loop never waits."""

import threading
from collections.abc import Callable

from edgeface.faults import FaultState

RETRY_S = 0.25


class Worker:
    """`step` gives the seconds until it is due again. None waits for a `wake`."""

    def __init__(self, task: str, step: Callable[[], float | None], retry_s: float = RETRY_S):
        self.fault = FaultState(task)
        self._step = step
        self._retry_s = retry_s
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name=task, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, patience_s: float = 2) -> None:
        """The task gets one more turn."""
        self._stopping = True
        self.wake()
        self._thread.join(patience_s)

    def wake(self) -> None:
        self._woken.set()

    def _work(self) -> None:
        is_last = False
        while not is_last:
            self._woken.clear()
            is_last = self._stopping
            try:
                wait_s = self._step()
            except Exception as error:
                self.fault.note(error)
                wait_s = self._retry_s
            else:
                self.fault.clear()
            if not self._stopping:
                self._woken.wait(wait_s)
