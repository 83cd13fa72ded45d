"""One picture from a camera, turned upright and cut to the region of interest."""

import threading
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import TypeVar, cast

import cv2

from edgeface.camera.options import CameraOptions, Region
from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image

T = TypeVar("T")
Size = tuple[int, int]  # width, height
PixelBox = tuple[int, int, int, int]  # x, y, width, height
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class CameraError(EdgefaceError):
    """A source gives no frames. The message holds no secret."""


class Frame:
    """Its pixels are shared between threads: copy them before drawing.

    `picture` may be a function, with its `size` given. It then runs when first needed, and once.
    """

    def __init__(
        self,
        picture: Image | Callable[[], Image],
        captured: float,
        reduced: Image | None = None,
        *,
        size: Size | None = None,
        predicted: bool = False,
    ) -> None:
        self.captured = captured  # monotonic seconds
        self.predicted = predicted  # a video codec built it from earlier frames
        self.region: PixelBox | None = None  # where `image` lies in `whole`; None if it is all
        self.size: Size = size or size_of(cast(Image, picture))  # of `image`
        self._whole = once(picture) if callable(picture) else lambda: picture
        self._reduced = reduced

    @property
    def whole(self) -> Image:
        return self._whole()

    @property
    def image(self) -> Image:
        """The region of interest, as a view into `whole`."""
        return _crop(self.whole, self.region) if self.region else self.whole

    @property
    def reduced(self) -> Image:
        """`image` at a lower resolution, or `image` itself where that costs nothing more."""
        return self.image if self._reduced is None else self._reduced

    def cropped(self, box: PixelBox) -> "Frame":
        """A part of a frame that is still whole."""
        frame = copy(self)
        frame.region, frame.size = box, box[2:]
        if self._reduced is not None:
            (x, y, width, height), (columns, rows) = box, self.size
            region = (x / columns, y / rows, width / columns, height / rows)
            frame._reduced = _crop(self._reduced, _in_pixels(region, size_of(self._reduced)))
        return frame

    def arranged(self, options: CameraOptions) -> "Frame":
        """Rotate, then mirror, then crop."""
        frame = self
        if options.rotation_degrees or options.mirror:
            width, height = self.size
            frame = Frame(
                lambda: _upright(self.whole, options),
                self.captured,
                None if self._reduced is None else _upright(self._reduced, options),
                size=(height, width) if options.rotation_degrees % 180 else self.size,
                predicted=self.predicted,
            )
        return frame.cropped(_in_pixels(options.region, frame.size)) if options.region else frame


def arranged(frame: Frame, options: CameraOptions) -> Frame:  # MOVED to Frame.arranged
    return frame.arranged(options)


def once(work: Callable[[], T]) -> Callable[[], T]:
    """`work`, done for the first thread that asks, and remembered for the others."""
    lock, remembered = threading.Lock(), cache(work)

    def result() -> T:
        with lock:
            return remembered()

    return result


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def _upright(image: Image, options: CameraOptions) -> Image:
    if options.rotation_degrees:
        image = cv2.rotate(image, _TURNS[options.rotation_degrees])
    return cv2.flip(image, 1) if options.mirror else image


def _in_pixels(region: Region, size: Size) -> PixelBox:
    columns, rows = size
    left, top, width, height = region
    x, y = min(round(left * columns), columns - 1), min(round(top * rows), rows - 1)
    right = min(round((left + width) * columns), columns)
    bottom = min(round((top + height) * rows), rows)
    return x, y, max(right - x, 1), max(bottom - y, 1)


def _crop(image: Image, box: PixelBox) -> Image:
    x, y, width, height = box
    return image[y : y + height, x : x + width]
