"""A photo's bytes to pixels, in no more memory than a Pi can spare."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from io import BytesIO
from threading import Lock
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, UnidentifiedImageError
from PIL.Image import Image as PillowImage

from edgeface.heap import trim_heap
from edgeface.vision.face import Image

MAX_SIDE_PX = 2560  # larger photos are reduced to between half of this and this
MAX_JPEG_PIXELS = 130_000_000
MAX_FILE_BYTES = 100_000_000
# With the networks and the result, a process stays under 400 MB.
MAX_DECODING_BYTES = 200_000_000
MAX_HEIF_DECODING_BYTES = 240_000_000  # for a phone's 48 megapixels
ONE_AT_A_TIME_BYTES = 30_000_000
BAND_PIXELS = 500_000

# Pillow knows more, but some of those start other programs and none comes from a camera.
_COMMON_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF")
_RARE_FORMATS = ("WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
# What a decoder holds at its peak, measured. The others hold just the picture.
_BYTES_PER_PIXEL = {"WEBP": 17, "AVIF": 18, "JPEG2000": 26, "GIF": 6}
# For each EXIF orientation: whether to swap rows and columns, and then how to flip.
_UPRIGHT = {2: (0, 1), 3: (0, -1), 4: (0, 0), 5: (1, None), 6: (1, 1), 7: (1, -1), 8: (1, 0)}
_turn = Lock()

warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd metadata, and sizes checked here


class TooLargeError(Exception):
    """Its text says so and what to do, and follows the file's name."""


def decode(file: BinaryIO) -> tuple[Image, float]:
    """The upright picture, and how many of the file's pixels lie along one of its own."""
    if not file.seekable():
        file = BytesIO(file.read(MAX_FILE_BYTES + 1))
    with ExitStack() as turn:
        turn.enter_context(_turn)  # a large photo keeps it, and the other threads wait and go idle
        file_bytes = file.seek(0, os.SEEK_END)
        picture = open_header(file)
        pixels, longest = picture.width * picture.height, max(picture.size)
        needed = pixels * _bytes_per_pixel(picture, file) + file_bytes
        allowed = MAX_HEIF_DECODING_BYTES if picture.format == "HEIF" else MAX_DECODING_BYTES
        if needed > allowed or pixels > MAX_JPEG_PIXELS or longest > 65_535:
            raise TooLargeError(
                f"has too many pixels to read in a Pi's memory: {pixels / 1e6:,.0f} million, as "
                f"{'progressive ' * _is_progressive(picture, file)}{picture.format}. "
                "Reduce it to 6 megapixels, or save it as an ordinary JPEG."
            )
        if needed > ONE_AT_A_TIME_BYTES:
            trim_heap()
        else:
            turn.close()
        image = _pixels(picture, file)
        del picture  # before the next one may start
    return image, longest / max(image.shape[:2])


def open_header(file: BinaryIO) -> PillowImage:
    """Raises `UnidentifiedImageError` for what is no photo."""
    if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise TooLargeError(f"is larger than {MAX_FILE_BYTES // 10**6} MB. Save it as a JPEG.")
    try:
        try:
            return PIL.Image.open(file, formats=_COMMON_FORMATS)
        except UnidentifiedImageError:
            return PIL.Image.open(file, formats=_rare_formats())
    except PIL.Image.DecompressionBombError:
        raise TooLargeError("has too many pixels. Reduce it to 6 megapixels.") from None


@cache
def _rare_formats() -> list[str]:
    from pillow_heif import register_heif_opener

    PIL.Image.init()
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return [kind for kind in _RARE_FORMATS if kind in PIL.Image.OPEN]


def _bytes_per_pixel(picture: PillowImage, file: BinaryIO) -> float:
    stored = 1 if picture.mode in ("1", "L", "P") else 2 if "16" in picture.mode else 4
    if picture.format in ("JPEG", "MPO"):
        shrunk = stored / 4 ** min(_halvings(picture), 3)
        if not _is_progressive(picture, file):
            return shrunk
        samples = [across * down for _, across, down, _ in picture.layer]  # type: ignore[attr-defined]
        return shrunk + 2 * sum(samples) / max(samples)
    if picture.format == "HEIF":
        planes = {420: 1.5, 422: 2}.get(picture.info.get("chroma", 444), 3)
        planes += picture.has_transparency_data
        deep = picture.info.get("bit_depth", 8) > 8
        return (planes + len(picture.getbands())) * (2.6 if deep else 1.05)
    if picture.format == "TIFF":  # it may be one compressed strip, and Pillow turns a copy upright
        bits = picture.tag_v2.get(ExifTags.Base.BitsPerSample, (8,))  # type: ignore[attr-defined]
        return stored + max(max(bits) * len(picture.getbands()) / 8, 4)
    return _BYTES_PER_PIXEL.get(str(picture.format), stored)


