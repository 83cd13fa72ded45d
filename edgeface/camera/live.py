"""A live source, reopened for as long as it fails."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from edgeface.camera.camera import Camera, State
from edgeface.camera.frame import Dropped, Feed, Frame, NeedsRestartError, Shot
from edgeface.camera.options import CameraOptions
from edgeface.camera.picture import PictureWatch
from edgeface.camera.timing import Throttle

SILENT_AFTER_S = 3
STARTING_FOR_S = 4
STUCK_AFTER_S = 60
RESTART_AFTER_S = 10  # long enough for health to say why
RETRY_S = 1
REOPEN_FROZEN_EVERY_S = 10
REOPEN_USELESS_EVERY_S = 30
CHECK_EVERY_S = 0.5  # the picture is checked even while nobody takes frames

_PROBLEMS = {
    State.DOWN: "The camera sends no frames. Check its cable, power or network.",
    State.FROZEN: "The camera repeats one picture. If this lasts, power it off and on.",
}


class LiveCamera(Camera):
    def __init__(self, source: Callable[[], Feed], options: CameraOptions) -> None:
        super().__init__()
        self._source = source
        self._options = options
        self._picture = PictureWatch(options.frozen_after_s)
        self._dropped: Dropped | None = None
        self._checked = -math.inf
        self._frame_due = self._stuck_at = math.inf

    def start(self) -> None:
        self._stuck_at = time.monotonic() + STUCK_AFTER_S
        self._frame_due = time.monotonic() + STARTING_FOR_S
        super().start()

    @property
    def state(self) -> State:
        # Judged here by the clock, because the reader may be the thing that hangs.
        overdue_s = time.monotonic() - self._frame_due
        if self._fault.problem:
            return State.DOWN
        if self._dropped is Dropped.CACHED and time.monotonic() < self._heard + SILENT_AFTER_S:
            if overdue_s > self._options.frozen_after_s - SILENT_AFTER_S:
                return State.FROZEN
        elif overdue_s > 0:
            return State.DOWN
        if self._picture.frozen:
            return State.FROZEN
        if self._latest is None:
            return State.STARTING
        return State.DARK if self._picture.blank else State.OK

    @property
    def problem(self) -> str | None:
        state, dropped, blank = self.state, self._dropped, self._picture.blank
        if state not in _PROBLEMS:
            return blank.value if blank else None
        return self._fault.problem or (dropped.value if dropped else _PROBLEMS[state])

    @property
    def stuck(self) -> bool:
        return time.monotonic() > self._stuck_at

    @property
    def _heard(self) -> float:
        return self._stuck_at - STUCK_AFTER_S

    def _read(self) -> None:
        while not self._stopping.is_set():
            try:
                self._read_until_trouble()
            except Exception as error:
                with self._developing:  # or a frame from before the fault would clear it
                    self._shot = None
                    self._fault.note(error)
                self.wake()
                if isinstance(error, NeedsRestartError):
                    self._stuck_at = time.monotonic() + RESTART_AFTER_S
                    return
            self._stuck_at = time.monotonic() + STUCK_AFTER_S
            self._stopping.wait(RETRY_S)

    def _read_until_trouble(self) -> None:
        opened, throttle = time.monotonic(), Throttle(self._options.fps)
        previous: Shot | None = None
        with closing(self._source()) as feed:
            for item in feed:
                now = time.monotonic()
                self._stuck_at = now + STUCK_AFTER_S
                if isinstance(item, Dropped):
                    self._develop()  # or the last whole frame would hide the loss later
                    self._drop(item)
                elif item:
                    shot = Shot.of(item) if isinstance(item, Frame) else item
                    is_wanted = throttle.allows(shot.captured) or shot.is_key
                    if shot.data and previous and shot.data == previous.data:
                        shot = replace(shot, captured=previous.captured)
                    previous = shot
                    if is_wanted:
                        self._post(shot)
                        if shot.is_key or now - self._checked >= CHECK_EVERY_S:
                            self._develop()
                is_frozen = self._picture.frozen and now - opened > REOPEN_FROZEN_EVERY_S
                is_useless = now - max(opened, self._frame_due) > REOPEN_USELESS_EVERY_S
                if is_frozen or is_useless or self._stopping.is_set():
                    return

    def _take(self, shot: Shot) -> None:
        self._checked = now = time.monotonic()
        frame = shot.frame(self._options)
        if frame is None:
            self._drop(Dropped.DAMAGED)
            return
        frame.captured = self._picture.see(frame, now) - self._options.stream_delay_s
        with self._changed:  # so that nobody is handed the old frame as the state turns good
            if not self._picture.frozen:
                self._offer(frame)
            self._frame_due = self._arrivals[-1] + SILENT_AFTER_S
            self._dropped = None
            self._fault.clear()

    def _drop(self, why: Dropped) -> None:
        with self._changed:
            self._dropped = why
            if self._fault.problem:  # the source answers again, though not yet with a frame
                self._frame_due = -math.inf
                self._fault.clear()
