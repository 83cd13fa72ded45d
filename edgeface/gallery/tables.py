"""The gallery's stored format, and people to rows and back."""

import json
import sqlite3
from collections.abc import Collection
from datetime import date
from functools import lru_cache

from edgeface.decision.access import Access
from edgeface.gallery.database import Format
from edgeface.gallery.hours import format_hours, parse_hours
from edgeface.gallery.people import Person, name_key

GALLERY = Format(
    kind="gallery",
    application_id=0x45464731,
    version=1,
    schema="""
        CREATE TABLE state (revision INTEGER NOT NULL) STRICT;
        INSERT INTO state VALUES (random() >> 11);
        CREATE TABLE people (
            id TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            name_key TEXT NOT NULL UNIQUE,
            badges TEXT NOT NULL,
            enabled INTEGER NOT NULL,
            start_date TEXT,
            end_date TEXT,
            hours TEXT NOT NULL
        ) STRICT;
        CREATE TABLE faces (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            person_id TEXT NOT NULL REFERENCES people,
            digest TEXT NOT NULL,
            detector TEXT NOT NULL,
            geometry TEXT NOT NULL,
            UNIQUE (person_id, digest)
        ) STRICT;
        CREATE TABLE crops (
            face_id INTEGER PRIMARY KEY REFERENCES faces,
            padding BLOB NOT NULL DEFAULT (zeroblob(4096)),
            png BLOB NOT NULL
        ) STRICT;
        CREATE TABLE templates (
            face_id INTEGER NOT NULL REFERENCES faces,
            key TEXT NOT NULL,
            template BLOB NOT NULL,
            UNIQUE (face_id, key)
        ) STRICT;
    """,
    if_damaged="Move it out of the state folder, then run `edgeface gallery restore` on a backup.",
    patience_s=60,
)

_PEOPLE = """
    SELECT id, name, badges, (SELECT count(*) FROM faces WHERE person_id = people.id),
           enabled, start_date, end_date, hours
    FROM people
"""


def read_people(connection: sqlite3.Connection) -> list[Person]:
    return _people(connection.execute(f"{_PEOPLE} ORDER BY name_key"))


def read_person(connection: sqlite3.Connection, name: str) -> Person | None:
    key = name_key(name).encode(errors="replace").decode()
    return next(iter(_people(connection.execute(f"{_PEOPLE} WHERE name_key = ?", [key]))), None)


def write_people(connection: sqlite3.Connection, people: Collection[Person]) -> None:
    # All go before any returns, so that two people can swap names.
    connection.executemany("DELETE FROM people WHERE id = ?", [[person.id] for person in people])
    connection.executemany("INSERT INTO people VALUES (?,?,?,?,?,?,?,?)", map(_row, people))


def mark_changed(connection: sqlite3.Connection) -> None:
    # Random, not a count: a file swapped for another must not pass for unchanged.
    connection.execute("UPDATE state SET revision = random() >> 11")


def erase_faces(connection: sqlite3.Connection, face_ids: Collection[int]) -> None:
    """Delete faces, and every leftover of anything deleted earlier in this transaction.

    `secure_delete` zeroes a row, but not the copies that SQLite left behind when it moved the
    row between pages, so the small tables are written afresh. Crops need none of that: their
    padding pushes the picture into overflow pages, which never move.
    """
    for table, column in ("templates", "face_id"), ("crops", "face_id"), ("faces", "id"):
        connection.executemany(f"DELETE FROM {table} WHERE {column} = ?", zip(face_ids))
    for table in "people", "faces", "templates":
        connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
        connection.execute(f"DELETE FROM {table}")
        connection.execute(f"INSERT INTO {table} SELECT * FROM kept")
        connection.execute("DROP TABLE kept")


def _people(rows: sqlite3.Cursor) -> list[Person]:
    try:
        return [
            Person(person_id, name, tuple(json.loads(badges)), _access(*access), faces)
            for person_id, name, badges, faces, *access in rows
        ]
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError("unreadable row") from error


@lru_cache(maxsize=256)
def _access(enabled: int, start: str | None, end: str | None, hours: str) -> Access:
    first, last = (date.fromisoformat(day) if day else None for day in (start, end))
    return Access(bool(enabled), first, last, parse_hours(hours))


def _row(person: Person) -> tuple[object, ...]:
    access = person.access
    return (
        person.id,
        person.name,
        name_key(person.name),
        json.dumps(person.badges),
        access.enabled,
        access.start and access.start.isoformat(),
        access.end and access.end.isoformat(),
        format_hours(access.hours),
    )
