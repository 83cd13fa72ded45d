"""One picture from a camera, turned upright and cut to the region of interest."""

import threading
from collections.abc import Callable, Generator
from copy import copy
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import TypeVar, cast

import cv2

from edgeface.camera.options import CameraOptions, Region
from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image

REDUCED_SIDE_PX = 320
MAX_SIDE_PX, MAX_PIXELS = 8192, 20_000_000

T = TypeVar("T")
Size = tuple[int, int]  # width, height
PixelBox = tuple[int, int, int, int]  # x, y, width, height
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class CameraError(EdgefaceError):
    """A source gives no frames. The message holds no secret."""


class NeedsRestartError(CameraError):
    """Trying again cannot succeed in this process."""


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


@dataclass(frozen=True)
class Shot:
    """A frame as it arrived. It costs nothing more unless somebody wants it."""

    captured: float
    develop: Callable[[], Frame | None]  # None if it proves to be partial
    data: bytes | None = None  # what arrived, where equal bytes mean the same old picture
    is_key: bool = False  # only a video codec's key frames can show a frozen sensor

    @classmethod
    def of(cls, frame: Frame) -> "Shot":
        return cls(frame.captured, lambda: frame)

    def frame(self, options: CameraOptions) -> Frame | None:
        if developed := self.develop():
            developed = copy(developed).arranged(options)  # a replay shows one picture many times
            developed.captured = self.captured
        return developed


class Dropped(Enum):
    """Why there is no frame, which is the camera's problem if it lasts."""

    DAMAGED = (
        "The camera's frames arrive incomplete, so they are not used. "
        "Check its cable or network, or choose a smaller picture."
    )
    BEFORE_KEY_FRAME = (
        "The stream has not sent a key frame yet. If this lasts, set the camera to send one "
        "every second or two."
    )
    CACHED = (
        "The snapshot URL repeats an old picture. Use the camera's RTSP or MJPEG stream, "
        "or raise frozen_after_s if it renews the picture slowly."
    )


FeedItem = Frame | Shot | Dropped | None  # None is a sign of life without a frame
Feed = Generator[FeedItem, None, None]


def reduction(size: Size, options: CameraOptions) -> int:
    """By what power of two a picture may shrink, so that its region keeps `REDUCED_SIDE_PX`."""
    if max(size) > MAX_SIDE_PX or size[0] * size[1] > MAX_PIXELS:
        raise CameraError(
            f"The camera's picture is {size[0]}×{size[1]}, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Choose one of about 1280×720."
        )
    width, height = size[::-1] if options.rotation_degrees % 180 else size
    _, _, across, down = options.region or (0, 0, 1, 1)
    side = max(width * across, height * down)
    return next((factor for factor in (8, 4, 2) if side / factor >= REDUCED_SIDE_PX), 1)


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
