"""A person as text and as JSON, and changes to one from a command, a form or a spreadsheet."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from typing import Any, TypedDict, cast

from edgeface.decision.access import Access, Window, local_time
from edgeface.errors import EdgefaceError
from edgeface.gallery.dates import format_date, parse_date
from edgeface.gallery.hours import format_hours, parse_hours
from edgeface.gallery.people import (
    ID,
    Person,
    clean_badges,
    clean_doors,
    clean_member_id,
    clean_name,
)

_YES = {"yes", "y", "true", "t", "1", "x", "on", "ja", "wahr", "oui", "vrai", "verdadero"}
_NO = {"no", "n", "false", "f", "0", "off", "nein", "falsch", "non", "faux", "falso"}
_WHEN_EMPTY = {"hours": "always", "doors": "all"}
_PERSONAL = ("name", "member_id", "badges")


class ConflictError(EdgefaceError):
    """Someone else changed the same thing first."""


class Changes(TypedDict, total=False):
    """What is left out stays as it is. Text is read as the command line and `as_text` write it."""

    name: str
    member_id: str | None
    badges: Iterable[str] | str
    enabled: bool | str
    start: date | str | None
    end: date | str | None
    hours: Iterable[Window] | str | None
    doors: Iterable[str] | str | None


def changed(person: Person, changes: Changes) -> Person:
    if unknown := changes.keys() - Changes.__optional_keys__:
        raise TypeError(f"A person has no {', '.join(unknown)}")
    before = person.access
    access = Access(
        is_yes(changes.get("enabled", before.enabled)),
        _date(changes.get("start", before.start)),
        _date(changes.get("end", before.end)),
        _hours(changes.get("hours", before.hours), before.hours),
        _doors(changes.get("doors", before.doors)),
    )
    if access.expiry <= access.first_moment:
        raise EdgefaceError(
            f"{person.name!r} would end on {format_date(access.end)}, before starting on "
            f"{format_date(access.start)}. Change one of the dates."
        )
    badges = changes.get("badges", person.badges)
    return replace(
        person,
        name=clean_name(changes.get("name", person.name)),
        member_id=clean_member_id(changes.get("member_id", person.member_id)),
        badges=clean_badges(split_badges(badges, person) if isinstance(badges, str) else badges),
        access=access,
    )


def edited(person: Person, changes: Changes, seen: Mapping[str, str]) -> Person:
    """Apply only what was edited in a form that was drawn from the cells `seen`."""
    now = as_text(person)
    edits = {}
    for column, value in changes.items():
        cell = _cell(value) if isinstance(value, bool) else value
        if cell == seen.get(column):
            continue
        wanted = as_text(changed(person, cast(Changes, {column: value}) | _other_date(column)))
        if wanted[column] in (seen.get(column), now[column]):
            continue
        if now[column] != seen.get(column, now[column]):
            raise ConflictError(
                f"Nothing was saved. Someone else changed the {column.replace('_', ' ')} field "
                f"meanwhile, and it is now {now[column] or _WHEN_EMPTY.get(column, 'none')!r}. "
                "Check that, then save again."
            )
        edits[column] = value
    return changed(person, cast(Changes, edits))


def is_yes(answer: bool | str) -> bool:
    if not isinstance(answer, str):
        return bool(answer)
    if (word := answer.strip().lower()) not in _YES | _NO:
        raise EdgefaceError(f"{answer[:80]!r} is neither yes nor no. Write one of those.")
    return word in _YES


def split_badges(text: str, person: Person) -> list[str]:
    """Badges as a list prints them. One that the person has may itself hold a separator."""
    if text == "; ".join(person.badges):
        return list(person.badges)
    lines = [line.strip() for line in text.splitlines()]
    parts = ([line] if line in person.badges else re.split(r"[;|]|, ", line) for line in lines)
    return [badge.strip() for badges in parts for badge in badges if badge.strip()]


def as_record(person: Person) -> dict[str, Any]:
    """A person in JSON's types, as stored and as sent to other doors."""
    access = person.access
    return {
        "name": person.name,
        "id": person.id,
        "member_id": person.member_id,
        "enabled": access.enabled,
        "badges": list(person.badges),
        "start": format_date(access.start),
        "end": format_date(access.end),
        "hours": format_hours(access.hours, stored=True) or None,
        "doors": list(access.doors),
    }


def from_record(record: Mapping[str, Any]) -> Person:
    """A field that is unknown here might limit access, so it is refused like a wrong one."""
    try:
        person = from_stored_record(record)
        if ID.fullmatch(person.id) and as_record(changed(person, {})) == record:
            return person
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise EdgefaceError("A person's record cannot be read. It may be from a newer edgeface.")


