"""A video or a folder of images, played in real time."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from edgeface.camera.camera import Camera, State
from edgeface.camera.frame import Frame, Shot
from edgeface.camera.options import CameraOptions
from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image
from edgeface.vision.images import ImageError, find_photos, read_image
from edgeface.vision.video import USUAL_FPS, VIDEO_SUFFIXES

SLIDE_S = 0.25  # a video frame that stays this long is shown again and again, as a camera would
MAX_CATCH_UP_S = 0.1

Timed = Iterator[tuple[float, Shot]]  # seconds from the start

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
        if self._finished and not (self._shot or self._is_new):
            return State.ENDED
        return State.OK if self._arrivals else State.STARTING

    def _read(self) -> None:
        start = time.monotonic()
        try:
            for seconds, shot in self._frames:
                # On a busy machine the replay runs late rather than rushing past somebody.
                start = max(start, time.monotonic() - seconds - MAX_CATCH_UP_S)
                if self._stopping.wait(start + seconds - time.monotonic()):
                    return
                self._post(replace(shot, captured=time.monotonic()))
        except Exception as error:
            self._fault.note(error)
        finally:
            self._finished = True
            self.wake()

    def _take(self, shot: Shot) -> None:
        if frame := shot.frame(self._options):
            self._offer(frame)


def _frames(path: Path, options: CameraOptions) -> Timed:
    if path.is_dir():
        return _slides(_read_ahead(find_photos(path)), options)
    if path.suffix.lower() not in {*VIDEO_SUFFIXES, ".gif"}:
        with suppress(ImageError):
            return _slides(iter([read_image(path)]), options)
    return _video(path, options)


def _video(path: Path, options: CameraOptions) -> Timed:
    from edgeface.camera.video import file_shots

    shown: Shot | None = None
    first, seconds, gap = None, -1 / USUAL_FPS, 0.0
    for stamp, shot in file_shots(path, options):
        if not isinstance(shot, Shot):
            shown = None  # so that it does not stand in for what was lost
            continue
        first = stamp if first is None else first
        stamped = (stamp or 0) - (first or 0)
        gap = stamped - seconds if stamped > seconds else 1 / USUAL_FPS
        if shown and gap >= SLIDE_S:
            yield from _held(seconds, shown, gap, options.fps, skip=1)
        seconds, shown = seconds + gap, shot
        yield seconds, shot
    if shown and gap >= SLIDE_S:
        yield from _held(seconds, shown, gap, options.fps, skip=1)


def _slides(images: Iterator[Image], options: CameraOptions) -> Timed:
    for index, image in enumerate(images):
        shot = Shot.of(Frame(image, 0))
        yield from _held(index * options.image_hold_s, shot, options.image_hold_s, options.fps)


def _held(start: float, shot: Shot, duration: float, fps: float, skip: int = 0) -> Timed:
    count = max(round(duration * fps), 1)
    return ((start + duration * index / count, shot) for index in range(skip, count))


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
