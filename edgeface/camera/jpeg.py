"""JPEG frames: found in a stream of bytes, and decoded only if they are whole."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

import simplejpeg

from edgeface.camera.frame import CameraError, Frame, Shot, reduction
from edgeface.camera.options import CameraOptions
from edgeface.vision.face import Image

MAX_JPEG_BYTES = 16_000_000

_START, _END, _SCAN = b"\xff\xd8\xff", b"\xff\xd9", 0xDA
_START_OR_END = re.compile(rb"\xff[\xd8\xd9]")
# Many webcams pad their data, or write a header carelessly, and lose nothing by it.
_HARMLESS = re.compile(r": \d\d? extraneous bytes|JFIF revision|SOS parameters|Unknown Adobe")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_MISSING_GREY = 128


def jpeg_shot(data: bytes, captured: float, options: CameraOptions) -> Shot:
    return Shot(captured, partial(_develop, data, captured, options), data)


def _develop(data: bytes, captured: float, options: CameraOptions) -> Frame | None:
    """The reduced picture takes a fraction of the work, yet reads every byte, so it is the test."""
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data, strict=False)
        factor = reduction((width, height), options)
        reduced = _if_whole(data, width // factor, height // factor)
    except (ValueError, KeyError):  # a KeyError is a header with an unknown colour space
        return None
    if factor == 1:
        return Frame(reduced, captured)
    return Frame(partial(_decode, data), captured, reduced, size=(width, height))


def _if_whole(data: bytes, width: int, height: int) -> Image:
    try:
        return _decode(data, width, height, strict=True)
    except ValueError as error:
        if not _HARMLESS.search(str(error)):
            raise
        # Only the first complaint is told. The decoder paints grey where data runs out.
        image, scan = _decode(data, width, height), data[scan_start(data) :]
        restarts = [marker[1] - 0xD0 for marker in _RESTART.findall(scan)]
        in_order = all(number == place % 8 for place, number in enumerate(restarts))
        if _END not in scan or not in_order or (image[-1, -1] == _MISSING_GREY).all():
            raise
        return image


def _decode(data: bytes, width: int = 0, height: int = 0, strict: bool = False) -> Image:
    return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height, strict=strict)


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Each JPEG as its last byte arrives, or None for one that was cut short.

    It goes by the JPEG's own markers, as cameras get multipart boundaries and lengths wrong.
    """
    held, searched, unused = bytearray(), 0, 0
    for chunk in chunks:
        held += chunk
        unused += len(chunk)
        while (start := held.find(_START)) >= 0:
            del held[:start]
            if (scan := scan_start(held)) is None:
                break
            marker = _START_OR_END.search(held, max(scan, searched))
            if marker is None:
                searched = len(held) - 1
                break
            is_whole = marker[0] == _END
            yield bytes(held[: marker.end()]) if is_whole else None
            del held[: marker.end() if is_whole else marker.start()]
            searched = unused = 0
        else:
            del held[: 1 - len(_START)]
        if unused > MAX_JPEG_BYTES:
            raise CameraError(
                f"The camera sent {MAX_JPEG_BYTES // 10**6} MB without a whole JPEG. "
                "Choose an MJPEG stream of about 1280×720."
            )


def scan_start(jpeg: bytes | bytearray) -> int | None:
    """Where the headers end, which may hold a thumbnail. None if they have not all arrived."""
    at = 2
    while at + 4 <= len(jpeg):
        if jpeg[at] != 0xFF or jpeg[at + 1] in (_SCAN, 0xD8, 0xD9):
            return at
        at += 1 if jpeg[at + 1] == 0xFF else 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return None