def _is_progressive(picture: PillowImage, file: BinaryIO) -> bool:
    """Whether it is a JPEG in several scans, whose decoder keeps every coefficient."""
    if picture.format not in ("JPEG", "MPO"):
        return False
    file.seek(2)
    while len(head := file.read(5)) == 5 and head[0] == 0xFF and head[1] not in (0xDA, 0xFF):
        file.seek(max(int.from_bytes(head[2:4]), 2) - 3, os.SEEK_CUR)
    every_channel = head[:2] == b"\xff\xda" and head[4:] == bytes([len(picture.getbands())])
    return "progressive" in picture.info or not every_channel


def _halvings(picture: PillowImage) -> int:
    return (_reduction(picture.size) - 1).bit_length()


def _reduction(size: tuple[int, int]) -> int:
    return -(-max(size) // MAX_SIDE_PX)


def _pixels(picture: PillowImage, file: BinaryIO) -> Image:
    if picture.format == "HEIF":  # Pillow would hold a second copy, too much for a phone's 48 MP
        from pillow_heif import open_heif

        file.seek(0)
        rows = np.asarray(open_heif(file))
        size = rows.shape[1], rows.shape[0]
        return _reduced(size, lambda top, end: PIL.Image.fromarray(rows[top:end]))
    if halvings := _halvings(picture):  # only a JPEG heeds this
        picture.draft(None, (picture.width >> halvings or 1, picture.height >> halvings or 1))
    picture.load()
    image = _reduced(picture.size, lambda top, end: picture.crop((0, top, picture.width, end)))
    swap, flip = _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1), (0, None))
    image = cv2.transpose(image) if swap else image
    return image if flip is None else cv2.flip(image, flip, image)


def _reduced(size: tuple[int, int], cut: Callable[[int, int], PillowImage]) -> Image:
    """BGR, no longer than `MAX_SIDE_PX`. Band by band, since each conversion makes a copy."""
    (width, height), factor = size, _reduction(size)
    rows = max(BAND_PIXELS // width // factor, 1) * factor

    def bands() -> Iterator[PillowImage]:
        return (cut(top, min(top + rows, height)) for top in range(0, height, rows))

    white = _white(bands()) if cut(0, 1).mode.startswith(("I", "F")) else None
    image = np.empty((-(-height // factor), -(-width // factor), 3), np.uint8)
    for index, band in enumerate(bands()):
        band = _flatten(_eight_bits(band, white) if white else band)
        pixels = np.asarray(band.reduce(factor) if factor > 1 else band)
        code = cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR
        cv2.cvtColor(pixels, code, image[index * rows // factor :][: len(pixels)])
    return image


def _values(band: PillowImage) -> Image:
    return np.nan_to_num(np.array(band, np.float32), copy=False, posinf=0, neginf=0)


def _white(bands: Iterator[PillowImage]) -> int:
    """Sensors often store 10 to 14 bits in 16, and floats run to 1 or to 255."""
    peak, mode = max((float(_values(band).max()), band.mode) for band in bands)
    return 1 if mode == "F" and peak <= 1 else int(2 ** max(8, int(peak).bit_length()) - 1)


def _eight_bits(band: PillowImage, white: int) -> PillowImage:
    """Pillow's own conversion clips deep grey at 255, which leaves a white picture."""
    values = (_values(band) * (255 / white)).clip(0, 255)
    return PIL.Image.fromarray(values.round().astype(np.uint8))


def _flatten(band: PillowImage) -> PillowImage:
    """What is transparent becomes white, as a viewer shows it."""
    if band.has_transparency_data:
        front = band.convert("RGBA")
        band = PIL.Image.new("RGB", front.size, "white")
        band.paste(front, mask=front)
    return band if band.mode in ("L", "RGB") else band.convert("RGB")
