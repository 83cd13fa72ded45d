"""A sheet's rows to the people that they describe."""

import re
from collections.abc import Mapping

from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import Changes, changed
from edgeface.gallery.dates import DateOrder, evident_order, parse_date
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.people import Person, Roster, name_key, new_person
from edgeface.gallery.sheet import Row, Sheet

_SHOWN_PROBLEMS = 20
_YES = {"yes", "y", "true", "t", "1", "x", "on", "✓", "ja", "wahr", "oui", "vrai", "verdadero"}
_NO = {"no", "n", "false", "f", "0", "off", "nein", "falsch", "non", "faux", "falso"}
_STATES = {"enabled": True, "active": True, "disabled": False, "inactive": False}
_AS_A_NUMBER = re.compile(
    r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d+\.0+|\d{1,3}([\s.'’]\d{3})+|[０-９]+"
)
_TOTALS = ("total", "totals", "total:", "grand total", "subtotal")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)")


def plan_import(
    sheet: Sheet, roster: Roster, sync: bool = False, order: DateOrder | None = None
) -> list[Person]:
    """Everyone as the sheet would have them. Raises with all the lines that are wrong."""
    if not sheet.rows:
        raise EdgefaceError(f"{sheet.file} lists nobody. Put one person on each line.")
    dates = (row.cells.get(column, "") for row in sheet.rows for column in ("start", "end"))
    order = order or evident_order(dates)
    listed: dict[str, tuple[int, Person]] = {}
    problems = []
    for row in sheet.rows:
        try:
            person = _person(row, sheet, roster, order)
            line, first = listed.setdefault(name_key(person.name), (row.line, person))
            if (first.badges, first.access) != (person.badges, person.access):
                raise EdgefaceError(f"{person.name!r} is also on line {line}. Keep one of them.")
        except EdgefaceError as error:
            problems.append(f"line {row.line}: {error}")
    if problems:
        raise EdgefaceError(_report(sheet, problems))
    absent = [person for person in roster if sync and name_key(person.name) not in listed]
    return [person for _, person in listed.values()] + [
        changed(person, {"enabled": False}) for person in absent
    ]


def _report(sheet: Sheet, problems: list[str]) -> str:
    lines = [f"Nothing was imported from {sheet.file}:", *problems[:_SHOWN_PROBLEMS]]
    if len(problems) > _SHOWN_PROBLEMS:
        lines.append(f"and {len(problems) - _SHOWN_PROBLEMS} more lines.")
    if any("year-month-day" in problem for problem in problems):
        lines.append("For dates like 01/02/27, add --date-order dmy or --date-order mdy.")
    return "\n  ".join(lines)


def _person(row: Row, sheet: Sheet, roster: Roster, order: DateOrder | None) -> Person:
    if row.overflows:
        raise EdgefaceError("It has more cells than the heading. Quote text that holds a comma.")
    if broken := next(filter(_SPREADSHEET_ERROR.fullmatch, row.cells.values()), None):
        raise EdgefaceError(f"{broken!r} is a spreadsheet's error, not a value. Fix the cell.")
    name = _name(row.cells)
    person = roster.by_name(name)
    if not person and name_key(name) in _TOTALS:
        raise EdgefaceError("This is a line of totals, not a person. Delete it.")
    if not person and sheet.guessed_encoding and not name.isascii():
        raise EdgefaceError(
            f"The file is not UTF-8, and {name!r} is a guess. If it is right, add "
            f"--encoding {sheet.guessed_encoding}. If not, save the file as 'CSV UTF-8'."
        )
    person = person or new_person(name)
    return changed(person, _changes(row.cells, person, order))


def _name(cells: Mapping[str, str]) -> str:
    if "first name" in cells and cells.get("name"):
        return cells["name"]
    first = cells.get("first name", cells.get("name", ""))
    last = cells.get("last name", "")
    return first if name_key(first).endswith(f" {name_key(last)}") else f"{first} {last}".strip()


def _changes(cells: Mapping[str, str], person: Person, order: DateOrder | None) -> Changes:
    """An empty cell clears a value, but never enables or disables anyone."""
    changes: Changes = {}
    if "badges" in cells:
        changes["badges"] = _badges(cells["badges"], person)
    if "start" in cells:
        changes["start"] = parse_date(cells["start"], order)
    if "end" in cells:
        changes["end"] = parse_date(cells["end"], order)
    if "hours" in cells:
        changes["hours"] = parse_hours(cells["hours"].replace("\n", " "))
    votes = [
        _STATES[text] if text in _STATES else _is_yes(text) == (column == "enabled")
        for column in ("enabled", "disabled")
        if (text := cells.get(column, "").lower())
    ]
    if votes:
        changes["enabled"] = all(votes)
    return changes


def _is_yes(text: str) -> bool:
    if text not in _YES | _NO:
        raise EdgefaceError(f"{text[:80]!r} is neither yes nor no. Write one of those.")
    return text in _YES


def _badges(cell: str, person: Person) -> list[str]:
    if cell == "; ".join(person.badges):
        return list(person.badges)
    badges = [badge.strip() for badge in re.split(r"[;|\n]|, ", cell) if badge.strip()]
    for badge in set(badges) - set(person.badges):
        if "," in badge or badge.lower() in ("n/a", "na", "none", "null", "nan", "-"):
            raise EdgefaceError(
                f"{badge[:80]!r} is not a clear badge. Separate badges with semicolons, "
                "and leave the cell empty for none."
            )
        shortened = [old for old in person.badges if old.lstrip("0") == badge and old not in badges]
        if shortened or _AS_A_NUMBER.fullmatch(badge):
            raise EdgefaceError(
                f"The badge {badge[:80]!r} was formatted as a number, which can lose digits and "
                "leading zeros. Format the column as text in the spreadsheet, and enter it again."
            )
    return badges
