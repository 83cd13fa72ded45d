"""RTSP and HTTP cameras, through OpenCV's FFmpeg."""

import os
import time
from collections.abc import Generator
from urllib.parse import urlsplit

import cv2

from edgeface.camera.frame import CameraError, Frame
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import StreamClock, Throttle

OPEN_TIMEOUT_MS = 10_000  # opening waits for a key frame
READ_TIMEOUT_MS = 3000


def silence_opencv() -> None:
    """OpenCV and FFmpeg print URLs with their passwords, and do so at every retry."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # its home differs by version


def stream_frames(options: CameraOptions) -> Generator[Frame | None, None, None]:
    scheme, _, rest = options.source.partition("://")
    url = f"{scheme.lower()}://{rest}"
    settings = [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_TIMEOUT_MS),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, READ_TIMEOUT_MS),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread holds one more frame back
    ]
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, settings)
    try:
        if not capture.isOpened():
            raise CameraError(
                f"Cannot open the stream at {safe_address(url)}. "
                "Check that the camera is on, and the URL's path, user name and password."
            )
        # MJPEG over HTTP has no stamps, and FFmpeg makes some up.
        clock = StreamClock() if url.startswith("rtsp") else None
        yield from _frames(capture, clock, Throttle(options.fps))
        raise CameraError(f"The stream at {safe_address(url)} stopped. Check the camera.")
    finally:
        capture.release()


def safe_address(url: str) -> str:
    """Only the host and port: cameras also take passwords in the path and the query."""
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # in a password makes the user name look like the host.
        if "@" not in parts.path + parts.query + parts.fragment:
            return f"{parts.scheme}://{parts.hostname}" + (f":{parts.port}" if parts.port else "")
    except ValueError:
        pass
    return "the source URL (write / ? # @ in a password as %2F %3F %23 %40)"


def _frames(
    capture: cv2.VideoCapture, clock: StreamClock | None, throttle: Throttle
) -> Generator[Frame | None, None, None]:
    predicted = False
    while capture.grab():
        now = time.monotonic()
        captured = clock.captured(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, now) if clock else now
        was_predicted = predicted
        predicted = capture.get(cv2.CAP_PROP_FRAME_TYPE) in (ord("P"), ord("B"))
        is_key_frame = was_predicted and not predicted  # only these show a frozen sensor
        if captured is not None and (throttle.allows(captured) or is_key_frame):
            found, image = capture.retrieve()
            yield Frame(image, captured, predicted=predicted) if found else None
        else:
            yield None
