"""The lists that a user may give with the photos: pairs, doubtful names and groups."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from edgeface.errors import EdgefaceError
from edgeface.gallery.people import name_key

MAX_BYTES = 20 * 2**20
MAX_FOLDS = 100
MAX_DOUBTFUL_PAIRS = 1000
MAX_GROUPS = 100

Photo = tuple[str, str]  # a person's folder, and a file name without its extension


@dataclass(frozen=True)
class ListedPair:
    fold: int
    first: Photo
    second: Photo


def read_pairs(path: Path) -> list[ListedPair]:
    """After `folds count`, each fold has `count` lines `name i j` and as many `name i name j`."""
    lines = _lines(path)
    header = lines[0][1] if lines else []
    if len(header) not in (1, 2) or not all(map(_is_number, header)):
        raise EdgefaceError(
            f"{path} must start with the number of folds and of same-person pairs in each, "
            "such as: 10 300"
        )
    folds, count = (1, int(header[0])) if len(header) == 1 else map(int, header)
    if not 1 <= folds <= MAX_FOLDS or count == 0 or len(lines) - 1 != 2 * folds * count:
        raise EdgefaceError(
            f"{path} has {len(lines) - 1:,} pairs, but its first line promises {folds} folds "
            f"(at most {MAX_FOLDS}) of {count} + {count}. Correct that line or complete the file."
        )
    return [
        ListedPair(index // (2 * count), *_photos(fields, f"{path}, line {number}"))
        for index, (number, fields) in enumerate(lines[1:])
    ]


def read_doubtful(path: Path) -> list[tuple[str, str]]:
    """Two folder names on each line."""
    lines = _lines(path)
    if not 1 <= len(lines) <= MAX_DOUBTFUL_PAIRS:
        raise EdgefaceError(
            f"{path} must list 1 to {MAX_DOUBTFUL_PAIRS:,} pairs of names, and has {len(lines):,}."
        )
    for number, fields in lines:
        if len(fields) != 2 or fields[0] == fields[1]:
            raise EdgefaceError(
                f"{path}, line {number}: expected the folder names of two people. "
                "Put a tab or a comma between names that have spaces."
            )
    return [(fields[0], fields[1]) for _, fields in lines]


def read_groups(path: Path) -> dict[str, set[str]]:
    """A CSV file: a person's folder or a photo's file, then a label under each other heading.

    Gives the folders and files of each group, such as "age: 3-9".
    """
    lines = [(n, line) for n, line in enumerate(_text(path).split("\n"), 1) if line.strip(" ,;\t")]
    separator = max(",;\t", key=lambda each: lines[0][1].count(each) if lines else 0)
    try:
        rows = [
            (n, [cell.strip() for cell in next(csv.reader([line], delimiter=separator))])
            for n, line in lines
        ]
    except csv.Error as error:
        raise EdgefaceError(f"{path} is not a CSV file: {error}.") from error
    headings = rows[0][1] if rows else []
    if len(rows) < 2 or not any(headings[1:]):
        raise EdgefaceError(
            f"{path} must start with a heading such as `person,age,gender`, "
            "and then have a row for each person's folder, or for each photo."
        )
    groups: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}  # `Female` and `female` are one group
    for number, (who, *labels) in rows[1:]:
        if any(labels[len(headings) - 1 :]):
            raise EdgefaceError(f"{path}, line {number}: there are more cells than headings.")
        for heading, label in zip(headings[1:], labels, strict=False):
            if heading and label:
                group = f"{heading}: {label}"
                groups[spellings.setdefault(name_key(group), group)].add(who.replace("\\", "/"))
    if len(groups) > MAX_GROUPS:
        raise EdgefaceError(
            f"{path} has {len(groups):,} different labels, and {MAX_GROUPS} is the most. "
            "Leave out columns such as names, and give ages as ranges."
        )
    return dict(sorted(groups.items()))


def _photos(fields: list[str], where: str) -> tuple[Photo, Photo]:
    if len(fields) == 3:
        fields = [fields[0], fields[1], fields[0], fields[2]]
    if len(fields) != 4 or not (_is_number(fields[1]) and _is_number(fields[3])):
        raise EdgefaceError(f"{where}: expected `name i j` or `name i name j`.")
    first, second = ((name, f"{name}_{int(i):04}") for name, i in (fields[:2], fields[2:]))
    return first, second


def _is_number(field: str) -> bool:
    return field.isdecimal() and len(field) <= 9


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise EdgefaceError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise EdgefaceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > MAX_BYTES:
        raise EdgefaceError(f"{path} is over {MAX_BYTES >> 20} MB, too large for a list.")
    return text


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """The number and the fields of each line that is neither empty nor a comment."""
    lines = ((number, _fields(line)) for number, line in enumerate(_text(path).split("\n"), 1))
    return [(number, fields) for number, fields in lines if fields and fields[0][0] != "#"]


def _fields(line: str) -> list[str]:
    # Names may hold spaces, or even commas, so only the strongest separator on a line counts.
    separator = next((each for each in "\t;," if each in line.strip()), r"\s")
    fields = (field.strip().strip('"') for field in re.split(separator, line))
    return [field for field in fields if field]
