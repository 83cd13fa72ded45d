import errno
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import pytest

from tests.brokers import wait_until
from tests.camera.fakes import UsbCapture, jpeg, noisy, scene, shows_the_scene
from tests.camera.servers import says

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
    assert (usb.controls[cv2.CAP_PROP_AUTOFOCUS], usb.controls[cv2.CAP_PROP_FOCUS]) == (0, 0)


def test_surplus_frames_are_dropped(usb, start_camera):
    camera = start_camera(DEVICE, fps=5)
    times = [camera.newest(30).captured for _ in range(6)]
    assert times[-1] - times[0] > 0.8


def test_unplugged_and_plugged_in_again(usb, start_camera):
    camera = start_camera(DEVICE)
    assert camera.newest(30)
    usb.plugged = False
    wait_until(lambda: camera.down and usb.open_handles == 0)
    usb.plugged = True
    wait_until(lambda: camera.state == "ok")


READER = """
from edgeface.camera.frame import Dropped
from edgeface.camera.options import CameraOptions
from edgeface.camera.usb import usb_feed
from tests.camera.fakes import shows_the_scene
import sys
for shot in usb_feed(sys.argv[1], CameraOptions(exposure_ms=5, usb_focus=1)):
    frame = None if isinstance(shot, Dropped) else shot.develop()
    print(frame and shows_the_scene(frame.image))
"""
LAYOUTS = {
    "MJPG": jpeg,
    "YUYV": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2YUV_YUYV).tobytes(),
    "YU12": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420).tobytes(),
    "BGR3": lambda image: image.tobytes(),
}


@pytest.mark.parametrize("fourcc", LAYOUTS)
def test_the_real_libraries_give_whole_frames_and_no_short_one(tmp_path, fourcc):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    driver, device = tmp_path / "v4l2.so", tmp_path / "video0"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", driver, Path(__file__).with_name("v4l2.c")], check=True
    )
    device.touch()
    whole, other = (LAYOUTS[fourcc](noisy(image)) for image in (scene(), scene()[::-1]))
    for number, data in enumerate([whole] * 5 + [other[: len(other) // 5]] * 3 + [whole]):
        (tmp_path / str(number)).write_bytes(data)
    reader = subprocess.run(
        [sys.executable, "-c", READER, device],
        env=os.environ | {"LD_PRELOAD": str(driver), "FRAMES": str(tmp_path), "FOURCC": fourcc},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert reader.stdout.split()[-6:] == ["True"] * 2 + ["None"] * 3 + ["True"], reader.stderr
    assert "sends no frames" in reader.stderr


@pytest.mark.parametrize(
    ("number", "words"), [(errno.EPERM, "sandbox"), (errno.EACCES, "ls -lL"), (errno.EBUSY, "busy")]
)
def test_the_group_is_blamed_only_if_it_is_the_cause(start_camera, monkeypatch, number, words):
    def refusing(path, *args, real=os.open, **kwargs):
        if path == os.devnull:
            raise OSError(number, os.strerror(number))
        return real(path, *args, **kwargs)

    monkeypatch.setattr("os.open", refusing)
    monkeypatch.setattr("edgeface.camera.live.RESTART_AFTER_S", 0)
    camera = start_camera(os.devnull)
    says(camera, words)
    assert "group" not in camera.problem
    wait_until(lambda: camera.stuck == (number == errno.EPERM))


@pytest.fixture
def plug_in(usb, tmp_path):
    def plug(name):
        usb.webcam = True
        (tmp_path / "by-id").mkdir(exist_ok=True)
        for node in range(2):  # the second is for metadata
            (tmp_path / f"by-id/usb-{name}-video-index{node}").touch()

    return plug


@pytest.mark.parametrize("has_picamera2", [True, False])
def test_a_lone_webcam_is_the_default_without_a_pi_camera(
    usb, plug_in, start_camera, monkeypatch, has_picamera2
):
    usb.modes = []
    plug_in("a")
    if not has_picamera2:
        monkeypatch.setitem(sys.modules, "picamera2", None)
    assert shows_the_scene(start_camera().newest(30).image)
    assert usb.controls[cv2.CAP_PROP_FRAME_HEIGHT] == 720 and not usb.leaked


def test_a_webcam_is_only_named_where_it_might_be_the_wrong_camera(usb, plug_in, start_camera):
    plug_in("a")
    camera = start_camera()
    assert camera.newest(30).size == (1280, 720)
    usb.modes = []
    usb.plugged = False
    usb.freed.set()
    says(camera, "give --source")
    says(start_camera("picamera"), "usb-a-video-index0")
    plug_in("b")
    says(start_camera(), "index0 or --source")
