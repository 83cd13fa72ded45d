"""Frames from a video file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2

from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}
)
USUAL_FPS = 25.0


def is_video(path: Path) -> bool:
    if path.suffix.lower() == ".gif" and path.is_file():
        return len(list(islice(video_frames(path), 2))) > 1
    return path.suffix.lower() in VIDEO_SUFFIXES


def video_frames(path: Path) -> Iterator[tuple[float, Image]]:
    """Each frame, upright, with its time in seconds from the start."""
    # An absolute path cannot be taken for a URL or one of FFmpeg's protocols.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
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
