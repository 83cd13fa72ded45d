"""Raspberry Pi camera modules, through picamera2."""

import logging
import os
import time
from pathlib import Path
from typing import Any

import cv2

from edgeface.camera.frame import CameraError, Feed, Frame, NeedsRestartError, Size, reduction
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import dated
from edgeface.camera.usb import usb_feed, webcams
from edgeface.errors import EdgefaceError

CAPTURE_TIMEOUT_S = 3.0
TUNING_FOLDER = Path("/usr/share/libcamera/ipa/rpi")
DEVICES = Path("/sys/class/video4linux")
WHOLE_VIEW = 0.95  # of the sensor's area, as some modes trim a few rows
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2

logger = logging.getLogger(__name__)


class PiSource:
    """A Pi camera. Where no source was chosen and there is none, a lone USB webcam."""

    def __init__(self, options: CameraOptions) -> None:
        self._options = options
        self._number = int(options.source.partition(":")[2] or 0)
        self._is_default = "source" not in options.model_fields_set
        self._webcam: str | None = None
        self._drivers: set[Path] | None = _built_in_devices()
        try:
            self._picamera2 = _load_picamera2()
        except EdgefaceError as error:
            if not self._adopts_webcam():
                raise EdgefaceError(f"{error}{_webcam_advice()}") from None
        else:
            self._tuning = _tuning_path(options.tuning_file, self._picamera2)

    def __call__(self) -> Feed:
        if self._webcam:
            return usb_feed(self._webcam, self._options)
        # picamera2 tells a Pi 4 from a Pi 5 by the drivers that it finds as it is imported.
        if self._drivers is not None and _built_in_devices() - self._drivers:
            raise NeedsRestartError("A camera's driver loaded late, so edgeface has to restart.")
        if self._tuning:  # libcamera reads it as it lists the cameras, before picamera2 sets it
            os.environ["LIBCAMERA_RPI_TUNING_FILE"] = self._tuning
        modules = [
            each for each in self._picamera2.global_camera_info() if "/usb" not in each["Id"]
        ]
        if self._number < len(modules):
            self._drivers, self._is_default = None, False  # a webcam never stands in for it
            return self._feed(modules[self._number]["Num"])
        if self._adopts_webcam():
            return self()
        raise CameraError(
            f"Pi camera {self._number} is absent. Check the ribbon cable with "
            f"'rpicam-hello --list-cameras'.{_webcam_advice()}"
        )

    def _adopts_webcam(self) -> bool:
        if self._is_default and len(found := webcams()) == 1:
            self._webcam = found[0]
            logger.info("There is no Pi camera, so the USB camera %s is used.", self._webcam)
        return self._webcam is not None

    def _feed(self, libcamera_number: int) -> Feed:
        _check_free(libcamera_number)
        try:
            camera = self._picamera2(self._number, tuning=self._tuning)
        except (RuntimeError, OSError, IndexError) as error:  # each failure leaks, or keeps it busy
            raise NeedsRestartError(
                f"Pi camera {self._number} cannot be opened ({error.__cause__ or error}). "
                "Check it with 'rpicam-hello'."
            ) from None
        try:
            _start(camera, self._options)
            while True:
                yield _capture(camera)
        except TimeoutError:
            raise CameraError("The Pi camera sends no frames. Check its ribbon cable.") from None
        except RuntimeError as error:
            raise CameraError(
                f"The Pi camera failed: {error}. Check width_px and height_px."
            ) from None
        finally:
            camera.cancel_all_and_flush()
            camera.close()


def _load_picamera2() -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    logging.getLogger("picamera2").setLevel(logging.WARNING)
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # a ValueError is a clash of numpy versions
        raise EdgefaceError(
            f"The source 'picamera' needs picamera2, which cannot be imported ({error}). On a "
            "Raspberry Pi, run 'sudo apt install python3-picamera2' and use a venv made with "
            "--system-site-packages that keeps the system's numpy. Elsewhere, give --source."
        ) from None
    if not hasattr(Picamera2, "cancel_all_and_flush"):
        raise EdgefaceError(
            "This picamera2 is older than 0.3.20, and would wait for ever on a loose cable. "
            "Run 'sudo apt update && sudo apt install python3-picamera2'."
        )
    return Picamera2


def _built_in_devices() -> set[Path]:
    return {device for device in DEVICES.glob("*") if "/usb" not in str(device.resolve())}


def _webcam_advice() -> str:
    choices = " or ".join(f"--source {device}" for device in webcams())
    return f" To use a USB camera, give {choices}" if choices else ""


def _tuning_path(name: str | None, picamera2: Any) -> str | None:
    if name is None:
        return None
    folder = TUNING_FOLDER / picamera2.platform.name.lower()
    if not (folder / name).is_file():
        raise EdgefaceError(f"Cannot find the tuning_file {name}. Choose one from {folder}.")
    return str(folder / name)


def _check_free(libcamera_number: int) -> None:
    """picamera2 leaks a file descriptor each time that it finds the camera busy."""
    import libcamera

    camera = libcamera.CameraManager.singleton().cameras[libcamera_number]
    try:
        camera.acquire()
    except RuntimeError:
        raise CameraError("Another program is using the Pi camera. Stop that program.") from None
    camera.release()


def _start(camera: Any, options: CameraOptions) -> None:
    width, height, sensor = options.width_px, options.height_px, {}
    if "ColorFilterArrangement" in camera.camera_properties:  # it has a raw sensor, with modes
        mode = _whole_view_mode(camera.sensor_modes, width)
        sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
        if "height_px" not in options.model_fields_set:
            height = round(width * mode["size"][1] / mode["size"][0])
    size = _even((width, height))
    factor = reduction(size, options)
    small = _even((size[0] // factor, size[1] // factor))  # the camera's hardware scales for free
    configuration = camera.create_video_configuration(
        main={"size": size, "format": "RGB888"},  # which is B, G, R in memory
        lores={"size": small, "format": "YUV420"} if factor > 1 and min(small) >= 64 else None,
        sensor=sensor,
        controls=_controls(camera.camera_controls, options),
        buffer_count=4,
    )
    camera.configure(configuration)
    camera.start()


def _whole_view_mode(modes: list[dict[str, Any]], width: int) -> dict[str, Any]:
    """Left to itself, picamera2 takes the mode nearest in size, which sees only the middle."""
    seen = [mode["crop_limits"][2] * mode["crop_limits"][3] for mode in modes]
    whole = [mode for mode, area in zip(modes, seen, strict=True) if area >= WHOLE_VIEW * max(seen)]
    return min(
        whole, key=lambda mode: (max(width - mode["size"][0], 0), mode["size"], -mode["bit_depth"])
    )


def _even(size: Size) -> Size:
    return size[0] // 2 * 2, size[1] // 2 * 2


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


def _capture(camera: Any) -> Frame:
    request = camera.capture_request(wait=CAPTURE_TIMEOUT_S)
    try:
        exposed_ns = request.get_metadata().get("SensorTimestamp", 0)
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - exposed_ns / 1e9
        captured = dated(time.monotonic(), age)
        reduced = None
        if lores := request.config["lores"]:
            padded = cv2.cvtColor(request.make_array("lores"), cv2.COLOR_YUV2BGR_I420)
            reduced = padded[:, : lores["size"][0]]
        return Frame(request.make_array("main"), captured, reduced)
    finally:
        request.release()
