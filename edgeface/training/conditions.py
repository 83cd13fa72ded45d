"""Copies of an aligned face as worse cameras would have seen it."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from edgeface.vision.face import Image


def grey(image: Image) -> Image:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def dark(image: Image) -> Image:
    """Two stops under, with sensor noise."""
    noise = np.random.default_rng(zlib.crc32(image.tobytes())).normal(0, 1.5, image.shape)
    return np.clip(np.rint(image * 0.25 + noise), 0, 255).astype(np.uint8)


def blurred(image: Image) -> Image:
    return cv2.GaussianBlur(image, (0, 0), image.shape[1] / 64)


def coarse(image: Image) -> Image:
    """A third of the resolution, and compressed."""
    small = cv2.resize(image, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    compressed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return cv2.resize(np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR)), image.shape[1::-1])


CONDITIONS: dict[str, Callable[[Image], Image]] = {
    "grey": grey,
    "dark": dark,
    "blurred": blurred,
    "coarse": coarse,
}
