import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from edgeface.camera.feed import open_camera
from edgeface.camera.options import CameraOptions
from tests.camera.fakes import Hardware, Picamera2, fake_libcamera
from tests.camera.servers import HttpCamera, Rtsp


@pytest.fixture
def hardware(monkeypatch, tmp_path):
    hardware = Hardware()
    monkeypatch.setattr(Picamera2, "hardware", hardware)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    monkeypatch.setitem(sys.modules, "libcamera", fake_libcamera(hardware))
    monkeypatch.setattr("edgeface.camera.usb.BY_ID", tmp_path / "by-id")
    monkeypatch.setattr("edgeface.camera.picamera.DEVICES", tmp_path / "video4linux")
    monkeypatch.setattr("edgeface.camera.live.RETRY_S", 0.1)
    return hardware


@pytest.fixture
def start_camera(hardware):
    cameras = []

    def start(source=None, **options):
        options |= {"source": str(source)} if source else {}
        cameras.append(open_camera(CameraOptions(**options)))
        cameras[-1].start()
        return cameras[-1]

    yield start
    hardware.freed.set()
    for camera in cameras:
        camera.stop()
    assert hardware.abuses == []


@pytest.fixture
def ffmpeg():
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg on PATH")


@pytest.fixture
def rtsp(tmp_path, ffmpeg):
    if not shutil.which("mediamtx"):
        pytest.skip("needs mediamtx on PATH")
    with ExitStack() as stack:
        yield Rtsp(tmp_path, stack)


@pytest.fixture
def web():
    with HttpCamera() as camera:
        yield camera
