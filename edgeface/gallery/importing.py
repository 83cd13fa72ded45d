"""A sheet's rows to the people that they describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import Changes, as_text, changed, is_yes, split_badges
from edgeface.gallery.dates import DateOrder, evident_order, parse_date_cell
from edgeface.gallery.people import Person, Roster, clean_member_id, name_key, new_person
from edgeface.gallery.sheet import Row, Sheet

MAX_BADGES_AND_PERIODS = 300_000
_SHOWN_PROBLEMS = 20
_ACTIVE = {"active", "enabled", "current"}
_INACTIVE = {"inactive", "disabled", "blocked", "suspended", "terminated", "left", "former"}
_INACTIVE |= {"expired", "lapsed", "cancelled", "canceled", "archived", "deactivated"}
_AS_A_NUMBER = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d+\.0+|\d{1,3}([\s.'’]\d{3})+")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)")
_FOOTER = re.compile(
    r"\W*((grand |sub)?totals?\b.*|(page|seite|count|sum|rows|records)\W*\d.*|\d+ ?(of|/) ?\d+"
    r"|(generated|printed|exported|created|updated|report|end of|confidential|copyright)\b.*"
    r"|\d+ (rows?|records?|people|members?|employees?|entries|items?|results?)\b.*"
    r"|(source|notes?|filters?|date):.*)|.*©.*|[-=_*. ]+"
)


def plan_import(
    sheet: Sheet, roster: Roster, sync: bool = False, order: DateOrder | None = None
) -> list[Person]:
    """Everyone as the sheet would have them. Raises with all the lines that are wrong."""
    if not sheet.rows:
        raise EdgefaceError(f"{sheet.file} lists nobody. Put one person on each line.")
    dates = (row.cells.get(column, "") for row in sheet.rows for column in ("start", "end"))
    member_ids = {row.cells.get("member_id", "") for row in sheet.rows}
    reader = _RowReader(sheet, roster, order or evident_order(dates), member_ids)
    listed: dict[str, tuple[int, Person]] = {}  # by id, or by name for someone new
    problems, parts = [], 0
    for row in sheet.rows:
        try:
            person = reader.person(row)
            key = person.id if roster.by_id(person.id) else f"new {name_key(person.name)}"
            line, first = listed.setdefault(key, (row.line, person))
            same_name = name_key(first.name) == name_key(person.name)
            if not same_name or replace(person, id=first.id, name=first.name) != first:
                raise EdgefaceError(f"{person.name!r} is also on line {line}. Keep one of them.")
            parts += len(person.badges) + len(person.access.hours)
        except EdgefaceError as error:
            problems.append(f"line {row.line}: {error}")
        if parts > MAX_BADGES_AND_PERIODS:
            raise EdgefaceError(
                f"{sheet.file} has over {MAX_BADGES_AND_PERIODS:,} badges and periods of hours. "
                "Split it up."
            )
    if problems:
        raise EdgefaceError(_report(sheet, problems))
    absent = [person for person in roster if sync and person.id not in listed]
    return [person for _, person in listed.values()] + [
        changed(person, {"enabled": False}) for person in absent
    ]


@dataclass(frozen=True)
class _RowReader:
    sheet: Sheet
    roster: Roster
    order: DateOrder | None
    member_ids: set[str]  # all those in the sheet

    def person(self, row: Row) -> Person:
        if row.overflows:
            raise EdgefaceError(
                "It has more cells than the heading. Quote text that holds a comma."
            )
        if broken := next(filter(_SPREADSHEET_ERROR.fullmatch, row.cells.values()), None):
            raise EdgefaceError(f"{broken!r} is a spreadsheet's error, not a value. Fix the cell.")
        name, member_id = _name(row.cells), clean_member_id(row.cells.get("member_id"))
        if member_id and _AS_A_NUMBER.fullmatch(member_id):
            raise _formatted_as_a_number("member id", member_id)
        known = self._known(name, member_id)
        changes = _changes(row.cells, known or Person("", name), self.order)
        if not known or name_key(known.name) != name_key(name):
            self._check_new_name(name, row)
            changes["name"] = name
        if member_id:
            changes["member_id"] = member_id
        if row.missing and not (known and _has_nothing_in(known, row.missing)):
            raise EdgefaceError(
                "It has fewer cells than the heading, so it may be cut short. Give it a cell in "
                "every column, empty if need be, or delete it if it is not a person."
            )
        return changed(known or new_person(name), changes)

    def _known(self, name: str, member_id: str | None) -> Person | None:
        if member_id and (holder := self.roster.by_member_id(member_id)):
            return holder
        namesake = self.roster.by_name(name)
        if not (namesake and member_id and namesake.member_id):
            return namesake
        if namesake.member_id in self.member_ids:  # their own line may rename them
            return None
        raise EdgefaceError(
            f"{namesake.name!r} has the member id {namesake.member_id!r}, not {member_id!r}. If "
            "this is someone else, give them another name. If the id has changed, use "
            "`edgeface gallery set --member-id`."
        )

    def _check_new_name(self, name: str, row: Row) -> None:
        stands_alone = row.after_gap and row is self.sheet.rows[-1] and len(row.cells) > 1
        if _FOOTER.fullmatch(name_key(name)[:300]) or (
            stands_alone and sum(map(bool, row.cells.values())) == 1
        ):
            raise EdgefaceError(
                f"{name[:80]!r} looks like a footer or a line of totals, not a person. Delete the "
                "line. If it is a person, add them with `edgeface enroll` first."
            )
        if (encoding := self.sheet.guessed_encoding) and not name.isascii():
            raise EdgefaceError(
                f"The file is not UTF-8, and {name[:80]!r} is a guess. If it is right, add "
                f"--encoding {encoding}. If not, save the file as 'CSV UTF-8'."
            )


def _report(sheet: Sheet, problems: list[str]) -> str:
    lines = [f"Nothing was imported from {sheet.file}:", *problems[:_SHOWN_PROBLEMS]]
    if len(problems) > _SHOWN_PROBLEMS:
        lines.append(f"and {len(problems) - _SHOWN_PROBLEMS} more lines.")
    if any("year-month-day" in problem for problem in problems):
        lines.append("For dates like 01/02/27, add --date-order dmy or --date-order mdy.")
    return "\n  ".join(lines)


def _has_nothing_in(person: Person, columns: tuple[str, ...]) -> bool:
    """Then it is all the same whether a missing cell clears a value or keeps it."""
    cells = as_text(person)
    return not any(cells.get(column, "unknown") for column in columns)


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
        changes["start"] = parse_date_cell(cells["start"], order, is_end=False)
    if "end" in cells:
        changes["end"] = parse_date_cell(cells["end"], order, is_end=True)
    if "hours" in cells:
        changes["hours"] = cells["hours"]
    if "doors" in cells:
        changes["doors"] = cells["doors"]
    columns = ("enabled", "disabled", "status")
    if votes := [_enables(column, text) for column in columns if (text := cells.get(column))]:
        changes["enabled"] = all(votes)
    return changes


def _enables(column: str, text: str) -> bool:
    if text.lower() in _ACTIVE | _INACTIVE:
        return text.lower() in _ACTIVE
    if column == "status":  # where even a 1 or a yes could mean either
        raise EdgefaceError(
            f"The status {text[:80]!r} does not say whether they may come in. "
            "Write active or inactive."
        )
    return is_yes(text) == (column == "enabled")


def _badges(cell: str, person: Person) -> list[str]:
    badges = split_badges(cell, person)
    for badge in set(badges) - set(person.badges):
        if "," in badge or badge.lower() in ("n/a", "na", "none", "null", "nan", "-"):
            raise EdgefaceError(
                f"{badge[:80]!r} is not a clear badge. Separate badges with semicolons, "
                "and leave the cell empty for none."
            )
        shortened = [old for old in person.badges if old.lstrip("0") == badge and old not in badges]
        if shortened or _AS_A_NUMBER.fullmatch(badge):
            raise _formatted_as_a_number("badge", badge)
    return badges


def _formatted_as_a_number(kind: str, text: str) -> EdgefaceError:
    return EdgefaceError(
        f"The {kind} {text[:80]!r} was formatted as a number, which can lose digits and "
        "leading zeros. Format the column as text in the spreadsheet, and enter it again."
    )
