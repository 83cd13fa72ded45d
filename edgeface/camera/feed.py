"""From the `source` setting to a camera."""

import os
import re
from functools import partial
from pathlib import Path

from edgeface.camera.camera import Camera
from edgeface.camera.live import LiveCamera
from edgeface.camera.options import CameraOptions
from edgeface.camera.picamera import load_picamera2, picamera_frames
from edgeface.camera.stream import silence_opencv, stream_frames
from edgeface.camera.usb import usb_frames
from edgeface.errors import EdgefaceError

__all__ = ["Camera", "open_camera"]

_CHOICES = (
    "A source is picamera, a device such as /dev/video0, an rtsp:// or http:// URL, "
    "a video, or a folder of images."
)


def open_camera(options: CameraOptions) -> Camera:
    """Not yet started. A replay must be readable now, while a live source may come later."""
    silence_opencv()
    source = options.source
    if re.fullmatch(r"picamera(:\d)?", source):
        load_picamera2()
        return LiveCamera(partial(picamera_frames, options), options)
    if re.match(r"(rtsps?|https?)://", source, re.IGNORECASE):
        return LiveCamera(partial(stream_frames, options), options)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises on an unknown user)
    if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113 (as above, on denial)
        from edgeface.camera.replay import Replay

        return Replay(path, options)
    if source.startswith("/dev/") and not source.startswith("/dev/shm/"):
        return LiveCamera(partial(usb_frames, options), options)
    if re.search(r":/|@|\?", source):  # a mistyped URL, which may hold a password
        raise EdgefaceError(f"The source is neither a file nor a known kind of URL. {_CHOICES}")
    raise EdgefaceError(f"Cannot find the source {source}. {_CHOICES}")
