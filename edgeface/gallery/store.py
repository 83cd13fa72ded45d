"""The gallery: people, their enrolment faces, and the templates cached from those."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

from edgeface.errors import EdgefaceError
from edgeface.gallery import tables
from edgeface.gallery.changes import Changes, changed
from edgeface.gallery.database import BusyError, Database
from edgeface.gallery.people import Person, Roster, new_person

_CHECKED_UP_TO_BYTES = 64_000_000
_FACES = "SELECT id, digest, png, geometry, detector FROM faces JOIN crops ON face_id = id"


@dataclass(frozen=True)
class StoredFace:
    digest: str  # of the source picture, so that enrolling it again changes nothing
    crop_png: bytes
    box: tuple[float, ...]  # x, y, width, height in the crop's pixels
    landmarks: tuple[float, ...]  # five points as x, y
    detector: str  # "yunet", "cascade" or "aligned"


class Gallery:
    """Safe to share between threads and processes. It holds nothing open between calls."""

    def __init__(self, state_dir: Path) -> None:
        self.database = Database(Path(state_dir) / "gallery.db", tables.GALLERY)
        self.database.create()
        self._checked = False
        self._settled: tuple[int, ...] | None = None
        self._revision = self._read_revision(patience_s=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def revision(self) -> int:
        """Differs after any change to people or faces. It does not wait for a writer."""
        with self.database.explaining():
            status = self.database.path.stat()
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if stamp != self._settled:
            # A file's time is coarse, so a second change could hide behind a fresh one.
            is_old = time.time() - status.st_ctime > 2
            with suppress(BusyError):  # what that writer is changing does not count yet
                self._revision = self._read_revision(patience_s=0.005)
                self._settled = stamp if is_old else None
        return self._revision

    def check(self) -> None:
        """Read the whole gallery, and raise if any of it is damaged."""
        self.database.check()

    def roster(self) -> Roster:
        with self.database.reading() as connection:
            return Roster(tables.read_people(connection))

    def get(self, name: str) -> Person:
        with self.database.reading() as connection:
            return _find(connection, name)

    def update(self, name: str, /, **changes: Unpack[Changes]) -> Person:
        """Change any of `name`, `badges`, `enabled`, `start`, `end` and `hours`."""
        return self.edit(lambda roster: [changed(roster.get(name), changes)])[0][1]

    def edit(
        self, plan: Callable[[Roster], Iterable[Person]], dry_run: bool = False
    ) -> list[tuple[Person | None, Person]]:
        """Store all the people that `plan` returns, or none. Returns each before and after."""
        with self.database.reading() if dry_run else self.writing() as connection:
            roster = Roster(tables.read_people(connection))
            planned = list(plan(roster))
            if clashes := list(Roster([*roster, *planned]).clashes()):
                raise EdgefaceError("\n".join(clashes[:20]))
            edits = [(roster.by_id(person.id), person) for person in planned]
            if not dry_run and (different := [new for old, new in edits if new != old]):
                tables.write_people(connection, different)
                tables.mark_changed(connection)
            return edits

    def remove(self, name: str) -> Person:
        """Erase a person, so that no byte of their name, badges or faces stays in the file."""
        with self.writing() as connection:
            person = _find(connection, name)
            faces = connection.execute("SELECT id FROM faces WHERE person_id = ?", [person.id])
            connection.execute("DELETE FROM people WHERE id = ?", [person.id])
            tables.erase_faces(connection, [face_id for (face_id,) in faces])
            tables.mark_changed(connection)
            return person

    def add_faces(
        self, name: str, faces: Sequence[StoredFace], templates: Mapping[str, bytes], key: str
    ) -> Person:
        """Create the person if need be, and add those faces that they do not have yet."""
        with self.writing() as connection:
            if not (person := tables.read_person(connection, name)):
                person = new_person(name)
                tables.write_people(connection, [person])
            added = {_add_face(connection, person, face): face.digest for face in faces}
            cached = {
                i: templates[digest] for i, digest in added.items() if i and digest in templates
            }
            _put_templates(connection, key, cached)
            if connection.total_changes:
                tables.mark_changed(connection)
            return _find(connection, name)

    def faces(self, person_id: str) -> list[tuple[int, StoredFace]]:
        return self._faces("person_id", person_id)

    def face(self, face_id: int) -> StoredFace:
        for _, face in self._faces("id", face_id):
            return face
        raise EdgefaceError(f"Face {face_id} is no longer in the gallery.")

    def face_ids(self, person_id: str) -> list[int]:
        with self.database.reading() as connection:
            rows = connection.execute("SELECT id FROM faces WHERE person_id = ?", [person_id])
            return sorted(face_id for (face_id,) in rows)

    def digests(self, person_id: str) -> set[str]:
        with self.database.reading() as connection:
            rows = connection.execute("SELECT digest FROM faces WHERE person_id = ?", [person_id])
            return {digest for (digest,) in rows}

    def remove_face(self, face_id: int) -> None:
        with self.writing() as connection:
            tables.erase_faces(connection, [face_id])
            tables.mark_changed(connection)

    def templates(self, key: str) -> list[tuple[int, str, bytes | None]]:
        """Every face as (face id, person id, template), with None where `key` has none cached."""
        with self.database.reading() as connection:
            return connection.execute(
                "SELECT id, person_id, template FROM faces "
                "LEFT JOIN templates ON face_id = id AND key = ? ORDER BY id",
                [key],
            ).fetchall()

    def put_templates(self, key: str, templates: Mapping[int, bytes]) -> None:
        """Cache templates by face id. Faces that were removed meanwhile are skipped."""
        if templates:
            with self.writing() as connection:
                _put_templates(connection, key, templates)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Before the first, a gallery small enough to read quickly is checked."""
        with self.database.explaining():
            if not self._checked and self.database.path.stat().st_size < _CHECKED_UP_TO_BYTES:
                self.check()
        self._checked = True
        with self.database.writing() as connection:
            yield connection

    def _read_revision(self, patience_s: float | None) -> int:
        with self.database.reading(patience_s) as connection:
            for (revision,) in connection.execute("SELECT revision FROM state").fetchall():
                return revision
        raise self.database.damaged()

    def _faces(self, column: str, value: str | int) -> list[tuple[int, StoredFace]]:
        with self.database.reading() as connection:
            rows = connection.execute(f"{_FACES} WHERE {column} = ? ORDER BY id", [value])
            return [(face_id, _stored_face(*row)) for face_id, *row in rows]


