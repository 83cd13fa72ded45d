"""CSV files as spreadsheets save them, and as they are safe to open in one."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TextIO

from edgeface.errors import EdgefaceError

MAX_BYTES = 10_000_000
MAX_LINES = 200_000
MAX_CELLS = 2_000_000
MAX_PEOPLE = 50_000
_TITLES = {
    "name": "name, full name, person, member, employee, employee name, display name",
    "first name": "first name, given name, forename",
    "last name": "last name, family name, surname",
    "member_id": "member id, member number, member no, membership id, membership number, "
    "membership no, employee id, employee number, employee no, staff id, staff number, staff no",
    "badges": "badge, badges, badge id, badge ids, badge number, badge no, card, card id, "
    "card number, fob, rfid",
    "enabled": "enabled, active",
    "disabled": "disabled, inactive, blocked",
    "status": "status, member status, membership status, employee status, employment status, "
    "account status",
    "start": "start, start date, starts, from, valid from, first day",
    "end": "end, end date, ends, to, until, valid to, valid until, expires, expiry, expiry date, "
    "expiration, expiration date, last day, leaving date, termination date",
    "hours": "hours, weekly hours, access hours, schedule",
    "doors": "doors, door, door ids, allowed doors",
    "": "id, faces",  # written by `gallery list --csv`, and not for changing
}
_COLUMNS = {t.replace(" ", ""): column for column, ts in _TITLES.items() for t in ts.split(",")}
# A column with one of these in its heading may say who is kept out, so it is never just ignored.
_ABOUT_ACCESS = {
    "status": r"status|\b(in|de)?activ(e|ated)\b|enabled|disabled|suspen|blocked|revoked|banned",
    "end": r"expir|until|terminat|\bends?\b|\bleav(e|er|ing)\b|\bleft\b|\bvalid",
    "start": r"\bstarts?\b",
    "hours": r"\bhours\b|schedule",
    "doors": r"\bdoors?\b",
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r']")
# Where a semicolon separates cells, a spreadsheet starts a new one in the middle of ours.
_FORMULA_INSIDE = re.compile(r"(?<=[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]  # by column
    overflows: bool  # has a value under no heading
    missing: tuple[str, ...]  # columns that it stops short of
    after_gap: bool  # follows an empty line


@dataclass(frozen=True)
class Sheet:
    file: Path
    rows: Sequence[Row]
    ignored: Sequence[str]  # headings that mean nothing here
    guessed_encoding: str | None  # for a file that is not Unicode


def read_sheet(file: Path, encoding: str | None = None) -> Sheet:
    text, guessed = _read_text(file, encoding)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise EdgefaceError(f"{file} has over {MAX_LINES:,} lines. Split it up.")
    lines = io.StringIO(text, newline=None).readlines()
    start, delimiter, titles = _find_heading(file, lines)
    if text.count(delimiter) > MAX_CELLS:
        raise EdgefaceError(f"{file} has over {MAX_CELLS:,} cells. Delete columns, or split it up.")
    columns, rows, after_gap = _columns(file, titles), [], False
    for line, cells in _records(file, lines, start + 1, delimiter):
        is_empty = not "".join(cells).strip()
        if not is_empty and [cell.strip() for cell in cells] != titles:  # as on each printed page
            rows.append(_row(line, cells, columns, after_gap))
        after_gap = is_empty
        if len(rows) > MAX_PEOPLE:
            raise EdgefaceError(f"{file} lists over {MAX_PEOPLE:,} people. Split it up.")
    ignored = [title for title in titles if title and _key(title) not in _COLUMNS]
    return Sheet(file, rows, ignored, guessed)


def write_sheet(out: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(out, lineterminator="\r\n")
    writer.writerow(columns)
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)


def _row(line: int, cells: list[str], columns: list[str], after_gap: bool) -> Row:
    missing = tuple(filter(None, columns[len(cells) :]))
    named = {name: _plain(cell) for name, cell in zip(columns, cells, strict=False) if name}
    overflows = bool("".join(cells[len(columns) :]).strip())
    return Row(line, named | dict.fromkeys(missing, ""), overflows, missing, after_gap)


def _inert(value: object) -> object:
    if not isinstance(value, str) or value.isalnum():
        return value
    value = _FORMULA_INSIDE.sub("'", value)
    return f"'{value}" if _FORMULA.match(value) else value


def _plain(cell: str) -> str:
    """Undo the ways of marking a cell as text: ="007" and '007."""
    cell = re.sub(r"(?<=;)'(?=[\s\"]*[=+\-@＝＋－＠])", "", cell.strip())
    if quoted := re.fullmatch(r'="([^"]*)"', cell):
        return quoted[1]
    marked = cell.startswith("'") and (cell[1:2].isdigit() or _FORMULA.match(cell[1:]))
    return cell[1:] if marked else cell


def _read_text(file: Path, encoding: str | None) -> tuple[str, str | None]:
    from charset_normalizer import from_bytes

    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise EdgefaceError(f"Cannot read {file}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise EdgefaceError(f"{file} is over {MAX_BYTES // 10**6} MB. Split it up.")
    allowed = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    fitting = from_bytes(content, cp_isolation=allowed, threshold=99, preemptive_behaviour=False)
    found = min(fitting, key=lambda match: not match.encoding.startswith("utf"), default=None)
    if found is None or "\0" in str(found):
        raise EdgefaceError(
            f"{file} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8' in the spreadsheet."
        )
    return str(found), None if encoding or found.encoding.startswith("utf") else found.encoding


def _find_heading(file: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The early line with the most known titles, as titles and notes may stand above it."""
    best, heading = 0, None
    for index, line in enumerate(islice(lines, 30)):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            known = {_COLUMNS.get(_key(cell)) for cell in cells} - {None}
            if known & {"name", "last name"} and len(known) > best:
                best, heading = len(known), (index, delimiter, [cell.strip() for cell in cells])
    if not heading:
        raise EdgefaceError(
            f"{file} has no column headed 'name'. Begin it with a line such as: "
            "name,badges,enabled,start,end,hours,doors"
        )
    return heading


def _key(title: str) -> str:
    return re.sub(r"\(.*?\)|[\W_]", "", title.lower())


def _columns(file: Path, titles: list[str]) -> list[str]:
    columns = [_COLUMNS.get(_key(title), "") for title in titles]
    for title, column in zip(titles, columns, strict=True):
        if _key(title) not in _COLUMNS and (likely := _likely_column(title)):
            raise EdgefaceError(
                f"{file} has a column {title!r}. Head it {likely.replace('_', ' ')!r} if it is "
                "that. Only if it has no bearing on who may come in, head it 'notes'."
            )
        if column and columns.count(column) > 1:
            raise EdgefaceError(f"{file} has two columns for {column!r}. Keep one.")
    return columns


def _likely_column(title: str) -> str | None:
    """Ignoring a misspelt "end date" would let people in for ever."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", title).lower()
    about = [column for column, signs in _ABOUT_ACCESS.items() if re.search(signs, words)]
    near = get_close_matches(_key(title), _COLUMNS, n=1, cutoff=0.8)
    return _COLUMNS[near[0]] if near and not about else next(iter(about), None)


def _records(
    file: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            quotes = "".join(lines[line - 1 : start + reader.line_num]).count('"')
            if quotes % 2 and "\n" in "".join(cells):
                raise csv.Error("a quotation mark is not closed")
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise EdgefaceError(f"{file}, line {line}: {error}. Save it again as CSV.") from None
