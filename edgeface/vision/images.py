"""Photos and videos on disk: finding them, telling whose they are, and reading a photo."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from edgeface.errors import EdgefaceError

if TYPE_CHECKING:
    from edgeface.vision.face import Image

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}
)
_PHOTO_SUFFIX = re.compile(r"\.(jpe?g?|jfif|mpo|png|p[gpn]m|bmp|gif|webp|tiff?|avif|hei[cf]|jp2)")
_JUNK = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})
_COPY_MARK = re.compile(r"([ _.-]+([0-9]{1,2}|copy)| ?\([0-9]+\))+$", re.IGNORECASE)
_NOBODYS_NAME = re.compile(
    r"[\W\d_]*|[0-9a-f-]{20,}|(screen ?shot|whatsapp|signal-).*"
    r"|_?(img|dscn?f?|pxl|mvimg|vid|mov|dji|gopr|win|p|pic)[ _-]*e?[0-9].*"
    r"|(picture|photo|image|video|scan|untitled|unknown|unnamed|download|capture|frame|selfie"
    r"|portrait|logo|cover|folder|group|team|staff)([ _-]*\(?[0-9].*)?",
    re.IGNORECASE,
)
_FOREIGN = "a link to a folder above it or to another person's files, so it is not followed"

Skipped = list[tuple[Path, str]]  # and why


class ImageError(EdgefaceError):
    """A file that cannot be read as a photo."""


@dataclass(frozen=True)
class Survey:
    people: dict[str, list[Path]] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=list)


def read_image(source: Path | BinaryIO, name: str | None = None) -> "Image":
    """An upright BGR picture, whatever the file's format, depth or orientation."""
    return read_photo(source, name)[0]


def read_photo(source: Path | BinaryIO, name: str | None = None) -> tuple["Image", float]:
    """The same, and the factor by which it was reduced."""
    from PIL import UnidentifiedImageError

    from edgeface.vision.decoding import TooLargeError, decode

    name = name or (str(source) if isinstance(source, Path) else "The photo")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            return decode(file)
    except UnidentifiedImageError:
        raise ImageError(
            f"{name} is not a photo, or is damaged. Use JPEG, PNG, HEIC, WebP or the like."
        ) from None
    except TooLargeError as error:
        raise ImageError(f"{name} {error}") from None
    except MemoryError:
        raise ImageError(f"{name} does not fit in the free memory. Reduce it.") from None
    except Exception as error:  # Pillow's decoders raise many kinds on a broken file
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"Cannot read {name}: {error.strerror}.") from None
        raise ImageError(f"{name} is damaged or cut short ({error}). Copy it again.") from None


def find_photos(path: Path) -> list[Path]:
    """A file itself, or the photos in and below a folder, in natural order.

    A file counts if its name or its first bytes say so. A broken `.jpg` is therefore listed, and
    reading it says what is wrong.
    """
    return list(filter(_is_photo, _walk(path, lambda _: False, []))) if path.is_dir() else [path]


def find_people(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name and photos. Subfolders without a photo are left out."""
    found = _holdings(folder, _is_photo, [])
    return {path.name: photos for path, photos in found if photos and path.is_dir()}


def survey_person(path: Path) -> tuple[list[Path], Skipped]:
    """A file itself, or a folder's photos and videos. Other people's may lie beside it."""
    if not path.is_dir():
        return [path], []
    beside, skipped = path.resolve().parent, Skipped()
    files = _walk(path, lambda target: target.is_dir() and target.is_relative_to(beside), skipped)
    return list(filter(_is_photo_or_video, files)), skipped


def survey_people(folder: Path) -> Survey:
    """Photos and videos by name, from a subfolder for each person or from files such as Ann.jpg."""
    survey, loose = Survey(), []
    for path, files in _holdings(folder, _is_photo_or_video, survey.skipped):
        if not path.is_dir():
            loose += files
        elif files:
            survey.people[path.name] = files
        else:
            survey.skipped.append((path, "it holds no photo and no video"))
    stems = {file: (file.stem if _has_known_suffix(file) else file.name).strip() for file in loose}
    names = {name.casefold(): name for name in [*reversed(stems.values()), *survey.people]}
    for file, stem in stems.items():
        # "Ann 2" is Ann only beside an Ann: "Guest 1" and "Guest 2" are two people.
        name = names.get(_COPY_MARK.sub("", stem).casefold(), names[stem.casefold()])
        if name not in survey.people and _NOBODYS_NAME.fullmatch(stem):
            why = "its name is not a person's: rename it, or put it in a folder with their name"
            survey.skipped.append((file, why))
        else:
            survey.people.setdefault(name, []).append(file)
    return survey


def _holdings(
    folder: Path, wanted: Callable[[Path], bool], skipped: Skipped
) -> Iterator[tuple[Path, list[Path]]]:
    """Each entry of a folder of people, with the wanted files that are its own."""
    root = folder.resolve()
    homes = {
        Path(entry): Path(entry).resolve() if entry.is_symlink() else root / entry.name
        for entry in _entries(folder)
    }
    own = {path: home for path, home in homes.items() if not root.is_relative_to(home)}
    taken = set(own.values())
    above = {parent for home in taken for parent in home.parents}

    def is_foreign(target: Path) -> bool:
        return target in above or not taken.isdisjoint([target, *target.parents])

    plain = {root / path.name for path in own}
    for path, home in homes.items():
        alias = path.is_symlink() and (home in above or not plain.isdisjoint([home, *home.parents]))
        if alias or path not in own:
            skipped.append((path, _FOREIGN))
        else:
            files = _walk(path, is_foreign, skipped) if path.is_dir() else iter([path])
            yield path, list(filter(wanted, files))


def _has_known_suffix(file: Path) -> bool:
    suffix = file.suffix.lower()
    return suffix in VIDEO_SUFFIXES or bool(_PHOTO_SUFFIX.fullmatch(suffix))


def _is_photo_or_video(file: Path) -> bool:
    return _has_known_suffix(file) or _is_photo(file)


def _is_photo(file: Path) -> bool:
    if _has_known_suffix(file):
        return file.suffix.lower() not in VIDEO_SUFFIXES
    from edgeface.vision.decoding import MAX_FILE_BYTES, TooLargeError, open_header

    try:
        with file.open("rb") as opened:
            open_header(opened)
    except TooLargeError:
        return file.stat().st_size <= MAX_FILE_BYTES
    except Exception:
        return False
    return True


def _walk(folder: Path, is_foreign: Callable[[Path], bool], skipped: Skipped) -> Iterator[Path]:
    """A link that leads out of the folder is followed, unless it leads up or `is_foreign`."""
    home, pending, seen = folder.resolve(), [(folder, True)], set()
    while pending:
        path, is_folder = pending.pop()
        target = path.resolve() if path.is_symlink() else home
        if not target.is_relative_to(home) and (_leads_up(path, target) or is_foreign(target)):
            skipped.append((path, _FOREIGN))
        elif not is_folder:
            yield path
        elif (real := path.resolve()) not in seen:  # links may form a loop
            seen.add(real)
            pending += [(Path(entry), entry.is_dir()) for entry in reversed(_entries(path))]


def _leads_up(link: Path, target: Path) -> bool:
    return any(parent.resolve().is_relative_to(target) for parent in link.absolute().parents)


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
