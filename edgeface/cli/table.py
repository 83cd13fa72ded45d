"""Plain aligned columns, quick enough for a hundred thousand rows."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns that are empty throughout are left out."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    padded = [_padded(column) for column in columns]
    sys.stdout.writelines("  ".join(cells).rstrip() + "\n" for cells in zip(*padded, strict=True))


def _padded(column: Sequence[str]) -> list[str]:
    widths = [len(cell) if cell.isascii() else sum(map(_width, cell)) for cell in column]
    room = min(max(widths), 40)
    return [cell + " " * (room - width) for cell, width in zip(column, widths, strict=True)]


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
