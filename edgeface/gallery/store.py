"""The gallery: people, their faces and vectors, and the log of every change to those.

No transaction here lasts long, whatever the gallery's size, so that a revocation never waits.
"""

import socket
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, Unpack

from edgeface.errors import EdgefaceError
from edgeface.gallery import faces, log_tables, tables
from edgeface.gallery.changes import Changes, changed, edited, takes_access_away
from edgeface.gallery.copies import Copy as Copy
from edgeface.gallery.copies import read_copies, write_copies
from edgeface.gallery.database import Database
from edgeface.gallery.faces import FaceRecord, FaceVector, StoredFace
from edgeface.gallery.people import ID, NotEnrolledError, Person, Roster, new_id, new_person
from edgeface.gallery.tables import Change

FOLLOWS = "follows"  # the key in the site state that says where edits are made
_CHECKED_UP_TO_BYTES = 4_000_000
_SMALL_TABLES = ("sqlite_schema", "people", "faces", "vectors", "changes", "tombstones", "site")
_LEARNING_REMEMBERED = 1000  # changes, so that learning does not grow the log for ever

Edit = tuple[Person | None, Person]
Item = TypeVar("Item")


class FollowerError(EdgefaceError):
    """Only a site's source is edited."""


class Revision(NamedTuple):
    """The last change. Its id tells this gallery from another with as many changes."""

    number: int
    id: str


@dataclass(frozen=True)
class Update:
    revision: Revision
    people: dict[str, Person | None]  # everyone touched, as they are now
    faces: frozenset[str]  # those among them whose faces or learned vectors changed
    whole: bool  # `people` is everyone


@dataclass(frozen=True)
class Addition:
    """Faces for the person with that id, or else with that name, who is added if need be."""

    faces: Sequence[StoredFace]
    vectors: Mapping[str, bytes]  # by digest
    name: str = ""
    person_id: str | None = None
    must_be_new: bool = False
    replace: Collection[str] = ()  # ids of their faces that go


@dataclass(frozen=True)
class Damage:
    person: Person
    face_id: str
    lost: bool  # otherwise it is a cached vector

    def __str__(self) -> str:
        face = f"face {self.face_id} of {self.person.name!r}"
        if not self.lost:
            return f"The cached vector for {face} is damaged. It is derived again when needed."
        return (
            f"The stored {face} is damaged. Enrol that photo again, restore a backup, "
            f"or run `edgeface gallery drop-face {self.face_id}`."
        )


