"""The gallery's stored format: its people, its change log, and the upgrade from format 1."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from edgeface.decision.records import timestamp
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import as_record, differences, from_stored_record
from edgeface.gallery.database import Format, create_tables, rewrite
from edgeface.gallery.faces import AMONG, face_id_for
from edgeface.gallery.people import Person, name_key, new_id

ChangeKind = Literal["added", "changed", "faces", "learned", "erased", "dropped"]
Prepared = tuple[tuple[str, str, bytes, int], tuple[ChangeKind, str, str]]

_SMALL_TABLES = """
    CREATE TABLE people (
        id TEXT PRIMARY KEY, name_key TEXT NOT NULL, record BLOB NOT NULL, checksum INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX by_name ON people (name_key);
    CREATE TABLE faces (
        id TEXT PRIMARY KEY, person_id TEXT NOT NULL, kind TEXT NOT NULL,
        time TEXT NOT NULL, origin TEXT NOT NULL,
        digest TEXT, detector TEXT, geometry TEXT, checksum INTEGER, crop_id INTEGER
    ) STRICT;
    CREATE INDEX by_person ON faces (person_id, kind, id, crop_id);
    CREATE TABLE vectors (face_id TEXT NOT NULL, key TEXT NOT NULL, vector BLOB NOT NULL) STRICT;
    CREATE INDEX by_face ON vectors (face_id, key);
    CREATE TABLE changes (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, time TEXT NOT NULL,
        origin TEXT NOT NULL, kind TEXT NOT NULL, person_id TEXT NOT NULL, detail TEXT NOT NULL
    ) STRICT;
    CREATE INDEX learning ON changes (number) WHERE kind = 'learned';
    CREATE TABLE tombstones (id TEXT PRIMARY KEY, kind TEXT NOT NULL) STRICT;
    CREATE TABLE site (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
"""
_CROPS = """
    CREATE TABLE crops (
        id INTEGER PRIMARY KEY, padding BLOB NOT NULL DEFAULT (zeroblob(4096)), crop BLOB NOT NULL
    ) STRICT;
"""
_PEOPLE = """
    SELECT id, record, checksum,
           (SELECT count(*) FROM faces WHERE person_id = people.id AND kind != 'learned')
    FROM people
"""
_UPGRADE = "upgrade from format 1"


@dataclass(frozen=True)
class Change:
    """One entry of the change log. It holds no name, badge or member id."""

    number: int  # its place in this gallery's log
    id: str  # unique across devices
    time: str
    origin: str
    kind: ChangeKind
    person_id: str
    detail: str


def read_people(connection: sqlite3.Connection, ids: Iterable[str] | None = None) -> list[Person]:
    if ids is None:
        return _people(connection.execute(f"{_PEOPLE} ORDER BY name_key"))
    return _people(connection.execute(f"{_PEOPLE} WHERE id {AMONG}", [json.dumps([*ids])]))


def read_person(connection: sqlite3.Connection, name: str) -> Person | None:
    key = name_key(name).encode(errors="replace").decode()
    return next(iter(_people(connection.execute(f"{_PEOPLE} WHERE name_key = ?", [key]))), None)


def write_people(
    connection: sqlite3.Connection, edits: Collection[tuple[Person | None, Person]], origin: str
) -> None:
    """Store each person, given as before and after, and log what changed."""
    write_prepared(connection, [prepare(*edit) for edit in edits], origin)


def prepare(before: Person | None, after: Person) -> Prepared:
    """The slow part of writing a person, which needs no lock."""
    record = json.dumps(as_record(after), ensure_ascii=False, separators=(",", ":")).encode()
    start = replace(before or Person(after.id, after.name), faces=after.faces)
    detail = ", ".join(differences(start, after, nameless=True))
    row = after.id, name_key(after.name), record, zlib.crc32(record)
    return row, ("changed" if before else "added", after.id, detail)


def write_prepared(connection: sqlite3.Connection, people: list[Prepared], origin: str) -> None:
    connection.executemany("INSERT OR REPLACE INTO people VALUES (?,?,?,?)", (r for r, _ in people))
    log_changes(connection, origin, (change for _, change in people))


def delete_people(
    connection: sqlite3.Connection, ids: Collection[str], origin: str, for_good: bool
) -> None:
    """Their faces stay behind, unseen, for the caller to delete."""
    connection.executemany("DELETE FROM people WHERE id = ?", zip(ids))
    rewrite(connection, "people")
    log_changes(connection, origin, [("erased" if for_good else "dropped", i, "") for i in ids])
    if for_good:
        add_tombstones(connection, "person", ids)


def add_tombstones(connection: sqlite3.Connection, kind: str, ids: Iterable[str]) -> None:
    connection.executemany(
        "INSERT OR IGNORE INTO tombstones VALUES (?,?)", ((i, kind) for i in ids)
    )


def lift_tombstones(connection: sqlite3.Connection, ids: Iterable[str]) -> None:
    connection.execute(f"DELETE FROM tombstones WHERE id {AMONG}", [json.dumps([*ids])])


def log_changes(
    connection: sqlite3.Connection, origin: str, changes: Iterable[tuple[ChangeKind, str, str]]
) -> None:
    """Each is a kind, a person's id and a detail."""
    now = timestamp(datetime.now(UTC))
    connection.executemany(
        "INSERT INTO changes VALUES (NULL,?,?,?,?,?,?)",
        ((new_id(), now, origin, *change) for change in changes),
    )


def read_history(
    connection: sqlite3.Connection, person_id: str | None = None, limit: int | None = None
) -> list[Change]:
    rows = connection.execute(
        "SELECT * FROM changes WHERE person_id = coalesce(?, person_id) "
        "ORDER BY number DESC LIMIT ?",
        [person_id, limit or -1],
    )
    return [Change(*row) for row in reversed(rows.fetchall())]


def read_tombstones(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT id, kind FROM tombstones ORDER BY rowid"))


def read_site(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT key, value FROM site"))


def write_site(connection: sqlite3.Connection, state: Mapping[str, str | None]) -> None:
    for key, value in state.items():
        connection.execute("DELETE FROM site WHERE key = ?", [key])
        if value is not None:
            connection.execute("INSERT INTO site VALUES (?, ?)", [key, value])


def show_as_format_2(connection: sqlite3.Connection) -> None:
    """Let a format 1 file be read through temporary tables, without changing it."""
    people, faces = _read_format_1(connection)
    create_tables(connection, _SMALL_TABLES.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    connection.execute(
        "CREATE TEMP VIEW crops AS SELECT face_id AS id, png AS crop FROM main.crops"
    )
    _fill(connection, people, faces)


def _upgrade(connection: sqlite3.Connection) -> None:
    """The crops stay where they are. Cached vectors had no checksum, so they are derived again."""
    people, faces = _read_format_1(connection)
    for table in "state", "people", "faces", "templates":
        connection.execute(f"DROP TABLE {table}")
    connection.execute("ALTER TABLE crops RENAME COLUMN face_id TO id")
    connection.execute("ALTER TABLE crops RENAME COLUMN png TO crop")
    create_tables(connection, _SMALL_TABLES)
    _fill(connection, people, faces)


def _read_format_1(connection: sqlite3.Connection) -> tuple[list[Person], list[tuple[str, ...]]]:
    for table in "people", "faces":
        if connection.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("damaged table")
    rows = connection.execute(
        "SELECT json_object('id', id, 'name', name, 'member_id', NULL, 'badges', json(badges), "
        "'enabled', json(iif(enabled, 'true', 'false')), 'start', start_date, 'end', end_date, "
        "'hours', hours, 'doors', json_array()) FROM people ORDER BY name_key"
    )
    try:
        people = [from_stored_record(json.loads(record)) for (record,) in rows]
    except (ValueError, EdgefaceError) as error:
        raise sqlite3.DatabaseError("unreadable row") from error
    faces = "SELECT person_id, digest, detector, geometry, id FROM faces ORDER BY id"
    return people, connection.execute(faces).fetchall()


def _fill(
    connection: sqlite3.Connection, people: list[Person], faces: list[tuple[str, ...]]
) -> None:
    write_people(connection, [(None, person) for person in people], _UPGRADE)
    now = timestamp(datetime.now(UTC))
    connection.executemany(
        "INSERT INTO faces VALUES (?, ?, 'enrolled', ?, ?, ?, ?, ?, NULL, ?)",
        ((face_id_for(owner, rest[0]), owner, now, _UPGRADE, *rest) for owner, *rest in faces),
    )


def _people(rows: sqlite3.Cursor) -> list[Person]:
    people = []
    for person_id, record, checksum, faces in rows:
        if not isinstance(record, bytes) or zlib.crc32(record) != checksum:
            raise sqlite3.DatabaseError("unreadable row")
        people.append(from_stored_record(json.loads(record.decode()), faces))
        if people[-1].id != person_id:
            raise sqlite3.DatabaseError("unreadable row")
    return people


GALLERY = Format(
    kind="gallery",
    application_id=0x45464731,
    version=2,
    schema=_SMALL_TABLES + _CROPS,
    upgrade=_upgrade,
    if_damaged="Move it out of the state folder, then run `edgeface gallery restore` on a backup.",
    patience_s=60,
)
