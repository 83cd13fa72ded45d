"""The local record of decisions. It holds ids; names are looked up in the gallery on reading."""

import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from edgeface.decision.records import Decision, Reason, timestamp
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.log_tables import exists, log_database
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.people import MAX_TEXT_CHARS, Roster
from edgeface.gallery.store import Gallery

_PUBLISHED = [field.name for field in fields(Decision) if field.name != "signature"]
FIELDS = (
    *(name for name in _PUBLISHED if name != "claim_signed"),
    *("about", "about_id", "claim_signed", "published", "matched", "matched_id"),
)
_NAMES = ("claimed", "person", "person_id")
_ROW = [*(name for name in _PUBLISHED if name not in _NAMES), "about", "matched", "published"]
_COLUMNS = [name for name in _ROW if name != "request"]
_SELECT = f"SELECT position, {', '.join(_ROW)} FROM decisions LEFT JOIN requests USING (position)"
_JUNK = {Reason.BAD_REQUEST, Reason.NOT_ENROLLED, Reason.BUSY}
_TENTHS = {"judged": 8, "unjudged": 1, "junk": 1}  # each queue's share of the rows
_PAGE_ROWS = 2000
_OWN = ""  # the sender of the rows that were decided here

Entry = dict[str, Any]  # as published, and whom it concerns
LogRow = dict[str, Any]  # as stored, with ids only


@dataclass(frozen=True)
class LogFilter:
    person_id: str | None = None
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # exclusive
    decision: str | None = None  # "accept" or "reject"
    reason: str | None = None
    device: str | None = None
    limit: int | None = None  # only the newest so many
    before: str | None = None  # a page's `older`


@dataclass(frozen=True)
class LogPage:
    entries: list[Entry]  # newest first
    older: str | None  # where the next page starts, if there is one