def from_stored_record(record: Mapping[str, Any], faces: int = 0) -> Person:
    limits = record["start"], record["end"], record["hours"], tuple(record["doors"])
    access, badges = _stored_access(record["enabled"] is True, *limits), tuple(record["badges"])
    return Person(record["id"], record["name"], badges, access, faces, record["member_id"])


def as_dict(person: Person) -> dict[str, Any]:
    """A person as `--json` prints them."""
    return {"name": person.name, "id": person.id, "faces": person.faces} | as_record(person)


def as_text(person: Person) -> dict[str, str]:
    """A person as table cells, which `changed` reads back."""
    cells = as_dict(person) | {
        "badges": "; ".join(person.badges),
        "hours": format_hours(person.access.hours),
        "doors": ",".join(person.access.doors),
    }
    return {column: _cell(cell) for column, cell in cells.items()}


def describe_change(before: Person | None, after: Person) -> str:
    start = before or Person(after.id, after.name)
    parts = ([] if before else ["added"]) + differences(start, after)
    return f"{start.name}: {', '.join(parts) or 'no change'}"


def differences(before: Person, after: Person, nameless: bool = False) -> list[str]:
    old, parts = as_text(before), []
    for column, cell in as_text(after).items():
        if cell == old[column]:
            continue
        title = column.replace("_", " ")
        if nameless and column in _PERSONAL:
            parts.append(title)
        elif column != "enabled":
            earlier = f"{old[column]} -> " if old[column] else ""
            parts.append(f"{title} {earlier}{cell or _WHEN_EMPTY.get(column, 'none')}")
    if after.access.enabled != before.access.enabled:
        parts.append("enabled" if after.access.enabled else "disabled")
    return parts


def takes_access_away(before: Person | None, after: Person | None) -> bool:
    """Whether a door that has not heard of the change might let in someone that it should not."""
    if not (before and after):
        return before is not None
    old, new = before.access, after.access
    return (
        (old.enabled and not new.enabled)
        or new.first_moment > old.first_moment
        or new.expiry < old.expiry
        or _narrowed(old.hours, new.hours)
        or _narrowed(old.doors, new.doors)
        or not set(before.badges) <= set(after.badges)
        or after.faces < before.faces
    )


def why_not_allowed(
    person: Person, now: datetime, clock_set: bool, door: str | None = None
) -> str | None:
    """In a sentence, or None if they may come in now. Without `door`, at any of their doors."""
    access, cells = person.access, as_text(person)
    obstacle = access.obstacle(now, clock_set, door or next(iter(access.doors), None))
    start = "access starts at" if isinstance(access.start, datetime) else "first day is"
    end = "access ended at" if isinstance(access.end, datetime) else "last day was"
    return (
        obstacle
        and {
            "disabled": "They are disabled.",
            "door": f"They may not use {door}, only {', '.join(access.doors)}.",
            "clock": "They have dates or hours, and this device's clock is not set.",
            "start": f"Their {start} {cells['start']}.",
            "end": f"Their {end} {cells['end']}.",
            "hours": f"It is outside their hours, which are {cells['hours']}.",
        }[obstacle]
    )


def _narrowed(old: tuple[object, ...], new: tuple[object, ...]) -> bool:
    return bool(new) and not (old and set(old) <= set(new))


def _other_date(column: str) -> Changes:
    """So that a date can be read alone, whatever the other one is."""
    return {"end": None} if column == "start" else {"start": None} if column == "end" else {}


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def _date(given: date | str | None) -> date | None:
    if isinstance(given, datetime):
        local = local_time(given) if given.tzinfo else given
        return local.replace(second=0, microsecond=0, tzinfo=None)
    return parse_date(given) if isinstance(given, str) else given


def _hours(given: Iterable[Window] | str | None, held: tuple[Window, ...]) -> tuple[Window, ...]:
    if not isinstance(given, str):
        return tuple(given or ())
    return held if given == format_hours(held, stored=True) else parse_hours(given)


def _doors(given: Iterable[str] | str | None) -> tuple[str, ...]:
    if not isinstance(given, str):
        return clean_doors(given or ())
    text = given.strip()
    return () if text.lower() in ("", "all") else clean_doors(re.split(r"\s*[,;\n]\s*", text))


@lru_cache(maxsize=1024)
def _stored_access(
    enabled: bool, start: str | None, end: str | None, hours: str | None, doors: tuple[str, ...]
) -> Access:
    first, last = (
        (datetime if " " in day else date).fromisoformat(day) if day else None
        for day in (start, end)
    )
    return Access(enabled, first, last, parse_hours(hours or "", stored=True), doors)
