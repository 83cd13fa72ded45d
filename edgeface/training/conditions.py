"""Copies of an aligned face as worse cameras would have seen it, or partly hidden."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from edgeface.vision.align import PORTRAIT_LANDMARKS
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


def shaken(image: Image) -> Image:
    """Moved sideways by a tenth of its width."""
    return cv2.blur(image, (image.shape[1] // 10, 1))


def behind_dark_glasses(portrait: Image) -> Image:
    lenses = np.zeros(portrait.shape[:2], np.uint8)
    for x, y in PORTRAIT_LANDMARKS[:2]:
        cv2.ellipse(lenses, (round(x), round(y)), (17, 12), 0, 0, 360, (1,), cv2.FILLED)
    return np.where(lenses[..., None], portrait // 8, portrait)


def behind_a_mask(portrait: Image) -> Image:
    outline = np.array([(20, 66), (56, 61), (92, 66), (85, 101), (56, 112), (27, 101)], np.int32)
    return cv2.fillConvexPoly(portrait.copy(), outline, (220, 205, 190))


CAMERAS: dict[str, Callable[[Image], Image]] = {
    "grey": grey,
    "dark": dark,
    "blurred": blurred,
    "coarse": coarse,
}
CONDITIONS = CAMERAS | {"shaken": shaken, "glasses": behind_dark_glasses, "mask": behind_a_mask}
