"""Ordinary scenes at a door, made from an ordinary photo and the face in it."""

import cmath
import math
import zlib
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from edgeface.training.conditions import grey
from edgeface.vision.face import Face, Image

# Gains for blue, green and red.
WARM, COLD, PURPLE, GREEN = (0.7, 1, 1.3), (1.3, 1, 0.7), (1.15, 0.85, 1.15), (0.85, 1.15, 0.85)


def tilted(image: Image, face: Face, degrees: float) -> Image:
    """Clockwise, about the face."""
    matrix = cv2.getRotationMatrix2D(face.centre, -degrees, 1)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def tinted(image: Image, gains: tuple[float, float, float]) -> Image:
    return cv2.transform(image, np.diag(gains))


def night(image: Image) -> Image:
    """Grey, with a sensor's noise. Real infrared also changes how skin and eyes look."""
    noise = np.random.default_rng(zlib.crc32(image.tobytes())).normal(0, 2, (*image.shape[:2], 1))
    return np.clip(np.rint(grey(image) + noise), 0, 255).astype(np.uint8)


def smeared(image: Image, length_px: float, degrees: float = 0) -> Image:
    """As by a movement along a straight line during the exposure."""
    reach = math.ceil(length_px / 2)
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    path = cmath.rect(length_px / 2, math.radians(degrees)) * np.linspace(-1, 1, 8 * reach + 1)
    np.add.at(kernel, tuple(np.rint([path.imag, path.real]).astype(int) + reach), 1)
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def with_sunglasses(image: Image, face: Face, passed_light: float = 0.12) -> Image:
    left, right, *_ = face.points
    apart, degrees = abs(right - left), math.degrees(cmath.phase(right - left))
    lenses = np.zeros(image.shape[:2], np.uint8)
    centres = [(round(eye.real), round(eye.imag)) for eye in (left, right)]
    for centre in centres:
        axes = round(0.45 * apart), round(0.33 * apart)
        cv2.ellipse(lenses, centre, axes, degrees, 0, 360, (1,), cv2.FILLED)
    cv2.line(lenses, centres[0], centres[1], (1,), max(round(apart / 10), 1))
    return np.where(lenses[..., None], image * passed_light, image).astype(np.uint8)


def _any_way(image: Image) -> int:
    """A direction in degrees that differs from photo to photo, but not from run to run."""
    return zlib.crc32(image.tobytes()) % 180


def _tilted_either_way(image: Image, face: Face, degrees: float) -> Image:
    return tilted(image, face, degrees if _any_way(image) % 2 else -degrees)


SCENES: dict[str, Callable[[Image, Face], Image]] = {
    "tilted 35°": partial(_tilted_either_way, degrees=35),
    "tilted 45°": partial(_tilted_either_way, degrees=45),
    "night": lambda image, _: night(image),
    "purple night": lambda image, _: tinted(night(image), PURPLE),
    "warm light": lambda image, _: tinted(image, WARM),
    "sunglasses": with_sunglasses,
    "motion blur": lambda image, face: smeared(image, face.size / 7, _any_way(image)),
}
