"""A video or a folder of images, played in real time."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

from edgeface.camera.camera import Camera, State
from edgeface.camera.frame import Frame, arranged
from edgeface.camera.options import CameraOptions
from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image
from edgeface.vision.images import ImageError, find_photos, read_image
from edgeface.vision.video import VIDEO_SUFFIXES, video_frames

SLIDE_S = 0.25  # a video frame that stays this long is shown again and again, as a camera would
MAX_CATCH_UP_S = 0.1

Timed = Iterator[tuple[float, Image]]  # seconds from the start

logger = logging.getLogger(__name__)


class Replay(Camera):
    is_replay = True

    def __init__(self, path: Path, options: CameraOptions) -> None:
        super().__init__()
        frames = _frames(path, options)
        first = next(frames, None)
        if first is None:
            raise EdgefaceError(f"{path} holds no image that can be read. Choose another source.")
        self._frames = chain([first], frames)
        self._options = options
        self._finished = False

    @property
    def state(self) -> State:
        if self._finished and not self._is_new:
            return State.ENDED
        return State.STARTING if self._latest is None else State.OK

    def _read(self) -> None:
        start = time.monotonic()
        try:
            for seconds, image in self._frames:
                # On a busy machine the replay runs late rather than rushing past somebody.
                start = max(start, time.monotonic() - seconds - MAX_CATCH_UP_S)
                if self._stopping.wait(start + seconds - time.monotonic()):
                    return
                self._post(arranged(Frame(image, time.monotonic()), self._options))
        finally:
            self._finished = True
            self.wake()


def _frames(path: Path, options: CameraOptions) -> Timed:
    if path.is_dir():
        return _slides(_read_ahead(find_photos(path)), options)
    if path.suffix.lower() not in {*VIDEO_SUFFIXES, ".gif"}:
        with suppress(ImageError):
            return _slides(iter([read_image(path)]), options)
    return _video(path, options.fps)


def _video(path: Path, fps: float) -> Timed:
    shown: tuple[float, Image] | None = None
    gap = 0.0
    for seconds, image in video_frames(path):
        if shown and (gap := seconds - shown[0]) >= SLIDE_S:
            yield from _held(*shown, gap, fps, skip=1)
        yield (shown := (seconds, image))
    if shown and gap >= SLIDE_S:
        yield from _held(*shown, gap, fps, skip=1)


def _slides(images: Iterator[Image], options: CameraOptions) -> Timed:
    for index, image in enumerate(images):
        yield from _held(index * options.image_hold_s, image, options.image_hold_s, options.fps)


def _held(start: float, image: Image, duration: float, fps: float, skip: int = 0) -> Timed:
    count = max(round(duration * fps), 1)
    return ((start + duration * index / count, image) for index in range(skip, count))


def _read_ahead(files: list[Path]) -> Iterator[Image]:
    """A phone photo takes about as long to decode as it is shown."""
    with ThreadPoolExecutor(1) as reader:
        coming = [reader.submit(read_image, file) for file in files[:1]]
        for index in range(len(files)):
            coming += [reader.submit(read_image, file) for file in files[index + 1 : index + 2]]
            try:
                yield coming.pop(0).result()
            except ImageError as error:
                logger.warning("Skipped: %s", error)
