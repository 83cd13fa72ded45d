"""One SQLite file that several threads and processes share.

It uses the rollback journal, not WAL. Reading then needs no side file, so it works on a full or
read-only disk, and erased bytes linger nowhere. Each transaction opens its own connection.
"""

import fcntl
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edgeface.errors import EdgefaceError
from edgeface.files import keep_private, make_state_dir, opened_folder, replacing

# Readers are shut out once changes spill to the file, so hold 64 MB of them back.
_WRITING = (
    "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
    "PRAGMA cache_spill = 16384; BEGIN IMMEDIATE"
)
_LONGEST_POLL_S = 0.11  # SQLite looks again at a lock at least this often


class StorageError(EdgefaceError):
    """The gallery or the log cannot be read or written."""


class BusyError(StorageError):
    """Another process holds the file."""


class DamagedError(StorageError):
    """The file is not whole."""


@dataclass(frozen=True)
class Format:
    kind: str
    application_id: int
    version: int
    schema: str
    upgrade: Callable[[sqlite3.Connection], None]  # from format 1, inside a transaction
    if_damaged: str
    patience_s: float


@dataclass(frozen=True)
class Database:
    path: Path
    format: Format

    def create(self) -> None:
        """Make the file if there is none. It appears whole, so an empty one is a damaged one."""
        with self.explaining():
            make_state_dir(self.path.parent)
            if not self.path.exists():
                with opened_folder(self.path.parent) as folder:
                    fcntl.flock(folder, fcntl.LOCK_EX)
                    if not self.path.exists():
                        self._write_empty()
            keep_private(self.path)

    @contextmanager
    def reading(self, patience_s: float | None = None) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN", patience_s) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk once the block ends."""
        with self._transaction(_WRITING) as connection:
            yield connection

    @contextmanager
    def writing_a_batch(self) -> Iterator[sqlite3.Connection]:
        """One transaction of a long job, and then a pause in which a waiting writer gets in."""
        with self.writing() as connection:
            started = time.monotonic()
            yield connection
        time.sleep(min(time.monotonic() - started, _LONGEST_POLL_S))

    def check(self, *tables: str) -> None:
        """Raise if the structure of these tables, or of their indexes, is damaged."""
        for table in tables:
            with self.reading() as connection:
                if connection.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
                    raise self.damaged()

    def connect(self, patience_s: float | None = None) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"  # SQLite falls back to read-only
        timeout = self.format.patience_s if patience_s is None else patience_s
        return sqlite3.connect(uri, timeout, isolation_level=None, uri=True)

    def version(self, connection: sqlite3.Connection) -> int:
        """The file's format, if it is one that can be read."""
        (application_id,) = connection.execute("PRAGMA application_id").fetchone()
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if application_id != self.format.application_id:
            raise self.damaged()
        if version > self.format.version:
            raise self.too_new(version)
        return version

    def too_new(self, version: int) -> StorageError:
        return StorageError(
            f"{self.path} has format {version}, from a newer edgeface. "
            f"This one reads format {self.format.version}. Upgrade edgeface."
        )

    def damaged(self) -> DamagedError:
        return DamagedError(
            f"{self.path} is damaged or is not an edgeface {self.format.kind}. "
            f"It was left as it is. {self.format.if_damaged}"
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what the disk or SQLite raises into advice."""
        try:
            yield
        except OSError as error:
            raise self._unusable(error.strerror or str(error)) from error
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema
            raise self.damaged() from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise BusyError(
                    f"Another program is holding {self.path}. Try again when it has finished."
                ) from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self.damaged() from error
            raise self._unusable(str(error)) from error

    @contextmanager
    def _transaction(
        self, begin: str, patience_s: float | None = None
    ) -> Iterator[sqlite3.Connection]:
        with self.explaining(), closing(self.connect(patience_s)) as connection:
            connection.executescript(begin)
            if self.version(connection) < self.format.version:
                connection.rollback()
                self._upgrade(connection)
                connection.executescript(begin)
            yield connection
            if begin == _WRITING:
                connection.commit()

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        connection.executescript(_WRITING)
        if self.version(connection) < self.format.version:  # unless another process was quicker
            self.format.upgrade(connection)
            connection.execute(f"PRAGMA user_version = {self.format.version}")
        connection.commit()

    def _write_empty(self) -> None:
        # Left by a file that was moved away, it would be played back into the new one.
        self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
        with closing(sqlite3.connect(":memory:")) as empty, replacing(self.path) as draft:
            empty.executescript(
                f"PRAGMA page_size = 4096; PRAGMA auto_vacuum = NONE;"
                f"PRAGMA application_id = {self.format.application_id};"
                f"PRAGMA user_version = {self.format.version}; {self.format.schema}"
            )
            draft.write_bytes(empty.serialize())
            keep_private(draft)

    def _unusable(self, cause: str) -> StorageError:
        return StorageError(
            f"Cannot use the {self.format.kind} {self.path}: {cause}. Check that the folder is "
            "yours (or use sudo) and that its disk is neither full nor read-only."
        )


def create_tables(connection: sqlite3.Connection, schema: str) -> None:
    """Unlike `executescript`, this stays inside the transaction."""
    for statement in schema.split(";\n"):
        connection.execute(statement)


def rewrite(connection: sqlite3.Connection, table: str) -> None:
    """Remove every leftover of the rows that were deleted from a small table.

    `secure_delete` zeroes a row, but not the copies that SQLite left behind when it moved the row
    between pages. Pictures need no rewriting: `padding` pushes them into overflow pages, which
    never move.
    """
    connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
    connection.execute(f"DELETE FROM {table}")
    connection.execute(f"INSERT INTO {table} SELECT * FROM kept")
    connection.execute("DROP TABLE kept")
