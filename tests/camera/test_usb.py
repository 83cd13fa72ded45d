import time
from functools import partial

import cv2
import pytest

from tests.brokers import wait_until
from tests.camera.fakes import UsbCapture, shows_the_scene

DEVICE = "/dev/v4l/by-id/no-such-camera"


@pytest.fixture
def usb(hardware, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", partial(UsbCapture, hardware))
    return hardware


def test_an_absent_device_is_named(start_camera):
    camera = start_camera(DEVICE)
    assert f"{DEVICE}: there is no such device" in wait_until(lambda: camera.problem)
    assert camera.down


def test_settings_reach_the_camera(usb, start_camera):
    usb.age_s = 20
    frame = start_camera(DEVICE, width_px=640, exposure_ms=20, usb_focus=0).newest(30)
    assert shows_the_scene(frame.image)
    assert frame.captured <= time.monotonic() - 20
    assert usb.controls[cv2.CAP_PROP_FRAME_WIDTH] == 640
    assert usb.controls[cv2.CAP_PROP_EXPOSURE] == 200
    assert (usb.controls[cv2.CAP_PROP_AUTOFOCUS], usb.controls[cv2.CAP_PROP_FOCUS]) == (False, 0)


def test_surplus_frames_are_drained_but_not_converted(usb, start_camera):
    started = time.monotonic()
    start_camera(DEVICE, fps=5)
    wait_until(lambda: usb.grabbed >= 80)
    assert 1 < usb.converted <= 2 + 5 * (time.monotonic() - started)


def test_unplugged_and_plugged_in_again(usb, start_camera):
    camera = start_camera(DEVICE)
    assert camera.newest(30)
    usb.plugged = False
    wait_until(lambda: camera.down and usb.open_handles == 0)
    usb.plugged = True
    wait_until(lambda: camera.state == "ok")
