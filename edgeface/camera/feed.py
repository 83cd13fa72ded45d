"""From the `source` setting to a camera."""

import os
import re
from functools import partial
from pathlib import Path

import cv2

from edgeface.camera.address import require_valid
from edgeface.camera.camera import Camera
from edgeface.camera.live import LiveCamera
from edgeface.camera.options import CameraOptions
from edgeface.camera.picamera import PiSource
from edgeface.camera.usb import usb_feed
from edgeface.errors import EdgefaceError

__all__ = ["Camera", "open_camera", "silence_opencv"]

_CHOICES = (
    "A source is picamera, a device such as /dev/video0, an rtsp:// or http:// URL, "
    "a video, or a folder of images."
)


def open_camera(options: CameraOptions) -> Camera:
    """Not yet started. A replay must be readable now, while a live source may come later."""
    silence_opencv()
    source = options.source
    if re.fullmatch(r"picamera(:\d)?", source):
        return LiveCamera(PiSource(options), options)
    # Each of these libraries takes 5 to 20 MB, so only the one that is needed is loaded.
    if re.match(r"rtsps?://", source, re.IGNORECASE):
        from edgeface.camera.rtsp import rtsp_feed

        require_valid(source)
        return LiveCamera(partial(rtsp_feed, options), options)
    if re.match(r"https?://", source, re.IGNORECASE):
        from edgeface.camera.web import HttpSource

        require_valid(source)
        return LiveCamera(HttpSource(options), options)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises on an unknown user)
    if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113 (as above, on denial)
        from edgeface.camera.replay import Replay

        return Replay(path, options)
    if source.startswith("/dev/") and not source.startswith("/dev/shm/"):
        return LiveCamera(partial(usb_feed, source, options), options)
    if re.search(r":/|@|\?", source):  # a mistyped URL, which may hold a password
        raise EdgefaceError(f"The source is neither a file nor a known kind of URL. {_CHOICES}")
    raise EdgefaceError(f"Cannot find the source {source}. {_CHOICES}")


def silence_opencv() -> None:
    """OpenCV prints its own complaint at every retry."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # its home differs by version
