"""Frames and faces as small JPEGs."""

import cv2

from edgeface.console.wiring import View
from edgeface.vision.face import Image

LIVE_SIDE_PX = 480
_CLEAR, _FLAWED, _REGION = (110, 220, 70), (40, 175, 255), (255, 255, 255)  # BGR


def live_picture(image: Image, view: View) -> bytes:
    """The frame with a box on each face, dimmed outside the region of interest."""
    scale = min(LIVE_SIDE_PX / max(image.shape[:2]), 1)
    width, height = (max(round(side * scale), 1) for side in image.shape[1::-1])
    picture = cv2.resize(image, (width, height))
    left, top = view.region[:2] if view.region else (0, 0)
    if view.region:
        x, y, width, height = region = [round(value * scale) for value in view.region]
        picture, bright = picture // 2, picture
        picture[y : y + height, x : x + width] = bright[y : y + height, x : x + width]
        cv2.rectangle(picture, region, _REGION, 1)
    for face in view.faces:
        box = (face.box[0] + left, face.box[1] + top, *face.box[2:])
        colour = _FLAWED if face.flaw else _CLEAR
        cv2.rectangle(picture, [round(value * scale) for value in box], colour, 2)
    return jpeg(picture)


def jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
