"""Stand-ins for camera hardware, which keep the real libraries' rules."""

import logging
import os
import threading
import time
from dataclasses import dataclass, field
from enum import Enum
from types import SimpleNamespace

import cv2
import numpy as np

RED, BLUE = (0, 0, 200), (200, 0, 0)
NOISE = np.random.default_rng(0)
UNOPENED = cv2.VideoCapture()


def scene(width=320, height=240):
    """Grey, with the top left quarter red and the bottom right one blue. BGR."""
    image = np.full((height, width, 3), 120, np.uint8)
    image[: height // 2, : width // 2] = RED
    image[height // 2 :, width // 2 :] = BLUE
    return image


def noisy(image):
    return cv2.add(image, NOISE.integers(0, 6, image.shape, np.uint8))


def jpeg(image, *settings):
    return cv2.imencode(".jpg", image, settings)[1].tobytes()


def shows_the_scene(image):
    rows, columns = image.shape[:2]
    corners = image[rows // 4, columns // 4], image[rows * 3 // 4, columns * 3 // 4]
    return np.allclose(corners, [RED, BLUE], atol=30)


@dataclass
class Hardware:
    """What a test does to the camera, and what the camera saw done to it."""

    plugged: bool = True
    busy: bool = False
    broken: bool = False
    webcam: bool = False
    modes: list = field(default_factory=lambda: MODULE_3)
    sensor: dict = field(default_factory=dict)
    tunings: list = field(default_factory=list)
    leaked: int = 0
    picture: object = noisy  # from the scene to what the sensor gives
    age_s: float = 0
    autofocus: bool = True
    hangs_on_close: bool = False
    freed: threading.Event = field(default_factory=threading.Event)
    controls: dict = field(default_factory=dict)
    open_handles: int = 0
    held_requests: int = 0
    abuses: list = field(default_factory=list)


def _mode(size, crop, bit_depth=10):
    return {"size": size, "crop_limits": crop, "bit_depth": bit_depth}


MODULE_2 = [
    _mode((640, 480), (1000, 752, 1280, 960)),
    _mode((1640, 1232), (0, 0, 3280, 2464), 8),
    _mode((1640, 1232), (0, 0, 3280, 2464)),
    _mode((1920, 1080), (680, 692, 1920, 1080)),
    _mode((3280, 2464), (0, 0, 3280, 2464)),
]
MODULE_3 = [
    _mode((1536, 864), (768, 432, 3072, 1728)),
    _mode((2304, 1296), (0, 0, 4608, 2592)),
    _mode((4608, 2592), (0, 0, 4608, 2592)),
]


def fake_libcamera(hardware):
    def acquire():
        if hardware.busy or hardware.open_handles:
            raise RuntimeError("Failed to acquire camera: Device or resource busy")

    manager = SimpleNamespace(cameras=[SimpleNamespace(acquire=acquire, release=lambda: None)])
    return SimpleNamespace(CameraManager=SimpleNamespace(singleton=lambda: manager))


class Picamera2:
    """After picamera2 0.3, which needs libcamera. `make test-vm` runs the real one."""

    hardware = None
    platform = Enum("Platform", ["VC4", "PISP"]).VC4

    @classmethod
    def global_camera_info(cls):
        # libcamera reads the tuning file as it first lists the cameras.
        cls.hardware.tunings.append(os.environ.get("LIBCAMERA_RPI_TUNING_FILE"))
        ids = ["/base/soc/i2c0mux/i2c@1/imx708@1a"] * (
            cls.hardware.plugged and bool(cls.hardware.modes)
        )
        ids += ["/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.3:1.0-046d:0825"] * cls.hardware.webcam
        return [{"Id": name, "Num": number} for number, name in enumerate(ids)]

    def __init__(self, camera_num=0, verbose_console=None, tuning=None, allocator=None):
        hardware = self.hardware
        os.environ.pop("LIBCAMERA_RPI_TUNING_FILE", None)
        hardware.leaked += 1  # its pipe, which only `close` frees
        if camera_num >= len(self.global_camera_info()):
            raise RuntimeError(f"No camera number {camera_num} found")
        if hardware.open_handles or hardware.busy or hardware.broken:
            raise RuntimeError("Camera __init__ sequence did not complete.")
        logging.getLogger("picamera2.picamera2").info("Camera now open.")
        hardware.open_handles += 1
        hardware.leaked -= 1
        self.started = self.job_pending = False
        self.camera_properties = {"ColorFilterArrangement": 0}
        self.sensor_modes = hardware.modes
        names = ["FrameDurationLimits", "ExposureTime", "ExposureValue"]
        names += ["AfMode", "LensPosition"] * hardware.autofocus
        self.camera_controls = dict.fromkeys(names, (0, 1, 0))

    def create_video_configuration(self, main, lores=None, *, controls, sensor, buffer_count=6):
        assert sensor.keys() <= {"output_size", "bit_depth"}
        self.hardware.sensor = sensor
        return {
            "main": {"format": "XBGR8888", "size": (1280, 720), **main},
            "lores": lores and {"format": "YUV420", **lores},
            "controls": {"FrameDurationLimits": (33333, 33333), **controls},
        }

    def configure(self, config):
        main, lores = config["main"], config["lores"]
        for stream in filter(None, (main, lores)):
            if type(stream["size"]) is not tuple or any(side % 2 for side in stream["size"]):
                raise RuntimeError("width and height should be even")
        if lores and (lores["format"] != "YUV420" or lores["size"] > main["size"]):
            raise RuntimeError("lores stream must be YUV and no larger than main")
        for name in config["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self.config = config
        self.hardware.controls = config["controls"]

    def start(self):
        self.started = True

    def capture_request(self, wait=None):
        assert self.started
        if not self.hardware.plugged:
            self.job_pending = True
            self.hardware.freed.wait(wait)
            raise TimeoutError
        time.sleep(self.config["controls"]["FrameDurationLimits"][0] / 1e6)
        return Request(self.hardware, self.config)

    def cancel_all_and_flush(self):
        self.job_pending = False

    def close(self):
        if self.job_pending:
            self.hardware.abuses.append("closed with a capture pending")
        if self.hardware.hangs_on_close:
            self.hardware.freed.wait()
        self.hardware.open_handles -= 1


class Request:
    def __init__(self, hardware, config):
        hardware.held_requests += 1
        self.hardware, self.config, self.released = hardware, config, False
        self.exposed_ns = int((time.clock_gettime(time.CLOCK_BOOTTIME) - hardware.age_s) * 1e9)

    def get_metadata(self):
        return {"SensorTimestamp": self.exposed_ns}

    def make_array(self, name):
        assert not self.released
        stream = self.config[name]
        image = self.hardware.picture(scene(*stream["size"]))
        if stream["format"] == "YUV420":
            padded = np.pad(image, [(0, 0), (0, -image.shape[1] % 64), (0, 0)])
            return cv2.cvtColor(padded, cv2.COLOR_BGR2YUV_I420)
        if stream["format"] == "RGB888":
            return image
        rgb_or_rgbx = cv2.COLOR_BGR2RGB if stream["format"] == "BGR888" else cv2.COLOR_BGR2RGBA
        return cv2.cvtColor(image, rgb_or_rgbx)

    def release(self):
        if self.released:
            self.hardware.abuses.append("released a request twice")
        self.released = True
        self.hardware.held_requests -= 1


class UsbCapture:
    """OpenCV's Video4Linux capture, on an MJPG camera. test_usb.py also runs the real one."""

    def __init__(self, hardware, device, backend):
        assert backend == cv2.CAP_V4L2
        self.hardware, self.opened = hardware, hardware.plugged
        hardware.open_handles += self.opened

    def isOpened(self):
        return self.opened

    def set(self, name, value):
        UNOPENED.set(name, value)  # raises for whatever OpenCV does not take
        self.hardware.controls[name] = value
        return True

    def get(self, name):
        stamp = {cv2.CAP_PROP_POS_MSEC: (time.monotonic() - self.hardware.age_s) * 1000}
        return float((self.hardware.controls | stamp)[name])

    def grab(self):
        time.sleep(0.01)
        return self.hardware.plugged

    def retrieve(self):
        assert self.hardware.controls[cv2.CAP_PROP_CONVERT_RGB] == 0
        return True, np.frombuffer(jpeg(self.hardware.picture(scene())), np.uint8)[None]

    def release(self):
        self.hardware.open_handles -= self.opened
