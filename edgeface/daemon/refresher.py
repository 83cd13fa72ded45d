"""Picking up gallery changes from a thread of its own, so that the loop never waits for a disk."""

import threading
from collections.abc import Callable

from edgeface.faults import FaultState
from edgeface.gallery.database import BusyError

EVERY_S = 0.25


class Refresher:
    def __init__(self, refresh: Callable[[], object]) -> None:
        self.fault = FaultState("Reading the gallery")
        self._refresh = refresh
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_fresh, name="gallery", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(2)

    def _keep_fresh(self) -> None:
        while not self._stopping.wait(EVERY_S):
            try:
                self._refresh()
            except BusyError:
                continue  # a writer has not committed yet, so what was last read still holds
            except Exception as error:
                self.fault.note(error)
            else:
                self.fault.clear()
