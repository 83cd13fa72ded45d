"""Text for a terminal: aligned columns, quick enough for a hundred thousand rows."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

WIDEST_PADDED = 40
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a file or a folder, with what would steer a terminal escaped."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def table_lines(
    headings: Sequence[str], rows: Iterable[Sequence[str]], gap: str = "  "
) -> Iterator[str]:
    """Columns that are empty throughout are left out."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    return (gap.join(cells).rstrip() for cells in zip(*map(_padded, columns), strict=True))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    sys.stdout.writelines(line + "\n" for line in table_lines(headings, rows))


def _padded(column: Sequence[str]) -> list[str]:
    widths = [len(cell) if cell.isascii() else sum(map(_width, cell)) for cell in column]
    room = min(max(widths), WIDEST_PADDED)
    return [cell + " " * (room - width) for cell, width in zip(column, widths, strict=True)]


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
