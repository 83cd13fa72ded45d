"""The local record of decisions. It holds ids; names are looked up in the gallery on reading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from edgeface.decision.records import Decision, Reason, timestamp
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.database import Database, Format
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.people import MAX_TEXT_CHARS, Roster
from edgeface.gallery.store import Gallery

LOG = Format(
    kind="log",
    application_id=0x45464C31,
    version=1,
    schema="""
        CREATE TABLE decisions (
            position INTEGER PRIMARY KEY, queue TEXT NOT NULL, turn INTEGER NOT NULL, about TEXT,
            id TEXT NOT NULL, device TEXT, source TEXT NOT NULL, mode TEXT NOT NULL, request TEXT,
            decision TEXT NOT NULL, reason TEXT NOT NULL, score REAL, threshold REAL,
            liveness TEXT, model TEXT, visit TEXT, faces INTEGER, frames INTEGER,
            latency_ms INTEGER, time TEXT NOT NULL, expires TEXT NOT NULL
        ) STRICT;
        CREATE INDEX by_turn ON decisions (queue, turn);
        CREATE INDEX by_time ON decisions (time);
    """,
    if_damaged="Move it out of the state folder, and a new one is started.",
    patience_s=5,
)

FIELDS = (*(field.name for field in fields(Decision)), "about", "about_id")
_NOT_STORED = ("claimed", "person", "person_id", "claim_signed", "signature")
_STORED = [f.name for f in fields(Decision) if f.name not in _NOT_STORED]
_JUNK = {Reason.BAD_REQUEST, Reason.NOT_ENROLLED, Reason.BUSY}
_TENTHS = {"judged": 8, "unjudged": 1, "junk": 1}  # each queue's share of the rows
_PAGE_ROWS = 2000

Entry = dict[str, Any]


@dataclass(frozen=True)
class LogFilter:
    person_id: str | None = None
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # exclusive
    decision: str | None = None  # "accept" or "reject"
    reason: str | None = None
    device: str | None = None
    limit: int | None = None  # only the newest so many


class DecisionLog:
    """Safe to share between threads and processes. Any failure is a `StorageError`."""

    def __init__(self, state_dir: Path, options: GalleryOptions | None = None) -> None:
        self.database = Database(Path(state_dir) / "log.db", LOG)
        self._options = options or GalleryOptions()

    def append(self, decision: Decision, about: str | None = None) -> None:
        """Record a decision about the person with that id. It waits for the disk."""
        row = decision.as_dict() | {"queue": _queue(decision), "about": decision.person_id or about}
        if decision.request is not None:
            row["request"] = decision.request[:MAX_TEXT_CHARS].encode(errors="replace").decode()
        row["room"] = self._options.log_max_rows * _TENTHS[_queue(decision)] // 10
        row["oldest"] = timestamp(decision.time - timedelta(self._options.log_max_days))
        newest = "(SELECT coalesce(max(turn), 0) FROM decisions WHERE queue = :queue)"
        self.database.create()
        with self.database.writing() as connection:
            connection.execute(
                f"INSERT INTO decisions (queue, turn, about, {', '.join(_STORED)}) "
                f"VALUES (:queue, {newest} + 1, :about, :{', :'.join(_STORED)})",
                row,
            )
            connection.execute(
                f"DELETE FROM decisions WHERE queue = :queue AND turn <= {newest} - :room", row
            )
            if clock_is_set():
                # A few at a time, so that a clock that leaps ahead cannot empty the log at once.
                connection.execute(
                    "DELETE FROM decisions WHERE position IN (SELECT position FROM decisions "
                    "WHERE time < :oldest ORDER BY time LIMIT 100)",
                    row,
                )

    def read(
        self, filters: LogFilter | None = None, roster: Roster | None = None
    ) -> Iterator[Entry]:
        """Decisions in the order recorded, as published plus `about` and `about_id`.

        The names come from `roster`, or else from the gallery.
        """
        with self.database.explaining():
            if not self.database.path.exists():
                return
        if roster is None:
            roster = Gallery(self.database.path.parent).roster()
        where, values = _conditions(filters or LogFilter())
        after = self._start(where, values, filters.limit if filters else None)
        while True:  # in pages, so that a slow reader never holds up a daemon
            with self.database.reading() as connection:
                page = connection.execute(
                    f"SELECT position, about, {', '.join(_STORED)} FROM decisions NOT INDEXED "
                    f"WHERE position > ? AND {where} ORDER BY position LIMIT {_PAGE_ROWS}",
                    [after, *values],
                ).fetchall()
            yield from (_entry(row, roster) for row in page)
            if len(page) < _PAGE_ROWS:
                return
            after = page[-1][0]

    def person_id(self, who: str) -> str:
        """The id for a name. An id stands for itself, as an erased person has nothing else."""
        roster = Gallery(self.database.path.parent).roster()
        is_id = re.fullmatch("[0-9a-f]{16}", who) and not roster.by_name(who)
        return who if is_id else roster.get(who).id

    def _start(self, where: str, values: list[str], limit: int | None) -> int:
        if limit is None:
            return 0
        with self.database.reading() as connection:
            before = connection.execute(
                f"SELECT position FROM decisions NOT INDEXED WHERE {where} "
                "ORDER BY position DESC LIMIT 1 OFFSET ?",
                [*values, limit],
            ).fetchone()
        return before[0] if before else 0


def _queue(decision: Decision) -> str:
    """Anyone who can send claims can cause rejects without a face, so those queue apart."""
    if decision.accepted or decision.score is not None:
        return "judged"
    return "junk" if decision.reason in _JUNK else "unjudged"


def _conditions(filters: LogFilter) -> tuple[str, list[str]]:
    tests: dict[str, str | None] = {
        "about = ?": filters.person_id,
        "time >= ?": timestamp(filters.since) if filters.since else None,
        "time < ?": timestamp(filters.until) if filters.until else None,
        "decision = ?": filters.decision,
        "reason = ?": filters.reason,
        "device = ?": filters.device,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())


def _entry(row: tuple[Any, ...], roster: Roster) -> Entry:
    entry: Entry = dict.fromkeys(FIELDS)
    entry.update(zip(_STORED, row[2:], strict=True))
    person = roster.by_id(row[1])
    entry["about_id"], entry["about"] = row[1], person and person.name
    if entry["mode"] == "verify":
        entry["claimed"] = entry["about"]
    if entry["decision"] == "accept":
        entry["person_id"], entry["person"] = row[1], entry["about"]
    return entry
