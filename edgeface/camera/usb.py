"""USB cameras, through Video4Linux."""

import errno
import logging
import os
import time
from pathlib import Path

import cv2

from edgeface.camera.frame import CameraError, Dropped, Feed, NeedsRestartError
from edgeface.camera.jpeg import jpeg_shot
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import dated

BY_ID = Path("/dev/v4l/by-id")
_MANUAL_EXPOSURE, _AUTO_EXPOSURE = 1, 3
_JPEG = ("MJPG", "JPEG")
_UNCOMPRESSED = {  # FFmpeg's names for them
    "YUYV": "yuyv422",
    "UYVY": "uyvy422",
    "NV12": "nv12",
    "YU12": "yuv420p",
    "YV12": "yuv420p",
    "GREY": "gray",
    "RGB3": "rgb24",
    "BGR3": "bgr24",
}

logger = logging.getLogger(__name__)


def webcams() -> list[str]:
    return sorted(map(str, BY_ID.glob("usb-*-video-index0")))


def usb_feed(device: str, options: CameraOptions) -> Feed:
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise _why_not(device)
        _configure(capture, options)
        fourcc = int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32
        layout = fourcc.to_bytes(4, "little").decode("latin-1")
        width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if layout in _JPEG:
            yield from _jpegs(capture, options)
        elif layout in _UNCOMPRESSED:  # OpenCV never says that such a frame was short
            from edgeface.camera.video import uncompressed_feed

            capture.release()
            yield from uncompressed_feed(device, _UNCOMPRESSED[layout], (int(width), int(height)))
        else:
            raise CameraError(
                f"{device} sends {layout!r}, which edgeface lacks. It needs MJPG or YUYV."
            )
        raise CameraError(f"{device} sends no frames. Check its cable and power.")
    finally:
        capture.release()


def _jpegs(capture: cv2.VideoCapture, options: CameraOptions) -> Feed:
    capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # as they came, to be decoded only if need be
    while capture.grab():
        now = time.monotonic()
        captured = dated(now, now - capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        found, data = capture.retrieve()
        yield (
            jpeg_shot(data.tobytes(), captured, options)
            if found and data is not None
            else Dropped.DAMAGED
        )


def _why_not(device: str) -> CameraError:
    try:
        os.close(os.open(device, os.O_RDWR | os.O_NONBLOCK))
    except OSError as error:
        if error.errno == errno.EPERM:  # systemd lists the allowed drivers only as a unit starts
            return NeedsRestartError(
                f"Cannot open {device}: the service's sandbox blocks it, as when its driver loads "
                "late. If a restart does not help, check DeviceAllow in: systemctl cat edgeface"
            )
        if error.errno == errno.EACCES:
            why = "permission denied. " + _permission_advice(Path(device))
        elif error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            why = f"there is no such device. Plug the camera in, or look in {BY_ID}."
        else:
            why = f"{error.strerror}."
    else:
        why = f"another program is using it, or it is not a camera. Cameras are listed in {BY_ID}."
    return CameraError(f"Cannot open {device}: {why}")


def _permission_advice(device: Path) -> str:
    group = device.stat().st_gid
    if group and group not in (os.getegid(), *os.getgroups()):
        return f"Add this user to the group '{device.group()}', and start edgeface again."
    return f"Check its owner and mode with: ls -lL {device}"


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
