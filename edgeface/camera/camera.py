"""What every source has in common: a thread that reads, and one slot for the newest frame."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from enum import StrEnum
from typing import Self

from edgeface.camera.frame import CameraError, Frame, Shot
from edgeface.faults import FaultState
from edgeface.vision.face import Image


class State(StrEnum):
    STARTING = "starting"
    OK = "ok"
    DARK = "dark"
    FROZEN = "frozen"
    DOWN = "down"
    ENDED = "ended"


class Camera(ABC):
    is_replay = False

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._developing = threading.Lock()
        self._fault = FaultState("The camera")
        self._shot: Shot | None = None  # newer than `_latest`, and not looked at yet
        self._latest: Frame | None = None
        self._is_new = False
        self._woken = False
        self._arrivals: deque[float] = deque(maxlen=256)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)

    @abstractmethod
    def _read(self) -> None:
        """Post frames until `_stopping` is set."""

    @abstractmethod
    def _take(self, shot: Shot) -> None:
        """Develop a shot, and `_offer` its frame if that is fit to use."""

    @property
    @abstractmethod
    def state(self) -> State: ...

    @property
    def problem(self) -> str | None:
        """What is wrong and what to do, without secrets."""
        return self._fault.problem

    @property
    def stuck(self) -> bool:
        """Only a new process can help: a driver hangs, or trying again cannot succeed."""
        return False

    @property
    def down(self) -> bool:
        return self.state in (State.DOWN, State.FROZEN)

    @property
    def ended(self) -> bool:
        return self.state is State.ENDED

    @property
    def fps(self) -> float:
        """Frames a second over the last two seconds."""
        with self._changed:
            since = time.monotonic() - 2
            recent = [moment for moment in self._arrivals if moment > since]
        span = recent[-1] - recent[0] if recent else 0
        return round((len(recent) - 1) / span, 1) if span else 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(2)  # a driver may never return

    def newest(self, timeout: float) -> Frame | None:
        """A frame not handed out before. None after the timeout, a `wake` or a replay's end."""
        deadline = time.monotonic() + timeout
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._shot or self._is_new or self._woken or self.ended,
                    deadline - time.monotonic(),
                )
            self._develop()
            with self._changed:
                if self._is_new or self._woken or self.ended or time.monotonic() >= deadline:
                    is_new, self._is_new, self._woken = self._is_new, False, False
                    return self._latest if is_new and not self.down else None

    def latest(self) -> Frame | None:
        """The current frame, for onlookers: `newest` still hands it out."""
        self._develop()
        with self._changed:
            return None if self.down else self._latest

    def wake(self) -> None:
        """Make the waiting call of `newest` return, or else the next one."""
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def _post(self, shot: Shot) -> None:
        with self._changed:
            self._shot = shot
            self._arrivals.append(time.monotonic())
            self._changed.notify_all()

    def _develop(self) -> None:
        """On the thread that wants a frame, so that none is decoded and then dropped."""
        with self._developing:
            if (shot := self._shot) is None:
                return
            try:
                self._take(shot)
            except Exception as error:
                self._fault.note(error)
            with self._changed:
                if self._shot is shot:
                    self._shot = None

    def _offer(self, frame: Frame) -> None:
        with self._changed:
            self._latest, self._is_new = frame, True
            self._changed.notify_all()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def frames_for(camera: Camera, seconds: float) -> Iterator[tuple[float, Image]]:
    """Each new picture with its time since the start. A camera that is down is an error."""
    started = time.monotonic()
    while time.monotonic() - started < seconds and not camera.ended:
        if frame := camera.newest(0.5):
            yield time.monotonic() - started, frame.image
        elif camera.down and camera.problem:
            raise CameraError(camera.problem)