class DecisionLog:
    """Safe to share between threads and processes. Any failure is a `StorageError`."""

    def __init__(self, state_dir: Path, options: GalleryOptions | None = None) -> None:
        self.database = log_database(state_dir)
        self._options = options or GalleryOptions()

    def append(
        self,
        decision: Decision,
        about: str | None = None,
        published: bool | None = None,
        matched: str | None = None,
    ) -> None:
        """Record a decision about the person with that id. It waits for the disk.

        `matched` is the person whom the face did match, if the claim named another.
        """
        about = decision.person_id or about or matched
        row = decision.as_dict() | {"about": about, "published": published}
        row["matched"] = None if matched == about else matched
        self.database.create()
        with self.database.writing() as connection:
            self._make_room(connection, _insert(connection, row, _OWN))
            if clock_is_set():
                # A few at a time, so that a clock that leaps ahead cannot empty the log at once.
                self._delete_old(connection, decision.time, 100)

    def prune(self, now: datetime) -> None:
        """Delete what is past `log_max_days` or beyond `log_max_rows`."""
        deleted = _PAGE_ROWS
        while deleted == _PAGE_ROWS and exists(self.database):
            with self.database.writing_a_batch() as connection:
                for queue in _TENTHS:
                    self._make_room(connection, queue)
                deleted = self._delete_old(connection, now, _PAGE_ROWS) if clock_is_set() else 0

    def read(
        self, filters: LogFilter | None = None, roster: Roster | None = None
    ) -> Iterator[Entry]:
        """Decisions, oldest first. The names come from `roster`, or else from the gallery."""
        filters, names = filters or LogFilter(), self._names(roster)
        after: tuple[str, int] = ("", 0)
        if filters.limit is not None:
            for row in self._select(filters, "DESC", 1, offset=filters.limit):
                after = _place(row)
        while True:  # in pages, so that a slow reader never holds up a daemon
            rows = self._select(filters, "ASC", _PAGE_ROWS, after=after)
            yield from _entries(rows, names)
            if len(rows) < _PAGE_ROWS:
                return
            after = _place(rows[-1])

    def page(self, filters: LogFilter, roster: Roster | None = None, size: int = 50) -> LogPage:
        rows = self._select(filters, "DESC", size + 1)
        older = "{}_{}".format(*_place(rows[size - 1])) if len(rows) > size else None
        return LogPage([*_entries(rows[:size], self._names(roster))], older)

    def devices(self) -> list[str]:
        """The doors that sent decisions, and those of the newest decisions here."""
        rows = self._query(
            "SELECT device FROM senders UNION SELECT device FROM "
            f"(SELECT device FROM decisions ORDER BY position DESC LIMIT {_PAGE_ROWS})"
        )
        return sorted(device for (device,) in rows if device)

    def count(self, person_id: str) -> int:
        counts = self._query(
            "SELECT count(*) FROM decisions WHERE about = ?1 OR matched = ?1", [person_id]
        )
        return counts[0][0] if counts else 0

    def rows_after(self, decision_id: str | None, limit: int = 200) -> list[LogRow]:
        """What was decided here, in the order recorded. An unknown id starts from the first."""
        rows = self._query(
            f"{_SELECT} WHERE position > (SELECT coalesce(max(position), 0) FROM decisions "
            "WHERE id = ?1 AND +sender = ?2) AND +sender = ?2 "
            "ORDER BY position LIMIT ?3",
            [decision_id, _OWN, limit],
        )
        return [_as_row(row) for row in rows]

    def merge(self, rows: Iterable[object], device: str) -> int:
        """Add another door's `rows_after`, each at most once. Returns how many were new."""
        given = [row for row in rows if isinstance(row, dict)]
        last = next((row["id"] for row in reversed(given) if _is_word(row.get("id"))), None)
        self.database.create()
        with self.database.writing() as connection:
            connection.execute(
                "INSERT INTO senders VALUES (?1, ?2) "
                "ON CONFLICT DO UPDATE SET last_id = coalesce(?2, last_id)",
                [device, last],
            )
            return self._add_missing(connection, [(device, r | {"device": device}) for r in given])

    def merged_up_to(self, device: str) -> str | None:
        rows = self._query("SELECT last_id FROM senders WHERE device = ?", [device])
        return rows[0][0] if rows else None

    def export(self) -> Iterator[list[tuple[str, LogRow]]]:
        """Every row with its sender, in pages, for a backup."""
        after = 0
        while rows := self._query(
            f"{_SELECT.replace(' FROM', ', sender FROM')} WHERE position > ? "
            f"ORDER BY position LIMIT {_PAGE_ROWS}",
            [after],
        ):
            yield [(row[-1], _as_row(row[:-1])) for row in rows]
            after = rows[-1][0]

    def restore(self, page: list[tuple[str, LogRow]]) -> None:
        """Add those rows of an `export` that are missing."""
        self.database.create()
        with self.database.writing_a_batch() as connection:
            senders = {sender for sender, _ in page} - {_OWN}
            connection.executemany("INSERT OR IGNORE INTO senders VALUES (?, NULL)", zip(senders))
            self._add_missing(connection, page)

    def _add_missing(self, connection: sqlite3.Connection, rows: list[tuple[str, LogRow]]) -> int:
        known = "SELECT 1 FROM decisions INDEXED BY by_id WHERE id = ? AND sender = ?"
        queues = [
            _insert(connection, row, sender)
            for sender, row in rows
            if _is_sound(row) and not connection.execute(known, [row["id"], sender]).fetchone()
        ]
        for queue in set(queues):
            self._make_room(connection, queue)
        return len(queues)

    def _make_room(self, connection: sqlite3.Connection, queue: str) -> None:
        """Only the doors with the most rows lose any, so that none can push out another's."""
        turns = "(turn) FROM decisions WHERE queue = :queue AND sender = door"
        spans = connection.execute(
            f"WITH doors(door) AS (SELECT device FROM senders UNION SELECT '{_OWN}') "
            f"SELECT door, (SELECT min{turns}), (SELECT max{turns}) FROM doors",
            {"queue": queue},
        )
        doors = sorted((last - first + 1, door, last) for door, first, last in spans if last)
        room = self._options.log_max_rows * _TENTHS[queue] // 10
        for served, (rows, door, last) in enumerate(doors):
            kept = min(rows, room // (len(doors) - served))
            room -= kept
            if kept < rows:
                connection.execute(
                    "DELETE FROM decisions WHERE queue = ? AND sender = ? AND turn <= ?",
                    [queue, door, last - kept],
                )

    def _delete_old(self, connection: sqlite3.Connection, now: datetime, most: int) -> int:
        return connection.execute(
            "DELETE FROM decisions WHERE position IN "
            "(SELECT position FROM decisions WHERE time < ? ORDER BY time LIMIT ?)",
            [timestamp(now - timedelta(self._options.log_max_days)), most],
        ).rowcount

    def _select(
        self,
        filters: LogFilter,
        order: str,
        limit: int,
        offset: int = 0,
        after: tuple[str, int] | None = None,
    ) -> list[tuple[Any, ...]]:
        before = re.fullmatch("(.{24})_([0-9]{1,18})", filters.before or "", re.ASCII)
        tests: dict[str, tuple[object, ...] | None] = {
            "(about = ? OR matched = ?)": (filters.person_id,) * 2,
            "(time, position) > (?, ?)": max(after or ("", 0), (_stamp(filters.since) or "", 0)),
            "(time, position) < (?, ?)": (before[1], int(before[2])) if before else None,
            "time < ?": (_stamp(filters.until),),
            "decision = ?": (filters.decision,),
            "reason = ?": (filters.reason,),
            "device = ?": (filters.device,),
        }
        given = {test: values for test, values in tests.items() if values and None not in values}
        return self._query(
            f"{_SELECT} WHERE {' AND '.join(given)} "
            f"ORDER BY time {order}, position {order} LIMIT {limit:d} OFFSET {offset:d}",
            [value for values in given.values() for value in values],
        )

    def _query(self, sql: str, values: Iterable[object] = ()) -> list[tuple[Any, ...]]:
        if not exists(self.database):
            return []
        with self.database.reading() as connection:
            return connection.execute(sql, [*values]).fetchall()

    def _names(self, roster: Roster | None) -> Callable[[set[str]], Mapping[str, str | None]]:
        """Looks up only the people that are asked for, and each of them once."""
        names: dict[str, str | None] = {}

        def look_up(ids: set[str]) -> Mapping[str, str | None]:
            if new := ids - names.keys():
                found = Gallery(self.database.path.parent).people(new) if roster is None else roster
                names.update({i: person.name if (person := found.by_id(i)) else None for i in new})
            return names

        return look_up


def _insert(connection: sqlite3.Connection, row: LogRow, sender: str) -> str:
    """Returns the row's queue.

    Anyone who can send claims can cause rejects without a face, so those queue apart.
    """
    if row["decision"] == "accept" or row.get("score") is not None:
        queue = "judged"
    else:
        queue = "junk" if row["reason"] in _JUNK else "unjudged"
    position = connection.execute(
        f"INSERT INTO decisions (queue, sender, turn, {', '.join(_COLUMNS)}) VALUES (?1, ?2, "
        "(SELECT coalesce(max(turn), 0) + 1 FROM decisions WHERE queue = ?1 AND sender = ?2)"
        f"{', ?' * len(_COLUMNS)})",
        [queue, sender, *map(row.get, _COLUMNS)],
    ).lastrowid
    if (request := row.get("request")) is not None:
        connection.execute(
            "INSERT INTO requests SELECT ?, ? "
            "WHERE NOT EXISTS (SELECT 1 FROM tombstones WHERE id IN (?, ?))",
            [
                position,
                request[:MAX_TEXT_CHARS].encode(errors="replace").decode(),
                *map(row.get, ("about", "matched")),
            ],
        )
    return queue


def _is_sound(row: LogRow) -> bool:
    """Whether a row from elsewhere is safe to store and to show."""
    optional: dict[str, Callable[[Any], bool]] = {
        "device about matched liveness model visit": _is_word,
        "request": lambda value: isinstance(value, str),
        "score threshold": lambda value: isinstance(value, float) and math.isfinite(value),
        "faces frames latency_ms": lambda value: isinstance(value, int) and abs(value) < 2**53,
        "claim_signed published": lambda value: isinstance(value, bool),
    }
    return (
        all(_is_word(row.get(name)) for name in ("id", "source", "mode", "reason"))
        and row.get("decision") in ("accept", "reject")
        and all(_is_time(row.get(name)) for name in ("time", "expires"))
        and all(
            row.get(name) is None or is_right(row[name])
            for names, is_right in optional.items()
            for name in names.split()
        )
    )


def _is_word(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.-]{1,80}", value, re.ASCII))


def _is_time(value: Any) -> bool:
    try:
        return bool(timestamp(datetime.fromisoformat(value)) == value and "1970" <= value < "9000")
    except (TypeError, ValueError, OverflowError):
        return False


def _stamp(moment: datetime | None) -> str | None:
    return timestamp(moment) if moment else None


def _place(row: tuple[Any, ...]) -> tuple[str, int]:
    return row[1 + _ROW.index("time")], row[0]


def _as_row(stored: tuple[Any, ...]) -> LogRow:
    row = dict(zip(_ROW, stored[1:], strict=True))
    for name in "claim_signed", "published":
        if row[name] is not None:
            row[name] = bool(row[name])
    return row


def _entries(
    stored: list[tuple[Any, ...]], look_up: Callable[[set[str]], Mapping[str, str | None]]
) -> Iterator[Entry]:
    rows, blank = [_as_row(row) for row in stored], dict.fromkeys(FIELDS)
    names = look_up({row[name] for row in rows for name in ("about", "matched")} - {None})
    for row in rows:
        entry = blank | row
        entry["about_id"], entry["about"] = row["about"], names.get(row["about"])
        entry["matched_id"], entry["matched"] = row["matched"], names.get(row["matched"])
        if row["mode"] == "verify":
            entry["claimed"] = entry["about"]
        if row["decision"] == "accept":
            entry["person_id"], entry["person"] = row["about"], entry["about"]
        yield entry
