"""Lets the real picamera2 drive libcamera's virtual camera. picamera2's package imports it first.

That camera has no raw mode, gives only NV12, wants each buffer as two planes, does not pace itself
and has no noise. Displays, encoders and DNG files are not tried, so their libraries are left out.
"""

import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import cv2
import libcamera
import numpy as np

for name in ("pidng", "pidng.camdefs", "pidng.core", "piexif", "pykms"):
    sys.modules[name] = MagicMock()

from picamera2.allocators import dmaallocator  # noqa: E402
from picamera2.picamera2 import Picamera2  # noqa: E402
from picamera2.request import CompletedRequest  # noqa: E402


def two_planes(planes):
    (luma,), chroma = planes, libcamera.FrameBuffer.Plane()
    luma.length = luma.length * 2 // 3
    chroma.fd, chroma.offset, chroma.length = luma.fd, luma.length, luma.length // 2
    return libcamera.FrameBuffer([luma, chroma])


def make_array(request, name):
    """In the formats that edgeface asks of a Pi."""
    width, height = request.config[name]["size"]
    nv12 = request.make_buffer(name).reshape(height * 3 // 2, width)
    image = cv2.cvtColor(nv12, cv2.COLOR_YUV2BGR_NV12)
    image = cv2.add(image, np.full_like(image, time.monotonic_ns() // 1000 % 5))
    return image if name == "main" else cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)


def process_requests(camera, display, unpaced=Picamera2.process_requests):
    time.sleep(0.5)
    unpaced(camera, display)


two_planes.Plane = libcamera.FrameBuffer.Plane
dmaallocator.libcamera = SimpleNamespace(FrameBuffer=two_planes)
CompletedRequest.make_array = make_array
Picamera2.process_requests = process_requests
Picamera2._get_raw_modes = lambda _: [{"format": "NV12", "size": (1280, 720)}]
