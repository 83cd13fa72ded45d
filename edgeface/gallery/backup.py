"""A backup is a copy of the gallery's SQLite file, followed by the SHA-256 of that copy."""

import hashlib
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from edgeface.errors import EdgefaceError
from edgeface.files import replacing
from edgeface.gallery import tables
from edgeface.gallery.database import Database
from edgeface.gallery.people import Person, Roster
from edgeface.gallery.private import keep_private
from edgeface.gallery.store import Gallery

_BACKUP = replace(tables.GALLERY, kind="backup", if_damaged="Use another backup.")
_PAGE_BYTES = 4096


@dataclass(frozen=True)
class Differences:
    """What restoring a backup does to the people in the gallery."""

    brought_back: list[Person]
    dropped: list[Person]
    reverted: list[tuple[Person, Person]]  # now, and in the backup


def write_backup(gallery: Gallery, file: Path) -> int:
    """Returns how many people it holds. An earlier backup is replaced only by a sound one."""
    try:
        _check_target(gallery, file)
        with replacing(file) as draft:
            with closing(sqlite3.connect(draft)) as copy, gallery.database.reading() as source:
                people = len(tables.read_people(source))
                _copy(source, copy, file)
            gallery.check()
            digest = _digest(draft)
            with draft.open("ab") as opened:
                opened.write(digest)
            keep_private(draft)
    except OSError as error:
        raise _unwritable(file, error.strerror) from error
    return people


def open_backup(file: Path) -> Database:
    """A backup, or a plain copy of a gallery file, once it has proved whole."""
    backup = Database(file, _BACKUP)
    if not file.is_file():
        raise EdgefaceError(f"There is no file {file}. Name one from `edgeface gallery backup`.")
    backup.check()
    with backup.explaining(), file.open("rb") as opened:
        opened.seek(file.stat().st_size // _PAGE_BYTES * _PAGE_BYTES)
        if opened.read() not in (b"", _digest(file)):
            raise backup.damaged()
    return backup


def differences(gallery: Gallery, backup: Database) -> Differences:
    with backup.reading() as source:
        saved = Roster(tables.read_people(source))
    present = gallery.roster()
    return Differences(
        brought_back=[person for person in saved if not present.by_id(person.id)],
        dropped=[person for person in present if not saved.by_id(person.id)],
        reverted=[(now, then) for now in present if (then := saved.by_id(now.id)) and then != now],
    )


def restore(gallery: Gallery, backup: Database) -> None:
    """Make the gallery the same as the backup, all or nothing. Whoever it drops is erased."""
    if backup.path.samefile(gallery.database.path):
        raise EdgefaceError(f"{backup.path} is the gallery itself. Name a backup.")
    with backup.reading() as source, gallery.writing() as target:
        # Faces get ids that were never used here, as a running daemon may remember the old ones.
        (last,) = target.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
        columns = {
            "people": "*",
            "faces": f"id + {last}, person_id, digest, detector, geometry",
            "crops": f"face_id + {last}, padding, png",
            "templates": f"face_id + {last}, key, template",
        }
        for table, wanted in columns.items():
            rows = source.execute(f"SELECT {wanted} FROM {table}")
            marks = ",".join("?" * len(rows.description))
            target.execute(f"DELETE FROM {table}")
            target.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        tables.mark_changed(target)


def _check_target(gallery: Gallery, file: Path) -> None:
    state_dir = gallery.database.path.parent
    if file.resolve().parent == state_dir.resolve():
        raise EdgefaceError(
            f"{file} is in the state folder, where it would outlive an erasure and fail with "
            "the same disk. Choose another place."
        )
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    if not file.is_file() or not _looks_like_a_backup(file):
        raise EdgefaceError(f"{file} exists and is not a backup. Choose another file name.")
    if not gallery.roster():
        raise EdgefaceError(
            f"The gallery in {state_dir} is empty, so the earlier backup {file} was kept. "
            "Check the state folder, or choose another file name."
        )


def _looks_like_a_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(72)[68:] == _BACKUP.application_id.to_bytes(4)


def _copy(source: sqlite3.Connection, copy: sqlite3.Connection, file: Path) -> None:
    try:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy)
    except sqlite3.OperationalError as error:  # most likely the backup's disk, not the gallery's
        raise _unwritable(file, error) from error


def _unwritable(file: Path, cause: object) -> EdgefaceError:
    return EdgefaceError(f"Cannot write {file}: {cause}. Choose another place.")


def _digest(file: Path) -> bytes:
    digest = hashlib.sha256()
    with file.open("rb") as opened:
        while len(page := opened.read(_PAGE_BYTES)) == _PAGE_BYTES:
            digest.update(page)
    return digest.digest()
