"""Frames from a video file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2

from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image
from edgeface.vision.images import VIDEO_SUFFIXES as VIDEO_SUFFIXES

USUAL_FPS = 25.0
MAX_FRAME_PIXELS = 4096 * 2304  # a decoder holds many frames at once


def is_video(path: Path) -> bool:
    if path.suffix.lower() == ".gif" and path.is_file():
        return len(list(islice(video_frames(path), 2))) > 1
    return path.suffix.lower() in VIDEO_SUFFIXES


def video_frames(path: Path) -> Iterator[tuple[float, Image]]:
    """Each frame, upright, with its time in seconds from the start."""
    capture = _open(path)
    try:
        width, height = (
            int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        if width * height > MAX_FRAME_PIXELS:
            raise EdgefaceError(f"{path} has frames of {width}x{height}. Reduce it to 4K or less.")
        found, image = capture.read()
        if not found:
            raise EdgefaceError(f"{path} cannot be read as a video.")
        fps = capture.get(cv2.CAP_PROP_FPS)
        interval = 1 / (fps if 0 < fps < 1000 else USUAL_FPS)
        seconds = 0.0
        while found:
            yield seconds, image
            found, image = capture.read()
            stamped = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamped if stamped > seconds else seconds + interval
    finally:
        capture.release()


def _open(path: Path) -> cv2.VideoCapture:
    """By descriptor: a name could be taken for a URL, and one that is not UTF-8 crashes OpenCV."""
    try:
        with path.open("rb") as file:
            threads = [cv2.CAP_PROP_N_THREADS, 2]  # each holds frames of its own
            return cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG, threads)
    except OSError as error:
        raise EdgefaceError(f"Cannot read {path}: {error.strerror}.") from None
