"""One picture from a camera, turned upright and cut to the region of interest."""

from dataclasses import dataclass, replace

import cv2

from edgeface.camera.options import CameraOptions, Region
from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image

PixelBox = tuple[int, int, int, int]  # x, y, width, height
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class CameraError(EdgefaceError):
    """A source gives no frames. The message holds no secret."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Its pixels are shared between threads: copy them before drawing."""

    image: Image  # the region of interest, as a view into `whole`
    captured: float  # monotonic seconds
    reduced: Image | None = None  # `image` at a lower resolution, where the camera makes one
    uncropped: Image | None = None
    region: PixelBox | None = None  # where `image` lies in `whole`; None if it is all of it
    predicted: bool = False  # a video codec built it from earlier frames

    @property
    def whole(self) -> Image:
        return self.image if self.uncropped is None else self.uncropped

    def cropped(self, box: PixelBox) -> "Frame":
        return replace(self, image=_crop(self.whole, box), uncropped=self.whole, region=box)


def arranged(frame: Frame, options: CameraOptions) -> Frame:
    """Rotate, then mirror, then crop."""
    if not (options.rotation_degrees or options.mirror or options.region):
        return frame
    image = _upright(frame.image, options)
    reduced = None if frame.reduced is None else _upright(frame.reduced, options)
    if options.region and reduced is not None:
        reduced = _crop(reduced, _in_pixels(options.region, reduced))
    frame = replace(frame, image=image, reduced=reduced)
    return frame.cropped(_in_pixels(options.region, image)) if options.region else frame


def _upright(image: Image, options: CameraOptions) -> Image:
    if options.rotation_degrees:
        image = cv2.rotate(image, _TURNS[options.rotation_degrees])
    return cv2.flip(image, 1) if options.mirror else image


def _in_pixels(region: Region, image: Image) -> PixelBox:
    rows, columns = image.shape[:2]
    left, top, width, height = region
    x, y = min(round(left * columns), columns - 1), min(round(top * rows), rows - 1)
    right = min(round((left + width) * columns), columns)
    bottom = min(round((top + height) * rows), rows)
    return x, y, max(right - x, 1), max(bottom - y, 1)


def _crop(image: Image, box: PixelBox) -> Image:
    x, y, width, height = box
    return image[y : y + height, x : x + width]
