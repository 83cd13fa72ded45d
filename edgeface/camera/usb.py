"""USB cameras, through Video4Linux."""

import logging
import os
import time
from collections.abc import Generator
from pathlib import Path

import cv2

from edgeface.camera.frame import CameraError, Frame
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import Throttle, dated

_MANUAL_EXPOSURE, _AUTO_EXPOSURE = 1, 3

logger = logging.getLogger(__name__)


def usb_frames(options: CameraOptions) -> Generator[Frame | None, None, None]:
    capture = cv2.VideoCapture(options.source, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise CameraError(f"Cannot open {options.source}: {_why_not(Path(options.source))}")
        _configure(capture, options)
        throttle = Throttle(options.fps)
        while capture.grab():
            now = time.monotonic()
            captured = dated(now, now - capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            found, image = capture.retrieve() if throttle.allows(captured) else (False, None)
            yield Frame(image, captured) if found and image is not None else None
        raise CameraError(f"{options.source} sends no frames. Check its cable and power.")
    finally:
        capture.release()


def _why_not(device: Path) -> str:
    if not device.exists():
        return "there is no such device. Plug the camera in, or look in /dev/v4l/by-id."
    if not os.access(device, os.R_OK | os.W_OK):
        return "permission denied. Add this user to the group 'video'."
    return "another program is using it, or it is not a camera."


def _configure(capture: cv2.VideoCapture, options: CameraOptions) -> None:
    # Uncompressed 720p does not fit through USB 2 at a useful rate.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, options.width_px)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, options.height_px)
    capture.set(cv2.CAP_PROP_FPS, options.fps)
    # A camera remembers manual settings, so automatic ones are asked for too.
    exposure, focus = options.exposure_ms, options.usb_focus
    capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE if exposure else _AUTO_EXPOSURE)
    if exposure and not capture.set(cv2.CAP_PROP_EXPOSURE, exposure * 10):
        logger.warning("This camera does not take exposure_ms, so it is ignored.")
    capture.set(cv2.CAP_PROP_AUTOFOCUS, int(focus is None))
    if focus is not None and not capture.set(cv2.CAP_PROP_FOCUS, focus):
        logger.warning("This camera does not take usb_focus, so it is ignored.")
