"""A camera as a stream of pictures that ends."""

import time
from collections.abc import Iterator

from edgeface.camera.camera import Camera
from edgeface.camera.frame import CameraError
from edgeface.vision.face import Image


def frames_for(camera: Camera, seconds: float) -> Iterator[tuple[float, Image]]:
    """Each new picture with its time since the start. A camera that is down is an error."""
    started = time.monotonic()
    while time.monotonic() - started < seconds and not camera.ended:
        if frame := camera.newest(0.5):
            yield time.monotonic() - started, frame.image
        elif camera.down and camera.problem:
            raise CameraError(camera.problem)
