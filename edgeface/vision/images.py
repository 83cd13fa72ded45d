"""Photos on disk to pixels."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from edgeface.errors import EdgefaceError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

    from edgeface.vision.face import Image

MAX_SIDE_PX = 2560  # larger photos are reduced to between half of this and this
MAX_PIXELS = 70_000_000
MAX_JPEG_PIXELS = 130_000_000  # a JPEG is decoded at a fraction of its size

# Pillow knows more, but some of those start other programs and none comes from a camera.
_COMMON_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF")
_RARE_FORMATS = ("WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
_PHOTO_SUFFIX = re.compile(r"\.(jpe?g?|jfif|mpo|png|p[gpn]m|bmp|gif|webp|tiff?|avif|hei[cf]|jp2)")
_JUNK = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})


class ImageError(EdgefaceError):
    """A file that cannot be read as a photo."""


def read_image(source: Path | BinaryIO, name: str | None = None) -> "Image":
    """An upright BGR picture, whatever the file's format, depth or orientation."""
    import cv2
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    name = name or (str(source) if isinstance(source, Path) else "The photo")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            pixels = np.asarray(_decode(_open(file)))
    except UnidentifiedImageError:
        raise ImageError(
            f"{name} is not a photo, or is damaged. Use JPEG, PNG, HEIC, WebP or the like."
        ) from None
    except DecompressionBombError:
        raise ImageError(
            f"{name} has too many pixels. Reduce it to {MAX_PIXELS // 10**6} megapixels or fewer."
        ) from None
    except Exception as error:  # Pillow's decoders raise many kinds on a broken file
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"Cannot read {name}: {error.strerror}.") from None
        raise ImageError(f"{name} is damaged or cut short ({error}). Copy it again.") from None
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)


def find_photos(path: Path) -> list[Path]:
    """A file itself, or the photos in and below a folder, in natural order.

    A file counts if its name or its first bytes say so. A broken `.jpg` is therefore listed, and
    reading it says what is wrong.
    """
    if not path.is_dir():
        return [path]
    return [file for file in _walk(path) if _is_photo(file)]


def find_people(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name and photos. Subfolders without a photo are left out."""
    people = {entry.name: find_photos(Path(entry)) for entry in _entries(folder) if entry.is_dir()}
    return {name: photos for name, photos in people.items() if photos}


def _open(file: BinaryIO) -> "Picture":
    from PIL import Image, UnidentifiedImageError

    warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd metadata, and sizes checked here
    try:
        return Image.open(file, formats=_COMMON_FORMATS)
    except UnidentifiedImageError:
        _load_rare_formats()
        return Image.open(file, formats=[kind for kind in _RARE_FORMATS if kind in Image.OPEN])


@cache
def _load_rare_formats() -> None:
    from PIL import Image
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _decode(picture: "Picture") -> "Picture":
    """Upright 8-bit grey or RGB, no longer than `MAX_SIDE_PX`."""
    from PIL import Image, ImageOps

    limit = MAX_JPEG_PIXELS if picture.format in ("JPEG", "MPO") else MAX_PIXELS
    if picture.width * picture.height > limit or max(picture.size) > 65_535:
        raise Image.DecompressionBombError
    halvings = (_reduction(picture) - 1).bit_length()
    if halvings and picture.format in ("JPEG", "MPO"):
        picture.draft(None, (picture.width >> halvings or 1, picture.height >> halvings or 1))
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    picture = _flatten(_eight_bits(picture))
    return picture.reduce(factor) if (factor := _reduction(picture)) > 1 else picture


def _reduction(picture: "Picture") -> int:
    return -(-max(picture.size) // MAX_SIDE_PX)


def _eight_bits(picture: "Picture") -> "Picture":
    """Pillow's own conversion clips deep grey at 255, which leaves a white picture."""
    from PIL import Image

    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.nan_to_num(np.array(picture, np.float32), copy=False, posinf=0, neginf=0)
    peak = float(values.max())
    # Sensors often store 10 to 14 bits in 16, and floats run to 1 or to 255.
    white = 1 if picture.mode == "F" and peak <= 1 else 2 ** max(8, int(peak).bit_length()) - 1
    values *= 255 / white
    return Image.fromarray(values.clip(0, 255, out=values).round(out=values).astype(np.uint8))


def _flatten(picture: "Picture") -> "Picture":
    """What is transparent becomes white, as a viewer shows it."""
    from PIL import Image

    if picture.has_transparency_data:
        front = picture if picture.mode == "RGBA" else picture.convert("RGBA")
        picture = Image.new("RGB", front.size, "white")
        picture.paste(front, mask=front)
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _is_photo(file: Path) -> bool:
    if _PHOTO_SUFFIX.fullmatch(file.suffix.lower()):
        return True
    from PIL.Image import DecompressionBombError

    try:
        with file.open("rb") as opened:
            _open(opened)
    except DecompressionBombError:
        return True
    except Exception:
        return False
    return True


def _walk(folder: Path) -> Iterator[Path]:
    pending, seen = [(folder, True)], set()
    while pending:
        path, is_folder = pending.pop()
        if not is_folder:
            yield path
        elif (real := path.resolve()) not in seen:  # links may form a loop
            seen.add(real)
            pending += [(Path(entry), entry.is_dir()) for entry in reversed(_entries(path))]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(filter(_is_wanted, entries), key=_natural_order)
    except OSError as error:
        raise ImageError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name.lower() in _JUNK or entry.name == "lost+found":
        return False
    return Path(entry).exists() if entry.is_symlink() else entry.is_file() or entry.is_dir()


def _natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", entry.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], entry.name
