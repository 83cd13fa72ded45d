"""Writing a backup while the gallery is in use, and reading one of any format.

A backup is a title line, then records, then the SHA-256 of all that. A record is a line of JSON,
`[kind, content, sizes]`, followed by as many binary parts as it has sizes. The `state` record comes
after the faces and says which of them count, so the gallery never has to stand still for long.
"""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from edgeface.errors import EdgefaceError
from edgeface.files import keep_private, remove_drafts, replacing
from edgeface.gallery import faces, tables
from edgeface.gallery.changes import as_record, from_stored_record
from edgeface.gallery.database import DamagedError, Database
from edgeface.gallery.faces import DamagedFaceError, FaceRecord, NoFaceError, StoredFace
from edgeface.gallery.log import DecisionLog, LogRow
from edgeface.gallery.people import Person, Roster
from edgeface.gallery.store import Damage, Gallery, in_batches
from edgeface.gallery.tables import Change

_BACKUP = replace(tables.GALLERY, kind="backup", if_damaged="Use another backup.")
_TITLE = re.compile(rb"edgeface backup, format (\d{1,4})\n")
_PAGE_BYTES = 4096
_FACES_AT_ONCE = 200
_LARGEST_PART_BYTES = 64_000_000
_BUFFER_BYTES = 1 << 20

Record = tuple[str, Any, Sequence[bytes]]
Material = tuple[StoredFace | None, dict[str, bytes]]  # a face's crop, and its vectors by key


@dataclass
class Backup:
    """What a backup holds. Crops, vectors and the log are read when they are asked for."""

    path: Path
    people: list[Person]
    faces: dict[str, list[FaceRecord]]  # by person
    history: list[Change]
    tombstones: dict[str, str]
    site: dict[str, str]
    material: Callable[[str], Material]
    log_pages: list[Callable[[], list[tuple[str, LogRow]]]] = field(default_factory=list)

    def roster(self) -> Roster:
        return Roster(self.people)

    def face_ids(self, person_id: str) -> list[str]:
        return [face.id for face in self.faces.get(person_id, ()) if face.kind == "enrolled"]

    def face(self, face_id: str) -> StoredFace:
        if face := self.material(face_id)[0]:
            return face
        raise NoFaceError(f"{self.path} holds no picture of face {face_id}.")


def write_backup(gallery: Gallery, file: Path, with_log: bool = False) -> int:
    """Returns how many people it holds. An earlier backup is replaced only by a sound one."""
    try:
        _check_target(gallery, file)
        remove_drafts(file)
        with replacing(file) as draft:
            with draft.open("wb", _BUFFER_BYTES) as out:
                people = stream_backup(gallery, out, with_log)
            keep_private(draft)
    except OSError as error:
        raise EdgefaceError(
            f"Cannot write {file}: {error.strerror}. Choose another place."
        ) from error
    return people


def stream_backup(gallery: Gallery, out: IO[bytes], with_log: bool = False) -> int:
    """If this raises, what it wrote has no end, and so cannot be restored."""
    gallery.check_tables()
    digest, people = hashlib.sha256(), 0

    def write(part: bytes) -> None:
        digest.update(part)
        out.write(part)

    write(b"edgeface backup, format %d\n" % _BACKUP.version)
    for kind, content, parts in _records(gallery, with_log):
        write(json.dumps([kind, content, [*map(len, parts)]]).encode() + b"\n")
        for part in parts:
            write(part)
        people = len(content["people"]) if kind == "state" else people
    out.write(digest.digest())
    out.flush()
    return people


def is_backup(file: Path) -> bool:
    """By its first bytes. A plain copy of a gallery counts."""
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        start = opened.read(72)
    return bool(_TITLE.match(start)) or start[68:] == _BACKUP.application_id.to_bytes(4)


@contextmanager
def open_backup(file: Path) -> Iterator[Backup]:
    """A backup, or a plain copy of a gallery file, once it has proved whole."""
    if not file.is_file():
        raise EdgefaceError(f"There is no file {file}. Name one from `edgeface gallery backup`.")
    database = Database(file, _BACKUP)
    with ExitStack() as stack:
        with database.explaining():
            connection = stack.enter_context(closing(database.connect()))
            backup = _read(database, stack.enter_context(file.open("rb")), connection)
        yield backup


@contextmanager
def receive_backup(stream: IO[bytes], folder: Path) -> Iterator[Backup]:
    """From a pipe, by way of a file in `folder` that has no name, so that it cannot stay behind."""
    with ExitStack() as stack:
        with Database(folder, _BACKUP).explaining():
            handle, name = tempfile.mkstemp(dir=folder)
            try:
                spool = stack.enter_context(os.fdopen(handle, "w+b"))
                connection = stack.enter_context(closing(Database(Path(name), _BACKUP).connect()))
            finally:
                Path(name).unlink()
            shutil.copyfileobj(stream, spool, _BUFFER_BYTES)
            spool.flush()
        with (database := Database(Path("The input"), _BACKUP)).explaining():
            backup = _read(database, spool, connection)
        yield backup


def _check_target(gallery: Gallery, file: Path) -> None:
    if file.resolve().parent == gallery.state_dir.resolve():
        raise EdgefaceError(
            f"{file} is in the state folder, where it would outlive an erasure and fail with "
            "the same disk. Choose another place."
        )
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    if not is_backup(file):
        raise EdgefaceError(f"{file} exists and is not a backup. Choose another file name.")
    if not gallery.person_ids():
        raise EdgefaceError(
            f"The gallery in {gallery.state_dir} is empty, so the earlier backup {file} was kept. "
            "Check the state folder, or choose another file name."
        )


