"""Which frames to take, and how old they are."""

from edgeface.camera.frame import CameraError

MAX_LAG_S = 1
GIVE_UP_AFTER_S = 5
DRIFT = 0.05  # how much slower than ours a camera's clock may run


class Throttle:
    """Lets through an even `fps` frames a second, and all of a slower source's."""

    def __init__(self, fps: float) -> None:
        self._interval = 1 / fps
        self._due = float("-inf")

    def allows(self, now: float) -> bool:
        if now < self._due - self._interval / 4:
            return False
        self._due = max(self._due, now - self._interval / 2) + self._interval
        return True


class StreamClock:
    """Dates a stream's frames by their stamps, so that a backlog is not mistaken for the present.

    The quickest frame so far is taken to have arrived at once.
    """

    def __init__(self) -> None:
        self._offset = float("inf")
        self._stamp: float | None = None
        self._on_time = 0.0

    def captured(self, stamp: float, now: float) -> float | None:
        """When the frame was captured, or None if it is too old to use."""
        previous, self._stamp = self._stamp, stamp
        offset = now - stamp
        if previous is None or stamp <= previous:
            self._offset, self._on_time = offset, now
            return None if previous is None else now
        racing = offset < self._offset - (stamp - previous) / 2  # through what piled up at opening
        self._offset = min(offset, self._offset + DRIFT * (stamp - previous))
        if not racing and offset - self._offset <= MAX_LAG_S:
            self._on_time = now
            return stamp + self._offset
        if now - self._on_time > GIVE_UP_AFTER_S:
            raise CameraError(
                "The stream runs behind. Check the network, or choose the camera's smaller stream."
            )
        return None


def dated(now: float, age: float) -> float:
    """Believe a driver's stamp only where it is plausibly on our clock."""
    return now - age if 0 <= age < 60 else now