def _find(connection: sqlite3.Connection, name: str) -> Person:
    return tables.read_person(connection, name) or Roster(tables.read_people(connection)).get(name)


def _stored_face(digest: str, png: bytes, geometry: str, detector: str) -> StoredFace:
    try:
        box, landmarks = json.loads(geometry)
    except ValueError as error:
        raise sqlite3.DatabaseError("unreadable row") from error
    return StoredFace(digest, png, tuple(box), tuple(landmarks), detector)


def _add_face(connection: sqlite3.Connection, person: Person, face: StoredFace) -> int | None:
    known = "SELECT 1 FROM faces WHERE person_id = ? AND digest = ?"
    if connection.execute(known, [person.id, face.digest]).fetchone():
        return None
    geometry = json.dumps([list(map(float, face.box)), list(map(float, face.landmarks))])
    face_id = connection.execute(
        "INSERT INTO faces VALUES (NULL, ?, ?, ?, ?)",
        [person.id, face.digest, face.detector, geometry],
    ).lastrowid
    connection.execute("INSERT INTO crops (face_id, png) VALUES (?, ?)", [face_id, face.crop_png])
    return face_id


def _put_templates(connection: sqlite3.Connection, key: str, cached: Mapping[int, bytes]) -> None:
    connection.executemany(
        "INSERT OR REPLACE INTO templates SELECT id, ?, ? FROM faces WHERE id = ?",
        [(key, template, face_id) for face_id, template in cached.items()],
    )