def _records(gallery: Gallery, with_log: bool) -> Iterator[Record]:
    """Nothing is yielded inside a transaction, since the output may be slow."""
    if with_log:
        yield from (("log", page, []) for page in DecisionLog(gallery.state_dir).export())
    written: set[str] = set()
    while True:
        with gallery.database.reading() as connection:
            current = faces.read_all_records(connection)
            missing = [face for face in current if face.id not in written]
            if len(missing) <= _FACES_AT_ONCE:
                last, people = _face_records(connection, missing), tables.read_people(connection)
                tombstones, site = tables.read_tombstones(connection), tables.read_site(connection)
                break
        for some in in_batches(missing, _FACES_AT_ONCE):
            with gallery.database.reading() as connection:
                batch = _face_records(connection, some)
            written.update(content["face"]["id"] for _, content, _ in batch)
            yield from batch
    yield from last
    for changes in in_batches(gallery.history(), 2000):
        yield "history", [vars(change) for change in changes], []
    for somebody in in_batches(people, 500):
        yield "people", [as_record(person) for person in somebody], []
    state = {"people": [person.id for person in people], "faces": [face.id for face in current]}
    yield "state", state | {"tombstones": tombstones, "site": site}, []
    yield "end", None, []


def _face_records(connection: sqlite3.Connection, wanted: Sequence[FaceRecord]) -> list[Record]:
    """A damaged vector is left out, as it can be derived or learned again. A crop cannot."""
    vectors = faces.read_all_keys(connection, [face.id for face in wanted])
    records: list[Record] = []
    for face in wanted:
        try:
            stored = faces.read_face(connection, face.id) if face.kind == "enrolled" else None
        except NoFaceError:
            continue
        except DamagedFaceError as error:
            for person in tables.read_people(connection, [error.person_id]):
                damage = Damage(person, face.id, lost=True)
                raise DamagedError(f"No backup was made. {damage}") from error
            continue
        crop, *details = faces.pack_face(stored) if stored else (b"",)
        sound = faces.sound(vectors[face.id])
        content = {"face": vars(face), "details": details, "keys": [*sound]}
        records.append(("face", content, [crop, *sound.values()]))
    return records


def _read(database: Database, opened: IO[bytes], connection: sqlite3.Connection) -> Backup:
    opened.seek(0)
    if not (title := _TITLE.fullmatch(opened.readline(100))):
        return _read_database(database, opened, connection)
    if int(title[1]) > _BACKUP.version:
        raise database.too_new(int(title[1]))
    if _digest(opened, opened.seek(0, 2) - hashlib.sha256().digest_size) != opened.read():
        raise database.damaged()
    try:
        return _index(database, opened, title.end())
    except (ValueError, TypeError, LookupError, RecursionError, EdgefaceError) as error:
        raise database.damaged() from error


def _index(database: Database, opened: IO[bytes], start: int) -> Backup:
    def record_at(place: int) -> tuple[str, Any, list[int]]:
        opened.seek(place)
        kind, content, sizes = json.loads(opened.readline(_LARGEST_PART_BYTES))
        if not all(0 <= size <= _LARGEST_PART_BYTES for size in sizes):
            raise ValueError("impossible size")
        return kind, content, sizes

    def material(face_id: str) -> Material:
        with database.explaining():
            _, content, sizes = record_at(found[face_id][0])
            crop, *vectors = map(opened.read, sizes)
        face = faces.unpack_face(crop, *content["details"]) if content["details"] else None
        return face, dict(zip(content["keys"], vectors, strict=True))

    found: dict[str, tuple[int, FaceRecord]] = {}
    backup, people, state = Backup(database.path, [], {}, [], {}, {}, material), [], {}
    while (record := record_at(start))[0] != "end":
        kind, content, sizes = record
        if kind == "face":
            found[content["face"]["id"]] = start, FaceRecord(**content["face"])
        elif kind == "history":
            backup.history += [Change(**change) for change in content]
        elif kind == "people":
            people += content
        elif kind == "log":
            backup.log_pages.append(partial(lambda place: record_at(place)[1], start))
        else:
            state = content
        start = opened.tell() + sum(sizes)
    backup.faces = faces.by_person([found[face_id][1] for face_id in state["faces"]])
    backup.tombstones, backup.site = state["tombstones"], state["site"]
    backup.people = [
        from_stored_record(each, faces.count_enrolled(backup.faces.get(each["id"], ())))
        for each in people
    ]
    return backup


def _read_database(database: Database, opened: IO[bytes], connection: sqlite3.Connection) -> Backup:
    """A format 1 backup is a copy of the gallery's file, followed by the SHA-256 of that copy."""
    size = opened.seek(0, 2)
    if size % _PAGE_BYTES and _digest(opened, size - size % _PAGE_BYTES) != opened.read():
        raise database.damaged()
    version = database.version(connection)
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise database.damaged()
    if version == 1:
        connection.execute("PRAGMA temp_store = MEMORY")
        tables.show_as_format_2(connection)

    def material(face_id: str) -> Material:
        with database.explaining():
            vectors = faces.sound(faces.read_all_keys(connection, [face_id])[face_id])
            try:
                return faces.read_face(connection, face_id), vectors
            except NoFaceError:
                return None, vectors

    return Backup(
        database.path,
        tables.read_people(connection),
        faces.by_person(faces.read_all_records(connection)),
        tables.read_history(connection) if version > 1 else [],
        tables.read_tombstones(connection),
        tables.read_site(connection),
        material,
    )


def _digest(opened: IO[bytes], size: int) -> bytes:
    """Of the first so many bytes, after which the file is left."""
    opened.seek(0)
    digest = hashlib.sha256()
    for start in range(0, size, _BUFFER_BYTES):
        digest.update(opened.read(min(_BUFFER_BYTES, size - start)))
    return digest.digest()
