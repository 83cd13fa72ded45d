"""Stand-ins for camera hardware, which keep the real libraries' rules."""

import threading
import time
from dataclasses import dataclass, field

import cv2
import numpy as np

RED, BLUE = (0, 0, 200), (200, 0, 0)
UNOPENED = cv2.VideoCapture()


def scene(width=320, height=240):
    """Grey, with the top left quarter red and the bottom right one blue. BGR."""
    image = np.full((height, width, 3), 120, np.uint8)
    image[: height // 2, : width // 2] = RED
    image[height // 2 :, width // 2 :] = BLUE
    return image


def noisy(image):
    return cv2.add(image, cv2.randu(np.empty_like(image), (0, 0, 0), (6, 6, 6)))


def shows_the_scene(image):
    rows, columns = image.shape[:2]
    corners = image[rows // 4, columns // 4], image[rows * 3 // 4, columns * 3 // 4]
    return np.allclose(corners, [RED, BLUE], atol=30)


@dataclass
class Hardware:
    """What a test does to the camera, and what the camera saw done to it."""

    plugged: bool = True
    picture: object = noisy  # from the scene to what the sensor gives
    age_s: float = 0
    autofocus: bool = True
    hangs_on_close: bool = False
    freed: threading.Event = field(default_factory=threading.Event)
    controls: dict = field(default_factory=dict)
    open_handles: int = 0
    held_requests: int = 0
    grabbed: int = 0
    converted: int = 0
    abuses: list = field(default_factory=list)


class Picamera2:
    """After picamera2 0.3."""

    def __init__(self, hardware, camera_num=0):
        if not hardware.plugged or camera_num:
            raise RuntimeError(f"No camera number {camera_num} found")
        if hardware.open_handles:
            raise RuntimeError("Camera __init__ sequence did not complete.")
        hardware.open_handles += 1
        self.hardware = hardware
        self.started = self.job_pending = False
        names = ["FrameDurationLimits", "ExposureTime", "ExposureValue"]
        names += ["AfMode", "LensPosition"] * hardware.autofocus
        self.camera_controls = dict.fromkeys(names, (0, 1, 0))

    def create_video_configuration(self, main=None, lores=None, controls=None, buffer_count=6):
        return {
            "main": {"format": "XBGR8888", "size": (1280, 720), **(main or {})},
            "lores": lores and {"format": "YUV420", **lores},
            "controls": {"FrameDurationLimits": (33333, 33333), **(controls or {})},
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
    """OpenCV's Video4Linux capture, on a camera that runs at 100 fps whatever is asked."""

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
        assert name == cv2.CAP_PROP_POS_MSEC
        return (time.monotonic() - self.hardware.age_s) * 1000

    def grab(self):
        time.sleep(0.01)
        self.hardware.grabbed += 1
        return self.hardware.plugged

    def retrieve(self):
        self.hardware.converted += 1
        return True, self.hardware.picture(scene())

    def release(self):
        self.hardware.open_handles -= self.opened
