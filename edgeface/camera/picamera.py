"""Raspberry Pi camera modules, through picamera2."""

import logging
import os
import time
from collections.abc import Generator
from typing import Any

import cv2

from edgeface.camera.frame import CameraError, Frame
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import Throttle, dated
from edgeface.errors import EdgefaceError

CAPTURE_TIMEOUT_S = 3.0
REDUCED_SIDE_PX = 320  # the longer side of the region of interest in the second stream
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2

logger = logging.getLogger(__name__)


def load_picamera2() -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # a ValueError is a clash of numpy versions
        raise EdgefaceError(
            f"The source 'picamera' needs picamera2, which cannot be imported ({error}). On a "
            "Raspberry Pi, run 'sudo apt install python3-picamera2' and use a venv made with "
            "--system-site-packages that keeps the system's numpy. Elsewhere, give --source."
        ) from None
    return Picamera2


def picamera_frames(options: CameraOptions) -> Generator[Frame | None, None, None]:
    number = int(options.source.partition(":")[2] or 0)
    try:
        camera = load_picamera2()(number)
    except (RuntimeError, IndexError):
        raise CameraError(
            f"Pi camera {number} is absent, or another program is using it. "
            "Check the ribbon cable, and run: rpicam-hello --list-cameras"
        ) from None
    try:
        _start(camera, options)
        throttle = Throttle(options.fps)
        while True:
            yield _capture(camera, throttle)
    except TimeoutError:
        raise CameraError("The Pi camera stopped sending frames. Check its ribbon cable.") from None
    except RuntimeError as error:
        raise CameraError(f"The Pi camera failed: {error}. Check width_px and height_px.") from None
    finally:
        camera.cancel_all_and_flush()
        camera.close()


def _start(camera: Any, options: CameraOptions) -> None:
    size = (options.width_px // 2 * 2, options.height_px // 2 * 2)
    configuration = camera.create_video_configuration(
        main={"size": size, "format": "RGB888"},  # which is B, G, R in memory
        lores=_second_stream(size, options),
        controls=_controls(camera.camera_controls, options),
        buffer_count=4,
    )
    camera.configure(configuration)
    camera.start()


def _second_stream(size: tuple[int, int], options: CameraOptions) -> dict[str, Any] | None:
    """The camera's hardware scales for free."""
    width, height = size[::-1] if options.rotation_degrees % 180 else size
    _, _, across, down = options.region or (0, 0, 1, 1)
    scale = REDUCED_SIDE_PX / max(width * across, height * down)
    small = (round(size[0] * scale / 2) * 2, round(size[1] * scale / 2) * 2)
    return {"size": small, "format": "YUV420"} if scale <= 0.5 and min(small) >= 64 else None


def _controls(offered: dict[str, Any], options: CameraOptions) -> dict[str, Any]:
    exposure_us = round((options.exposure_ms or 0) * 1000)
    frame_us = max(round(1e6 / options.fps), exposure_us)
    defaults = {"FrameDurationLimits": (frame_us, frame_us), "AfMode": _CONTINUOUS_FOCUS}
    asked: dict[str, Any] = {}
    if exposure_us:
        asked["ExposureTime"] = exposure_us
    if options.exposure_stops:
        asked["ExposureValue"] = options.exposure_stops
    if options.focus_m:
        asked |= {"AfMode": _MANUAL_FOCUS, "LensPosition": 1 / options.focus_m}
    if lacking := sorted(asked.keys() - offered.keys()):
        logger.warning("This camera has no %s, so that setting is ignored.", " or ".join(lacking))
    return {name: value for name, value in (defaults | asked).items() if name in offered}


def _capture(camera: Any, throttle: Throttle) -> Frame | None:
    request = camera.capture_request(wait=CAPTURE_TIMEOUT_S)
    try:
        exposed_ns = request.get_metadata().get("SensorTimestamp", 0)
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - exposed_ns / 1e9
        captured = dated(time.monotonic(), age)
        if not throttle.allows(captured):
            return None
        reduced = None
        if lores := request.config["lores"]:
            padded = cv2.cvtColor(request.make_array("lores"), cv2.COLOR_YUV2BGR_I420)
            reduced = padded[:, : lores["size"][0]]
        return Frame(request.make_array("main"), captured, reduced)
    finally:
        request.release()
