"""Changes to a person, from a command, a form or a spreadsheet."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any, TypedDict

from edgeface.decision.access import Access, Window
from edgeface.errors import EdgefaceError
from edgeface.gallery.hours import format_hours
from edgeface.gallery.people import Person, clean_badges, clean_name


class Changes(TypedDict, total=False):
    """What is left out stays as it is."""

    name: str
    badges: Iterable[str]
    enabled: bool
    start: date | None
    end: date | None
    hours: tuple[Window, ...]


def changed(person: Person, changes: Changes) -> Person:
    if unknown := changes.keys() - Changes.__optional_keys__:
        raise TypeError(f"A person has no {', '.join(unknown)}")
    before = person.access
    access = Access(
        changes.get("enabled", before.enabled),
        changes.get("start", before.start),
        changes.get("end", before.end),
        changes.get("hours", before.hours),
    )
    if access.start and access.end and access.end < access.start:
        raise EdgefaceError(
            f"{person.name!r} would end on {access.end}, before starting on {access.start}. "
            "Change one of the dates."
        )
    name = clean_name(changes.get("name", person.name))
    badges = clean_badges(changes.get("badges", person.badges))
    return replace(person, name=name, badges=badges, access=access)


def as_dict(person: Person) -> dict[str, Any]:
    """A person in JSON's types."""
    access = person.access
    return {
        "name": person.name,
        "id": person.id,
        "faces": person.faces,
        "enabled": access.enabled,
        "badges": list(person.badges),
        "start": access.start and access.start.isoformat(),
        "end": access.end and access.end.isoformat(),
        "hours": format_hours(access.hours) or None,
    }


def as_text(person: Person) -> dict[str, str]:
    """A person as table cells, which `gallery import` reads back."""
    cells = as_dict(person) | {
        "faces": str(person.faces),
        "enabled": "yes" if person.access.enabled else "no",
        "badges": "; ".join(person.badges),
    }
    return {column: cell or "" for column, cell in cells.items()}


def describe_change(before: Person | None, after: Person) -> str:
    start = before or Person(after.id, after.name)
    old = as_text(start)
    parts = [] if before else ["added"]
    parts += [
        f"{column} {old[column] + ' -> ' if old[column] else ''}{cell or 'none'}"
        for column, cell in as_text(after).items()
        if cell != old[column] and column != "enabled"
    ]
    if after.access.enabled != start.access.enabled:
        parts.append("enabled" if after.access.enabled else "disabled")
    return f"{start.name}: {', '.join(parts) or 'no change'}"
