"""Whether a live picture is dark, covered or frozen."""

import math
from enum import Enum

import cv2
import numpy as np

from edgeface.camera.frame import Frame
from edgeface.vision.face import Image

SAMPLE_ROWS = 45
BLANK_AFTER_S = 2
JUDGE_EVERY_S = 0.5

# Levels are of 255.
CELLS = (80, 60)  # each is the mean of many pixels, which quiets sensor noise
DARK_LEVEL, DIM_LEVEL = 16, 32  # for the mean plus one standard deviation
FLAT_SPREAD = 2.5
FAINTEST_EDGE, CLEAR_EDGE = 0.5, 3.0  # the filter gives about a seventh of a step's height
EDGE_OVER_NOISE = 3.8
EDGE_CELLS = 12  # fewer are a speck, or the peak of a glow
TINTED = 0.5  # the weakest colour as a share of the strongest, as through a finger


class Blank(Enum):
    DARK = "The picture is too dark to show a face. Add light."
    BLACK = "The picture is dark and blank. Either the lens is covered, or there is no light."
    COVERED = "The lens seems to be covered: the picture shows no detail at all. Uncover it."


class PictureWatch:
    """A sensor always has noise, so an exact repeat is an old picture and not a quiet scene."""

    def __init__(self, frozen_after_s: float) -> None:
        self.frozen = False
        self.blank: Blank | None = None
        self._frozen_after_s = frozen_after_s
        self._sample = b""
        self._first_captured = self._first_seen = 0.0
        self._judged = -math.inf
        self._blank_since = math.inf
        self._follows_predicted = False

    def see(self, frame: Frame, now: float) -> float:
        """Take note of a frame, and return when its picture was really captured."""
        if now - self._judged >= JUDGE_EVERY_S:
            blank, self._judged = blankness(frame.reduced), now
            self._blank_since = min(self._blank_since, now) if blank else math.inf
            self.blank = blank if now - self._blank_since >= BLANK_AFTER_S else None

        follows_predicted, self._follows_predicted = self._follows_predicted, frame.predicted
        if frame.predicted:  # codecs repeat a quiet scene exactly, so only key frames can tell
            return frame.captured
        sample = _sampled(frame.reduced, SAMPLE_ROWS).tobytes()
        if sample != self._sample:
            self._sample, self._first_captured, self._first_seen = sample, frame.captured, now
        elif self._blank_since <= now:  # black has no noise
            self._first_seen = now
        self.frozen = now - self._first_seen >= self._frozen_after_s
        return frame.captured if follows_predicted else self._first_captured


def blankness(image: Image) -> Blank | None:
    """Whatever touches a lens is out of focus, so the faintest edge shows that nothing does."""
    cells = cv2.resize(_sampled(image, 180), CELLS, interpolation=cv2.INTER_AREA)
    means, spreads = cv2.meanStdDev(cells)
    grey = cv2.cvtColor(cells.astype(np.float32), cv2.COLOR_BGR2GRAY)
    level = means.max() + spreads.max()
    if _has_edge(grey):
        return Blank.DARK if level < DARK_LEVEL else None
    if level < DIM_LEVEL:
        return Blank.BLACK
    # Light that falls evenly from one side is a plain wall. A cover glows, or is of one level.
    smooth = cv2.resize(grey, (8, 6), interpolation=cv2.INTER_AREA)
    slope = np.column_stack([np.ones(smooth.size), *np.indices(smooth.shape).reshape(2, -1)])
    glow = smooth.ravel() - slope @ np.linalg.lstsq(slope, smooth.ravel(), rcond=None)[0]
    is_slope = smooth.std() >= FLAT_SPREAD and glow.std() < smooth.std() / 5
    return None if is_slope and means.min() > TINTED * means.max() else Blank.COVERED


def _has_edge(grey: np.ndarray) -> bool:
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8)
    for _ in range(2):  # once takes out a slope of the light, and twice its curve as well
        detail = (detail - cv2.GaussianBlur(detail, (9, 9), 1.8))[4:-4, 4:-4]
    strengths = np.sort(np.abs(detail), axis=None)
    noise = 1.5 * float(strengths[len(strengths) // 2])
    return float(strengths[-EDGE_CELLS]) > min(
        max(EDGE_OVER_NOISE * noise, FAINTEST_EDGE), CLEAR_EDGE
    )


def _sampled(image: Image, rows: int) -> Image:
    step = max(min(image.shape[:2]) // rows, 1)
    return image[::step, ::step]
