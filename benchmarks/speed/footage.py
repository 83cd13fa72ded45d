"""A minute at a door, as a camera would send it."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from benchmarks.sets import DATA
from edgeface.vision.face import Image
from edgeface.vision.video import video_frames
from tests.camera.servers import HttpCamera

HD = (1280, 720)
SECONDS = 60
VISITS = ("signer-help.mkv", "signer-book.mkv", "signer-yes.mkv", "signer-thanks.mkv")
MEMBER_VISITS = 2  # the other two are by strangers
NOISE, QUALITY = 4, 85


def fitted(image: Image, size: tuple[int, int]) -> Image:
    """Scaled to the height, and widened with its own edges."""
    width, height = size
    image = cv2.resize(image, (min(image.shape[1] * height // image.shape[0], width), height))
    spare = width - image.shape[1]
    return cv2.copyMakeBorder(image, 0, 0, spare // 2, spare - spare // 2, cv2.BORDER_REPLICATE)


def filmed(images: list[Image]) -> list[bytes]:
    """With a sensor's noise, as JPEG."""
    noise = np.empty(images[0].shape, np.int8)
    cv2.setRNGSeed(0)

    def jpeg(image: Image) -> bytes:
        cv2.randn(noise, (0,) * 3, (NOISE,) * 3)
        noisy = cv2.add(image, noise, dtype=cv2.CV_8U)
        return cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()

    return list(map(jpeg, images))


def empty_room(size: tuple[int, int], frames: int) -> list[bytes]:
    """One still, in light that drifts by a fifth."""
    room = cv2.resize(next(video_frames(DATA / "video/room.mp4"))[1], size)
    gains = 0.9 + 0.1 * np.sin(np.arange(frames) / frames * np.pi * 1.5)
    return filmed([cv2.convertScaleAbs(room, alpha=gain) for gain in gains])


@cache
def minute(size: tuple[int, int], fps: int, visit_s: int) -> list[bytes]:
    """Four times an empty room, and then a visit."""
    empty, frames = empty_room(size, (SECONDS // len(VISITS) - visit_s) * fps), []
    for name in VISITS:
        clip = {int(seconds * fps): image for seconds, image in video_frames(DATA / "video" / name)}
        images = [fitted(image, size) for image in clip.values()]
        frames += empty + filmed(((images + images[::-1]) * visit_s)[: visit_s * fps])
    return frames


@contextmanager
def mjpeg_camera(frames: list[bytes], fps: int) -> Iterator[HttpCamera]:
    """It plays `camera.frames` round and round."""
    count, due = itertools.count(), 0.0

    def picture() -> bytes:
        nonlocal due
        due = max(due + 1 / fps, time.monotonic() - 1 / fps)
        time.sleep(max(due - time.monotonic(), 0))
        return camera.frames[next(count) % len(camera.frames)]

    with HttpCamera() as camera:
        camera.frames, camera.picture, camera.pause_s = frames, picture, 0
        yield camera
