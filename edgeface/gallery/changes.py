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
