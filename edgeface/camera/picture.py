"""Whether a live picture is dark, covered or frozen, judged on a sparse sample."""

import cv2
import numpy as np

from edgeface.camera.frame import Frame

SAMPLE_ROWS = 24
DARK_LEVEL = 16  # of 255, for the mean plus one standard deviation
FLAT_SPREAD = 2.5
DARK_AFTER_S = 2


class PictureWatch:
    """A sensor always has noise, so an exact repeat is an old picture and not a quiet scene."""

    def __init__(self, frozen_after_s: float) -> None:
        self.frozen = False
        self.dark = False
        self._frozen_after_s = frozen_after_s
        self._sample = b""
        self._first_seen = 0.0
        self._last_lit: float | None = None
        self._follows_predicted = False

    def see(self, frame: Frame) -> float:
        """Take note of a frame, and return when its picture was really captured."""
        step = max(min(frame.image.shape[:2]) // SAMPLE_ROWS, 1)
        sample = np.ascontiguousarray(frame.image[::step, ::step])
        mean, spread = (float(channels.max()) for channels in cv2.meanStdDev(sample))
        blank = mean + spread < DARK_LEVEL or spread < FLAT_SPREAD
        if not blank or self._last_lit is None:
            self._last_lit = frame.captured
        self.dark = frame.captured - self._last_lit >= DARK_AFTER_S

        follows_predicted, self._follows_predicted = self._follows_predicted, frame.predicted
        if frame.predicted:  # codecs repeat a quiet scene exactly, so only key frames can tell
            return frame.captured
        if blank or sample.tobytes() != self._sample:
            self._sample, self._first_seen = sample.tobytes(), frame.captured
        self.frozen = frame.captured - self._first_seen >= self._frozen_after_s
        return frame.captured if follows_predicted else self._first_seen