class Gallery:
    """Safe to share between threads and processes. It holds nothing open between calls."""

    def __init__(self, state_dir: Path, origin: str = "python") -> None:
        self.state_dir = Path(state_dir)
        self.origin = f"{origin} on {socket.gethostname()}"
        self.database = Database(self.state_dir / "gallery.db", tables.GALLERY)
        self.database.create()
        self._checked = False
        self.revision()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    # People

    def roster(self) -> Roster:
        with self.database.reading() as connection:
            return Roster(tables.read_people(connection))

    def get(self, name: str) -> Person:
        with self.database.reading() as connection:
            return _by_name(connection, name)

    def by_name(self, name: str) -> Person | None:
        with self.database.reading() as connection:
            return tables.read_person(connection, name)

    def person(self, person_id: str) -> Person:
        with self.database.reading() as connection:
            return _by_id(connection, person_id)

    def person_id(self, who: str) -> str:
        """The id for a name. An id stands for itself, as an erased person has nothing else."""
        return who if ID.fullmatch(who) and not self.by_name(who) else self.get(who).id

    def people(self, person_ids: Iterable[str]) -> Roster:
        """Those of them who are in the gallery."""
        with self.database.reading() as connection:
            return Roster(tables.read_people(connection, person_ids))

    def update(self, name: str, /, **changes: Unpack[Changes]) -> Person:
        """Change `name`, `member_id`, `badges`, `enabled`, `start`, `end`, `hours` or `doors`."""
        return self.revise(self.get(name).id, lambda person: changed(person, changes))[1]

    def update_by_id(
        self, person_id: str, changes: Changes, seen: Mapping[str, str] | None = None
    ) -> tuple[Person, Person]:
        """With `seen`, the cells that a form was drawn from, only what was edited changes."""
        return self.revise(
            person_id, lambda now: edited(now, changes, seen) if seen else changed(now, changes)
        )

    def revise(self, person_id: str, plan: Callable[[Person], Person]) -> tuple[Person, Person]:
        """Store one person as `plan` returns them. Returns them before and after."""
        with self.database.writing() as connection:
            _require_editable(connection)
            before = _by_id(connection, person_id)
            after = plan(before)
            if not takes_access_away(before, after):  # damage elsewhere must not stop a revocation
                self._check_once()
            renamed = (after.name, after.member_id) != (before.name, before.member_id)
            if renamed or set(after.badges) - set(before.badges):
                require_no_clash([*tables.read_people(connection), after])
            if after != before:
                tables.write_people(connection, [(before, after)], self.origin)
            return before, after

    def edit(self, plan: Callable[[Roster], Iterable[Person]], dry_run: bool = False) -> list[Edit]:
        """Store all the people that `plan` returns, or none. Returns each before and after.

        `plan` runs before the gallery is locked, and again if it has changed by then.
        """
        self.require_editable()
        revision = self.revision()
        edits = _planned(self.roster(), plan)
        if dry_run:
            return edits
        prepared = _prepared(edits)
        with self.editing() as connection:
            if _revision(connection) != revision:
                edits = _planned(Roster(tables.read_people(connection)), plan)
                prepared = _prepared(edits)
            tables.write_prepared(connection, prepared, self.origin)
        return edits

    def remove(self, name: str) -> Person:
        """Erase a person, so that no byte of their name, badges or faces stays in the folder."""
        return self.remove_by_id(self.get(name).id)

    def remove_by_id(self, person_id: str) -> Person:
        with self.database.writing() as connection:
            _require_editable(connection)
            person = _by_id(connection, person_id)
            _erase(connection, [person_id], self.origin, for_good=True)
        log_tables.forget(self.state_dir, [person], for_good=True)
        return person

    def erased(self, limit: int = -1) -> list[str]:
        """The ids of people who were erased, newest first."""
        newest = "SELECT id FROM tombstones WHERE kind = 'person' ORDER BY rowid DESC LIMIT ?"
        with self.database.reading() as connection:
            return [person_id for (person_id,) in connection.execute(newest, [limit])]

    # Faces and vectors

    def add_faces(
        self, name: str, new: Sequence[StoredFace], vectors: Mapping[str, bytes], key: str
    ) -> Person:
        return self.add([Addition(new, vectors, name)], key)[0]

    def add(self, additions: Iterable[Addition], key: str) -> list[Person]:
        """Store the faces that each person does not have yet, all or nothing."""
        with self.editing() as connection:
            return [self._add(connection, addition, key) for addition in additions]

    def face_records(self, person_id: str) -> list[FaceRecord]:
        with self.database.reading() as connection:
            return faces.read_records(connection, [person_id])

    def face_ids(self, person_id: str) -> list[str]:
        """Those that have a crop."""
        return [face.id for face in self.face_records(person_id) if face.kind == "enrolled"]

    def face(self, face_id: str) -> StoredFace:
        with self.database.reading() as connection:
            return faces.read_face(connection, face_id)

    def digests(self, person_id: str) -> set[str]:
        """Of their sound faces, so that enrolling a damaged one's photo again repairs it."""
        with self.database.reading() as connection:
            rows = connection.execute(
                "SELECT id, digest FROM faces WHERE person_id = ?", [person_id]
            )
            return {digest for i, digest in rows.fetchall() if faces.has_sound_crop(connection, i)}

    def remove_face(self, face_id: str) -> tuple[Person, Person]:
        """Erase one face or learned vector. Returns its owner, before and after."""
        with self.writing() as connection:
            row = connection.execute(
                "SELECT person_id, kind FROM faces WHERE id = ?",
                [face_id if ID.fullmatch(face_id) else ""],
            ).fetchone()
            if not row:
                raise faces.NoFaceError(
                    f"There is no face {face_id[:40]!r}. `edgeface gallery show NAME` has the ids."
                )
            if row[1] != "learned":
                _require_editable(connection)
            before = _by_id(connection, row[0])
            self._drop(connection, row[0], [face_id])
            return before, _by_id(connection, row[0])

    def forget_learned(self, person_id: str) -> int:
        with self.writing() as connection:
            learned = faces.of_kind(faces.read_records(connection, [person_id]), "learned")
            self._drop(connection, person_id, learned)
            return len(learned)

    def vectors(self, key: str, person_ids: Iterable[str] | None = None) -> list[FaceVector]:
        """Every face of these people, or of everyone, with its vector under `key`."""
        found = []
        for some in in_batches(self.person_ids() if person_ids is None else [*person_ids], 500):
            with self.database.reading() as connection:
                found += faces.read_vectors(connection, key, some)
        return found

    def put_vectors(self, key: str, vectors: Mapping[str, bytes]) -> None:
        """Cache vectors by face id. Faces that were removed meanwhile are skipped."""
        if vectors:
            with self.writing() as connection:
                for face_id, vector in vectors.items():
                    if connection.execute("SELECT 1 FROM faces WHERE id = ?", [face_id]).fetchone():
                        faces.write_vector(connection, face_id, key, vector)

    def learn(self, person_id: str, key: str, vector: bytes, keep: int = 4) -> str | None:
        """Keep a vector seen at the door, and drop the oldest beyond `keep`."""
        with self.writing() as connection:
            records = faces.read_records(connection, [person_id])
            learned = faces.of_kind(records, "learned")
            if len(learned) == len(records) or not tables.read_people(connection, [person_id]):
                return None
            faces.delete_faces(connection, learned[::-1][keep - 1 :])
            record = faces.new_record(new_id(), person_id, "learned", self.origin)
            faces.write_face(connection, record)
            faces.write_vector(connection, record.id, key, vector)
            tables.log_changes(connection, self.origin, [("learned", person_id, "1 vector kept")])
            connection.execute(
                "DELETE FROM changes INDEXED BY learning WHERE kind = 'learned' AND number < ?",
                [_revision(connection).number - _LEARNING_REMEMBERED],
            )
            return record.id

    # The change log

    def revision(self) -> Revision:
        with self.database.reading() as connection:
            return _revision(connection)

    def changes_since(self, revision: Revision | None, patience_s: float | None = None) -> Update:
        """Everyone counts as changed if this gallery never had that revision."""
        with self.database.reading(patience_s) as connection:
            now = _revision(connection)
            if revision == now:
                return Update(now, {}, frozenset(), whole=False)
            known = "SELECT 1 FROM changes WHERE number = ? AND id = ?"
            if not (revision and connection.execute(known, revision).fetchone()):
                everyone = {person.id: person for person in tables.read_people(connection)}
                return Update(now, {**everyone}, frozenset(everyone), whole=True)
            rows = connection.execute(
                "SELECT person_id, kind FROM changes WHERE number > ?", [revision.number]
            ).fetchall()
            people: dict[str, Person | None] = {person_id: None for person_id, _ in rows}
            people |= {person.id: person for person in tables.read_people(connection, people)}
            return Update(now, people, frozenset(i for i, kind in rows if kind != "changed"), False)

    def history(self, person_id: str | None = None, limit: int | None = None) -> list[Change]:
        """Oldest first. With `limit`, only the newest so many."""
        with self.database.reading() as connection:
            return tables.read_history(connection, person_id, limit)

    # A site

    def site_state(self, patience_s: float | None = None) -> dict[str, str]:
        with self.database.reading(patience_s) as connection:
            return tables.read_site(connection)

    def set_site_state(self, state: Mapping[str, str | None]) -> None:
        """None deletes a key. This is no change to the people, so it makes no new revision."""
        with self.writing() as connection:
            tables.write_site(connection, state)

    @contextmanager
    def editing_site_state(self) -> Iterator[dict[str, str]]:
        with self.writing() as connection:
            before = tables.read_site(connection)
            yield (state := dict(before))
            touched = {key for key, _ in state.items() ^ before.items()}
            tables.write_site(connection, {key: state.get(key) for key in touched})

    def follow(self, where: str | None, state: Mapping[str, str | None] | None = None) -> None:
        """Refuse edits from now on, and say that they are made `where`. None allows them again."""
        self.set_site_state({**(state or {}), FOLLOWS: where})

    def following(self) -> str | None:
        return self.site_state().get(FOLLOWS)

    def require_editable(self) -> None:
        with self.database.reading() as connection:
            _require_editable(connection)

    def copies(self, person_ids: Iterable[str] | None = None) -> Iterator[Copy]:
        """These people, or everyone, as a follower holds them."""
        for some in in_batches(self.person_ids() if person_ids is None else [*person_ids], 500):
            with self.database.reading() as connection:
                copies = read_copies(connection, some)
            yield from copies.values()

    def mirror(
        self,
        copies: Iterable[Copy],
        gone: Iterable[str] = (),
        state: Mapping[str, str | None] | None = None,
        origin: str | None = None,
        tombstones: bool = True,
    ) -> None:
        """Make these people the same as at the source, and erase those who are gone there."""
        wanted, gone, origin = {c.person.id: c for c in copies}, [*gone], origin or self.origin
        with self.database.writing() as connection:
            if erased := tables.read_people(connection, gone):
                _erase(connection, [person.id for person in erased], origin, tombstones)
            tables.add_tombstones(connection, "person", gone if tombstones else ())
            tables.lift_tombstones(connection, wanted)
            for some in in_batches([*wanted.values()], 500):
                write_copies(connection, some, origin)
            tables.write_site(connection, state or {})
        log_tables.forget(self.state_dir, erased, tombstones)
        log_tables.lift_tombstones(self.state_dir, wanted)

    # The file

    def check(self) -> list[Damage]:
        """Read everything. Raises if the file itself is damaged, and lists the faces that are."""
        self.check_tables()
        return [d for some in in_batches([*self.roster()], 50) for d in self.check_people(some)]

    def check_people(self, people: Iterable[Person]) -> list[Damage]:
        owners, damage = {person.id: person for person in people}, []
        with self.database.reading() as connection:
            records = faces.read_records(connection, owners)
            vectors = faces.read_all_keys(connection, [face.id for face in records])
            for face in records:
                enrolled = face.kind == "enrolled"
                if enrolled and not faces.has_sound_crop(connection, face.id):
                    damage.append(Damage(owners[face.person_id], face.id, lost=True))
                elif None in vectors[face.id].values():
                    damage.append(Damage(owners[face.person_id], face.id, lost=not enrolled))
        return damage

    def check_tables(self) -> None:
        self.database.check(*_SMALL_TABLES)

    def person_ids(self) -> list[str]:
        with self.database.reading() as connection:
            return [i for (i,) in connection.execute("SELECT id FROM people ORDER BY rowid")]

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        self._check_once()
        with self.database.writing() as connection:
            yield connection

    @contextmanager
    def editing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that a follower refuses."""
        with self.writing() as connection:
            _require_editable(connection)
            yield connection

    def _check_once(self) -> None:
        """Before the first write, if the gallery is small enough to read quickly."""
        with self.database.explaining():
            if not self._checked and self.database.path.stat().st_size < _CHECKED_UP_TO_BYTES:
                self.database.check(*_SMALL_TABLES, "crops")
        self._checked = True

    def _add(self, connection: sqlite3.Connection, addition: Addition, key: str) -> Person:
        if addition.person_id:
            person = _by_id(connection, addition.person_id)
        elif not (namesake := tables.read_person(connection, addition.name)):
            person = new_person(addition.name)
            tables.write_people(connection, [(None, person)], self.origin)
        else:
            person = namesake
            if addition.must_be_new:
                require_no_clash([new_person(addition.name), person])
        self._drop(connection, person.id, addition.replace)
        added, owned = [], {face.id for face in faces.read_records(connection, [person.id])}
        for face in addition.faces:
            face_id = faces.face_id_for(person.id, face.digest)
            if not (face_id in owned and faces.has_sound_crop(connection, face_id)):
                added.append(face_id)
                owned.add(face_id)
                record = faces.new_record(face_id, person.id, "enrolled", self.origin)
                faces.write_face(connection, record, face)
                if face.digest in addition.vectors:
                    faces.write_vector(connection, face_id, key, addition.vectors[face.digest])
        if added:
            tables.lift_tombstones(connection, added)
            tables.log_changes(
                connection, self.origin, [("faces", person.id, f"{len(added)} added")]
            )
        return _by_id(connection, person.id)

    def _drop(self, connection: sqlite3.Connection, person_id: str, ids: Collection[str]) -> None:
        """With an enrolled face go the learned vectors, which may have been learned from it."""
        records = faces.read_records(connection, [person_id]) if ids else []
        if not (dropped := [face for face in records if face.id in ids]):
            return
        enrolled = any(face.kind != "learned" for face in dropped)
        gone = {face.id for face in dropped}.union(
            faces.of_kind(records, "learned") if enrolled else ()
        )
        faces.delete_faces(connection, gone)
        tables.add_tombstones(connection, "face", gone)
        kind: tables.ChangeKind = "faces" if enrolled else "learned"
        tables.log_changes(connection, self.origin, [(kind, person_id, f"{len(dropped)} dropped")])


def in_batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def require_no_clash(people: Iterable[Person]) -> None:
    if clashes := list(islice(Roster(people).clashes(), 20)):
        raise EdgefaceError("\n".join(clashes))


def _planned(roster: Roster, plan: Callable[[Roster], Iterable[Person]]) -> list[Edit]:
    planned = list(plan(roster))
    require_no_clash([*roster, *planned])
    return [(roster.by_id(person.id), person) for person in planned]


def _prepared(edits: list[Edit]) -> list[tables.Prepared]:
    return [tables.prepare(before, after) for before, after in edits if before != after]


def _require_editable(connection: sqlite3.Connection) -> None:
    for (where,) in connection.execute("SELECT value FROM site WHERE key = ?", [FOLLOWS]):
        raise FollowerError(f"This door follows a site. Make the change {where}.")


def _revision(connection: sqlite3.Connection) -> Revision:
    last = connection.execute("SELECT number, id FROM changes ORDER BY number DESC LIMIT 1")
    return Revision(*last.fetchone() or (0, ""))


def _by_name(connection: sqlite3.Connection, name: str) -> Person:
    return tables.read_person(connection, name) or Roster(tables.read_people(connection)).get(name)


def _by_id(connection: sqlite3.Connection, person_id: str) -> Person:
    for person in tables.read_people(connection, [person_id]):
        return person
    raise NotEnrolledError("This person is no longer in the gallery.")


def _erase(connection: sqlite3.Connection, ids: list[str], origin: str, for_good: bool) -> None:
    records = faces.read_records(connection, [*ids, *map(faces.set_aside, ids)])
    faces.delete_faces(connection, [face.id for face in records])
    tables.delete_people(connection, ids, origin, for_good)
