"""Who came, and with `visit_pictures_days` what they looked like. It shares the log's file."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from edgeface.decision.records import Liveness, VisitReport, timestamp
from edgeface.errors import EdgefaceError
from edgeface.files import keep_private, replacing
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.faces import AMONG, StoredFace, pack_face, unpack_face
from edgeface.gallery.log_tables import exists, log_database
from edgeface.gallery.options import MAX_PICTURE_DAYS, GalleryOptions
from edgeface.gallery.people import Roster

_DECISIONS_A_VISIT = 4  # so `log_max_rows` also bounds the visits
_PAGE_BYTES = 4096
_BYTES_SO_FAR = (
    "coalesce((SELECT bytes_before + bytes FROM pictures ORDER BY position DESC LIMIT 1), 0)"
)
_PICTURES = "FROM visits JOIN pictures USING (position) WHERE time >= ?"


class NoVisitError(EdgefaceError):
    """The visit is gone, or has no picture."""


@dataclass(frozen=True)
class StoredVisit:
    id: str
    device: str | None
    time: datetime
    outcome: str
    person_id: str | None
    liveness: Liveness | None
    reason: str
    has_picture: bool

    def as_dict(self, roster: Roster) -> dict[str, Any]:
        """As published, plus `device` and `has_picture`."""
        person, facts = roster.by_id(self.person_id or ""), asdict(self)
        named = {"visit": facts.pop("id"), "person": person and person.name}
        return named | facts | {"time": timestamp(self.time)}


class VisitLog:
    """Safe to share between threads and processes."""

    def __init__(self, state_dir: Path, options: GalleryOptions | None = None) -> None:
        self.database = log_database(state_dir)
        self._options = options or GalleryOptions()
        self._choice = Path(state_dir) / "visit-picture-days"

    @property
    def days_are_configured(self) -> bool:
        return "visit_pictures_days" in self._options.model_fields_set

    def picture_days(self) -> int:
        """The setting, or else what the owner chose in the console. It never waits for a lock."""
        try:
            return self._picture_days()
        except OSError:
            return 0

    def choose_picture_days(self, days: int) -> None:
        """For the console, since a service cannot write its config."""
        if self.days_are_configured:
            raise EdgefaceError(
                "The config sets visit_pictures_days. Change it there, and restart."
            )
        if not 0 <= days <= MAX_PICTURE_DAYS:
            raise EdgefaceError(f"Give a number of days from 0 to {MAX_PICTURE_DAYS}.")
        self.database.create()
        with self.database.explaining(), replacing(self._choice) as draft:
            draft.write_text(f"{days}\n")
            keep_private(draft)
        self.prune(datetime.now(UTC))

    def record(
        self,
        report: VisitReport,
        device: str | None = None,
        face: StoredFace | None = None,
        vector: bytes | None = None,
        key: str = "",
    ) -> None:
        """The face and its vector are kept only with `visit_pictures_days`."""
        self.database.create()
        with self.database.writing() as connection:
            stored = connection.execute(
                "INSERT OR IGNORE INTO visits "
                "SELECT NULL, :visit, :device, :time, :outcome, :person_id, :liveness, :reason "
                "WHERE NOT EXISTS (SELECT 1 FROM tombstones WHERE id = :person_id)",
                report.as_dict() | {"device": device},
            )
            if stored.rowcount and face and self.picture_days():
                size = len(face.crop) + len(vector or b"") + 2 * _PAGE_BYTES
                connection.execute(
                    "INSERT INTO pictures "
                    "(position, bytes_before, bytes, key, vector, crop, digest, detector, geometry)"
                    f" VALUES (?, {_BYTES_SO_FAR}, ?, ?, ?, ?, ?, ?, ?)",
                    [stored.lastrowid, size, key, vector, *pack_face(face)],
                )
                self._cap_pictures(connection)
            connection.execute(
                "DELETE FROM visits WHERE position <= (SELECT max(position) FROM visits) - ?",
                [self._options.log_max_rows // _DECISIONS_A_VISIT],
            )

    def read(
        self,
        limit: int | None = 50,
        before: str | None = None,
        person_id: str | None = None,
        outcome: str | None = None,
    ) -> list[StoredVisit]:
        """Newest first, starting after the visit with the id `before`."""
        tests = {
            "position < (SELECT position FROM visits WHERE id = ?)": before,
            "person_id = ?": person_id,
            "outcome = ?": outcome,
        }
        return self._visits({t: value for t, value in tests.items() if value is not None}, limit)

    def get(self, visit_id: str) -> StoredVisit:
        for visit in self._visits({"id = ?": visit_id}, 1):
            return visit
        raise NoVisitError(
            f"There is no visit {visit_id[:40]!r}. `edgeface visits list` shows what is kept."
        )

    def face(self, visit_id: str) -> StoredFace:
        columns = "crop, digest, detector, geometry"
        for row in self._query(f"SELECT {columns} {_PICTURES} AND id = ?", self.get(visit_id).id):
            return unpack_face(*row)
        raise NoVisitError(
            "This visit has no picture. Pictures are kept for `visit_pictures_days`, "
            "which is 0 by default."
        )

    def vectors(self, key: str, visit_ids: Iterable[str] | None = None) -> dict[str, bytes]:
        sql = f"SELECT id, vector {_PICTURES} AND key = ? AND vector IS NOT NULL"
        if visit_ids is None:
            return dict(self._query(sql, key))
        return dict(self._query(f"{sql} AND id {AMONG}", key, json.dumps([*visit_ids])))

    def assign(self, visit_id: str, person_id: str) -> None:
        """List the visit under that person, and erase it with them."""
        self._change(visit_id, "UPDATE visits SET outcome = 'known', person_id = ?", person_id)

    def delete(self, visit_id: str) -> None:
        self._change(visit_id, "DELETE FROM visits")

    def prune(self, now: datetime) -> None:
        """Delete what is past its time. With `visit_pictures_days` at 0, that is every picture."""
        if not exists(self.database):
            return
        with self.database.explaining():
            days = self._picture_days()
        if clock_is_set() or not days:
            self._delete_in_batches(
                "DELETE FROM pictures WHERE position IN (SELECT position FROM pictures "
                "JOIN visits USING (position) WHERE time < ? LIMIT 200)",
                timestamp(now - timedelta(days)) if days else "9999",
            )
        if clock_is_set():
            self._delete_in_batches(
                "DELETE FROM visits WHERE id IN (SELECT id FROM visits WHERE time < ? LIMIT 200)",
                timestamp(now - timedelta(max(days, self._options.log_max_days))),
            )
        with self.database.writing() as connection:
            self._cap_pictures(connection)

    def _picture_days(self) -> int:
        if not self.days_are_configured:
            with suppress(FileNotFoundError, ValueError):
                return min(max(int(self._choice.read_bytes()), 0), MAX_PICTURE_DAYS)
        return self._options.visit_pictures_days

    def _delete_in_batches(self, sql: str, oldest: str) -> None:
        while True:
            with self.database.writing_a_batch() as connection:
                if not connection.execute(sql, [oldest]).rowcount:
                    return

    def _cap_pictures(self, connection: sqlite3.Connection) -> None:
        connection.execute(
            "DELETE FROM pictures WHERE position < (SELECT position FROM pictures "
            f"WHERE bytes_before >= {_BYTES_SO_FAR} - ? ORDER BY position LIMIT 1)",
            [self._options.visit_pictures_max_mb * 10**6],
        )

    def _visits(self, tests: dict[str, str], limit: int | None) -> list[StoredVisit]:
        rows = self._query(
            "SELECT id, device, time, outcome, person_id, liveness, reason, "
            "time >= ? AND position IN (SELECT position FROM pictures) "
            f"FROM visits WHERE {' AND '.join(tests) or 'TRUE'} "
            f"ORDER BY position DESC LIMIT {limit or -1:d}",
            *(value.encode(errors="replace").decode() for value in tests.values()),
        )
        return [
            StoredVisit(
                i, door, datetime.fromisoformat(time), outcome, who, live, reason, bool(picture)
            )
            for i, door, time, outcome, who, live, reason, picture in rows
        ]

    def _query(self, sql: str, *values: str) -> list[Any]:
        """The statement's first parameter is the time of the oldest picture that may be shown."""
        if not exists(self.database):
            return []
        with self.database.reading() as connection:
            days = self.picture_days()
            oldest = timestamp(datetime.now(UTC) - timedelta(days)) if days else ""
            return connection.execute(sql, [oldest, *values]).fetchall()

    def _change(self, visit_id: str, sql: str, *values: str) -> None:
        self.get(visit_id)
        with self.database.writing() as connection:
            connection.execute(f"{sql} WHERE id = ?", [*values, visit_id])
