import sys
from functools import partial
from types import SimpleNamespace

import pytest

from edgeface.camera.feed import open_camera
from edgeface.camera.options import CameraOptions
from tests.camera.fakes import Hardware, Picamera2


@pytest.fixture
def hardware(monkeypatch):
    hardware = Hardware()
    module = SimpleNamespace(Picamera2=partial(Picamera2, hardware))
    monkeypatch.setitem(sys.modules, "picamera2", module)
    return hardware


@pytest.fixture
def start_camera(hardware):
    cameras = []

    def start(source="picamera", **options):
        cameras.append(open_camera(CameraOptions(source=str(source), **options)))
        cameras[-1].start()
        return cameras[-1]

    yield start
    hardware.freed.set()
    for camera in cameras:
        camera.stop()
    assert hardware.abuses == []
