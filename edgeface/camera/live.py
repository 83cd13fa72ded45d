"""A live source, reopened for as long as it fails."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing

from edgeface.camera.camera import Camera, State
from edgeface.camera.frame import Frame, arranged
from edgeface.camera.options import CameraOptions
from edgeface.camera.picture import PictureWatch
from edgeface.errors import EdgefaceError

SILENT_AFTER_S = 3
STARTING_FOR_S = 4
STUCK_AFTER_S = 60
RETRY_S = 1
REOPEN_FROZEN_EVERY_S = 10

# Opens a source and reads it. None stands for a frame that was dropped unconverted.
Source = Callable[[], Generator[Frame | None, None, None]]

_PROBLEMS = {
    State.DOWN: "The camera sends no frames. Check its cable, power or network.",
    State.FROZEN: "The camera repeats one picture. If this lasts, power it off and on.",
    State.DARK: "The picture is dark or blank. Uncover the lens, or add light.",
}

logger = logging.getLogger(__name__)


class LiveCamera(Camera):
    def __init__(self, source: Source, options: CameraOptions) -> None:
        super().__init__()
        self._source = source
        self._options = options
        self._picture = PictureWatch(options.frozen_after_s)
        self._failure: str | None = None
        self._frame_due = float("inf")
        self._last_return = float("inf")

    def start(self) -> None:
        self._last_return = time.monotonic()
        self._frame_due = self._last_return + STARTING_FOR_S
        super().start()

    @property
    def state(self) -> State:
        # Judged here by the clock, because the reader may be the thing that hangs.
        if self._failure or time.monotonic() > self._frame_due:
            return State.DOWN
        if self._latest is None:
            return State.STARTING
        if self._picture.frozen:
            return State.FROZEN
        return State.DARK if self._picture.dark else State.OK

    @property
    def problem(self) -> str | None:
        return self._failure or _PROBLEMS.get(self.state)

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self._last_return > STUCK_AFTER_S

    def _read(self) -> None:
        while not self._stopping.is_set():
            try:
                self._read_until_trouble()
            except EdgefaceError as error:
                self._fail(str(error))
            except Exception as error:  # drivers raise anything, and may quote a URL's password
                self._fail(f"The camera failed with {type(error).__name__}. Check its cable.")
            self._last_return = time.monotonic()
            self._stopping.wait(RETRY_S)

    def _read_until_trouble(self) -> None:
        opened = time.monotonic()
        with closing(self._source()) as frames:
            for frame in frames:
                self._last_return = now = time.monotonic()
                if frame is not None:
                    self._take(arranged(frame, self._options), now)
                gave_up = self._picture.frozen and now - opened > REOPEN_FROZEN_EVERY_S
                if gave_up or self._stopping.is_set():
                    return

    def _take(self, frame: Frame, now: float) -> None:
        frame.captured = self._picture.see(frame) - self._options.stream_delay_s
        with self._changed:  # so that nobody is handed the old frame as the state turns good
            if not self._picture.frozen:
                self._post(frame)
            self._frame_due = now + SILENT_AFTER_S
            self._failure = None

    def _fail(self, failure: str) -> None:
        if failure != self._failure:
            logger.warning("%s", failure)
        self._failure = failure
        self.wake()
