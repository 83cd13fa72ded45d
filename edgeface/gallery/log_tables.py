"""The log's stored format, the upgrade from format 1, and what erasure does to it."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from edgeface.gallery.database import (
    DamagedError,
    Database,
    Format,
    StorageError,
    create_tables,
    rewrite,
)
from edgeface.gallery.faces import AMONG
from edgeface.gallery.people import Person

# A claim's `request` may hold anything, so it is kept in a table that is small enough to rewrite.
_SCHEMA = """
    CREATE TABLE decisions (
        position INTEGER PRIMARY KEY, queue TEXT NOT NULL, turn INTEGER NOT NULL, about TEXT,
        id TEXT NOT NULL, device TEXT, source TEXT NOT NULL, mode TEXT NOT NULL,
        decision TEXT NOT NULL, reason TEXT NOT NULL, score REAL, threshold REAL,
        liveness TEXT, model TEXT, visit TEXT, faces INTEGER, frames INTEGER,
        latency_ms INTEGER, time TEXT NOT NULL, expires TEXT NOT NULL,
        claim_signed INTEGER, published INTEGER, matched TEXT, sender TEXT NOT NULL DEFAULT ''
    ) STRICT;
    CREATE INDEX by_turn ON decisions (queue, sender, turn);
    CREATE INDEX by_time ON decisions (time);
    CREATE INDEX by_id ON decisions (id);
    CREATE INDEX by_about ON decisions (about) WHERE about IS NOT NULL;
    CREATE INDEX by_matched ON decisions (matched) WHERE matched IS NOT NULL;
    CREATE TABLE requests (position INTEGER PRIMARY KEY, request TEXT NOT NULL) STRICT;
    CREATE TRIGGER with_its_request AFTER DELETE ON decisions
        BEGIN DELETE FROM requests WHERE position = old.position; END;
    CREATE TABLE senders (device TEXT PRIMARY KEY, last_id TEXT) STRICT;
    CREATE TABLE tombstones (id TEXT PRIMARY KEY) STRICT;
    CREATE TABLE visits (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, device TEXT, time TEXT NOT NULL,
        outcome TEXT NOT NULL, person_id TEXT, liveness TEXT, reason TEXT NOT NULL
    ) STRICT;
    CREATE TABLE pictures (
        position INTEGER PRIMARY KEY, bytes_before INTEGER NOT NULL, bytes INTEGER NOT NULL,
        key TEXT NOT NULL, padding BLOB NOT NULL DEFAULT (zeroblob(4096)), vector BLOB,
        digest TEXT NOT NULL, detector TEXT NOT NULL, geometry TEXT NOT NULL, crop BLOB NOT NULL
    ) STRICT;
    CREATE TRIGGER with_its_picture AFTER DELETE ON visits
        BEGIN DELETE FROM pictures WHERE position = old.position; END;
"""
_IN_FORMAT_1 = (
    "position, queue, turn, about, id, device, source, mode, decision, reason, score, threshold, "
    "liveness, model, visit, faces, frames, latency_ms, time, expires"
)


def log_database(state_dir: Path) -> Database:
    return Database(Path(state_dir) / "log.db", LOG)


def exists(database: Database) -> bool:
    with database.explaining():
        return database.path.exists()


def forget(state_dir: Path, people: Collection[Person], for_good: bool) -> None:
    """Erase people's visits and the text of their claims. Their decisions stay, with an id.

    The log has tombstones of its own, for rows that come later and in case the gallery is lost.
    """
    if not people:
        return
    database, ids = log_database(state_dir), json.dumps([person.id for person in people])
    theirs = f"FROM decisions WHERE about {AMONG} OR matched {AMONG}"
    words = [word for p in people for word in (p.name, p.member_id, *p.badges) if word]
    try:
        database.create()
        with database.writing() as connection:
            connection.execute(
                f"DELETE FROM requests WHERE position IN (SELECT position {theirs})", [ids, ids]
            )
            _forget_unknown_claims(connection, words)
            rewrite(connection, "requests")
            connection.execute(
                f"DELETE FROM visits WHERE person_id {AMONG} "
                f"OR person_id IS NULL AND id IN (SELECT visit {theirs})",
                [ids] * 3,
            )
            if for_good:
                connection.execute(
                    "INSERT OR IGNORE INTO tombstones SELECT value FROM json_each(?)", [ids]
                )
    except StorageError as error:
        raise StorageError(
            f"They are gone from the gallery, but their visits and the text of their claims may "
            f"still be in the log, until the daemon can write to it. {error}"
        ) from error


def tombstones(state_dir: Path) -> set[str]:
    """A log that is damaged has none to give, and must not keep a restore from running."""
    if exists(database := log_database(state_dir)):
        with suppress(DamagedError), database.reading() as connection:
            return {person_id for (person_id,) in connection.execute("SELECT id FROM tombstones")}
    return set()


def lift_tombstones(state_dir: Path, person_ids: Iterable[str]) -> None:
    """A log that cannot be used must not keep the gallery from changing."""
    with suppress(StorageError):
        if back := tombstones(state_dir).intersection(person_ids):
            with log_database(state_dir).writing() as connection:
                connection.executemany("DELETE FROM tombstones WHERE id = ?", zip(back))


def _forget_unknown_claims(connection: sqlite3.Connection, words: list[str]) -> None:
    """Claims from before someone had their name or badge are about nobody, but may quote those."""
    rows = connection.execute(
        "SELECT position, request FROM decisions JOIN requests USING (position) "
        "WHERE queue = 'junk' AND about IS NULL"
    ).fetchall()
    everything = "\n".join(request for _, request in rows).casefold()
    quoted = [word for word in map(str.casefold, words) if word in everything]
    connection.executemany(
        "DELETE FROM requests WHERE position = ?",
        ([i] for i, request in rows if any(word in request.casefold() for word in quoted)),
    )


def _upgrade(connection: sqlite3.Connection) -> None:
    connection.execute("DROP INDEX by_turn")
    connection.execute("DROP INDEX by_time")
    connection.execute("ALTER TABLE decisions RENAME TO old")
    create_tables(connection, _SCHEMA)
    connection.execute(f"INSERT INTO decisions ({_IN_FORMAT_1}) SELECT {_IN_FORMAT_1} FROM old")
    connection.execute(
        "INSERT INTO requests SELECT position, request FROM old WHERE request NOTNULL"
    )
    connection.execute("DROP TABLE old")


LOG = Format(
    kind="log",
    application_id=0x45464C31,
    version=2,
    schema=_SCHEMA,
    upgrade=_upgrade,
    if_damaged="Move it out of the state folder, and a new one is started.",
    patience_s=5,
)
