"""Making the gallery the same as a backup, all or nothing, without holding up a revocation.

Faces are first stored in small batches where no reader sees them. One short transaction then
switches the people, and what nobody owns after it is deleted in small batches.
"""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from edgeface.errors import EdgefaceError
from edgeface.files import keep_private
from edgeface.gallery import faces, log_tables, tables
from edgeface.gallery.backup import Backup, Material
from edgeface.gallery.faces import DamagedFaceError, FaceRecord
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.people import Person, Roster
from edgeface.gallery.store import Gallery, Revision, in_batches, require_no_clash

_FACES_AT_ONCE = 200
_UNOWNED = "SELECT id FROM faces WHERE person_id NOT IN (SELECT id FROM people)"


@dataclass
class RestorePlan:
    """What restoring a backup does to the people in the gallery."""

    since: Revision  # whoever is changed after this is left as they are
    brought_back: list[Person] = field(default_factory=list)
    dropped: list[Person] = field(default_factory=list)
    reverted: list[tuple[Person, Person]] = field(default_factory=list)  # now, and in the backup
    left_erased: list[Person] = field(default_factory=list)
    wanted: dict[str, list[FaceRecord]] = field(default_factory=dict)  # everyone's faces after it


@dataclass(frozen=True)
class Restored:
    changed_meanwhile: list[Person]
    damaged: list[FaceRecord]  # in the backup, and so left out


def plan_restore(
    gallery: Gallery,
    backup: Backup,
    bring_back_erased: bool = False,
    since: Revision | None = None,
) -> RestorePlan:
    gallery.require_editable()
    if backup.path.exists() and backup.path.samefile(gallery.database.path):
        raise EdgefaceError(f"{backup.path} is the gallery itself. Name a backup.")
    plan = RestorePlan(since or gallery.revision())
    with gallery.database.reading() as connection:
        present = Roster(tables.read_people(connection))
        erased = set(tables.read_tombstones(connection))
        held = faces.by_person(faces.read_all_records(connection))
    erased = set() if bring_back_erased else erased | log_tables.tombstones(gallery.state_dir)
    for saved in backup.people:
        now, records = present.by_id(saved.id), backup.faces.get(saved.id, [])
        if saved.id in erased and not now:
            plan.left_erased.append(saved)
            continue
        kept = [face for face in records if face.id not in erased]
        if now or len(kept) < len(records):
            kept = [face for face in kept if face.kind != "learned"]
        plan.wanted[saved.id] = kept
        then = replace(saved, faces=faces.count_enrolled(kept))
        if not now:
            plan.brought_back.append(then)
        elif now != then or _enrolled(kept) != _enrolled(held.get(now.id, [])):
            plan.reverted.append((now, then))
    plan.dropped = [person for person in present if person.id not in plan.wanted]
    return plan


def restore(
    gallery: Gallery, backup: Backup, plan: RestorePlan, options: GalleryOptions | None = None
) -> Restored:
    with _alone(gallery) as alone:
        if not alone:
            raise EdgefaceError("Another restore is running. Try again when it has finished.")
        _sweep(gallery)
        try:
            damaged, repaired = _stage(gallery, backup, plan)
            touched = _switch(gallery, backup, plan, repaired)
        finally:
            _sweep(gallery)
    log_tables.lift_tombstones(gallery.state_dir, plan.wanted.keys() - touched)
    dropped = [person for person in plan.dropped if person.id not in touched]
    log_tables.forget(gallery.state_dir, dropped, for_good=False)
    forget_erased(gallery)
    for page in backup.log_pages:
        DecisionLog(gallery.state_dir, options).restore(page())
    return Restored([*gallery.people(touched)], damaged)


def finish_interrupted(gallery: Gallery) -> None:
    """Delete what a restore or an erasure left behind when it was killed."""
    forget_erased(gallery)
    if _unowned(gallery):
        with _alone(gallery) as alone:
            if alone:
                _sweep(gallery)


def forget_erased(gallery: Gallery) -> None:
    unfinished = set(gallery.erased()) - log_tables.tombstones(gallery.state_dir)
    log_tables.forget(gallery.state_dir, [Person(i, "") for i in unfinished], for_good=True)


def _stage(
    gallery: Gallery, backup: Backup, plan: RestorePlan
) -> tuple[list[FaceRecord], set[str]]:
    """Returns the faces that are damaged in the backup, and the people who had one repaired."""
    damaged, repaired = [], set()
    for some in in_batches(
        [face for kept in plan.wanted.values() for face in kept], _FACES_AT_ONCE
    ):
        with gallery.database.reading() as connection:
            missing = [face for face in some if not faces.has_sound_crop(connection, face.id)]
        loaded: list[tuple[FaceRecord, Material]] = []
        for face in missing:
            try:
                loaded.append((face, backup.material(face.id)))
            except DamagedFaceError:
                damaged.append(face)
        if loaded:
            with gallery.database.writing_a_batch() as connection:
                for face, material in loaded:
                    if _stage_face(connection, face, material):
                        repaired.add(face.person_id)
    return damaged, repaired


def _stage_face(connection: sqlite3.Connection, face: FaceRecord, material: Material) -> bool:
    """A face that its owner already has is repaired in place. Any other stays out of sight."""
    is_present, has_it = connection.execute(
        "SELECT EXISTS (SELECT 1 FROM people WHERE id = ?1), "
        "EXISTS (SELECT 1 FROM faces WHERE person_id = ?1 AND id = ?2)",
        [face.person_id, face.id],
    ).fetchone()
    if is_present and not has_it:
        face = replace(face, person_id=faces.set_aside(face.person_id))
    crop, vectors = material
    faces.write_face(connection, face, crop)
    for key, vector in vectors.items():
        faces.write_vector(connection, face.id, key, vector)
    return bool(is_present and has_it)


def _switch(gallery: Gallery, backup: Backup, plan: RestorePlan, repaired: set[str]) -> set[str]:
    """Returns the ids of those who were changed since the plan was made."""
    origin = f"restore by {gallery.origin}"
    edits = [*((None, person) for person in plan.brought_back), *plan.reverted]
    prepared = {after.id: tables.prepare(before, after) for before, after in edits}
    saved = Roster(person for person in backup.people if person.id in plan.wanted)
    known = {change.id for change in gallery.history()}
    history = [(*vars(change).values(),)[1:] for change in backup.history if change.id not in known]
    with gallery.editing() as connection:
        touched = _touched(connection, plan.since)
        connection.executemany("INSERT INTO changes VALUES (NULL,?,?,?,?,?,?)", history)
        untouched = [row for person_id, row in prepared.items() if person_id not in touched]
        tables.write_prepared(connection, untouched, origin)
        if dropped := {person.id for person in plan.dropped} - touched:
            tables.delete_people(connection, dropped, origin, for_good=False)
        for _, person in plan.reverted:
            if person.id not in touched:
                _switch_faces(connection, person.id, _enrolled(plan.wanted[person.id]), origin)
        _require_no_clash(tables.read_people(connection, touched), saved, touched)
        tables.log_changes(connection, origin, [("faces", i, "repaired") for i in repaired])
        connection.executemany(
            "INSERT OR IGNORE INTO tombstones VALUES (?, ?)", backup.tombstones.items()
        )
        connection.execute(
            "DELETE FROM tombstones WHERE id IN (SELECT id FROM people) OR EXISTS (SELECT 1 "
            "FROM faces JOIN people ON people.id = person_id WHERE faces.id = tombstones.id)"
        )
        if not tables.read_site(connection):  # an older state would undo `site drop`
            tables.write_site(connection, backup.site)
    return touched


def _switch_faces(
    connection: sqlite3.Connection, person_id: str, wanted: set[str], origin: str
) -> None:
    held = faces.read_records(connection, [person_id])
    if _enrolled(held) != wanted:
        keeps_learned = _enrolled(held) <= wanted
        gone = {f.id for f in held if not (keeps_learned and f.kind == "learned")} - wanted
        owners = [(faces.set_aside(person_id), i) for i in gone] + [(person_id, i) for i in wanted]
        connection.executemany("UPDATE faces SET person_id = ? WHERE id = ?", owners)
        tables.log_changes(connection, origin, [("faces", person_id, "as in the backup")])


def _touched(connection: sqlite3.Connection, since: Revision) -> set[str]:
    later = "SELECT person_id FROM changes WHERE number > ? AND kind != 'learned'"
    return {person_id for (person_id,) in connection.execute(later, [since.number])}


def _require_no_clash(kept: list[Person], saved: Roster, touched: set[str]) -> None:
    """Between the people who were changed meanwhile, and those who come from the backup."""
    rivals = [
        rival
        for person in kept
        for rival in (
            saved.by_name(person.name),
            saved.by_member_id(person.member_id or ""),
            *map(saved.by_badge, person.badges),
        )
        if rival and rival.id not in touched
    ]
    try:
        require_no_clash([*kept, *rivals])
    except EdgefaceError as error:
        raise EdgefaceError(
            f"Nothing was restored, because of a change made meanwhile. {error}"
        ) from error


def _enrolled(records: list[FaceRecord]) -> set[str]:
    return {face.id for face in records if face.kind != "learned"}


def _unowned(gallery: Gallery) -> list[str]:
    with gallery.database.reading() as connection:
        return [face_id for (face_id,) in connection.execute(_UNOWNED)]


def _sweep(gallery: Gallery) -> None:
    for some in in_batches(_unowned(gallery), _FACES_AT_ONCE):
        with gallery.database.writing_a_batch() as connection:
            still = connection.execute(f"{_UNOWNED} AND id {faces.AMONG}", [json.dumps(some)])
            faces.delete_faces(connection, [face_id for (face_id,) in still])


@contextmanager
def _alone(gallery: Gallery) -> Iterator[bool]:
    """Whether no other restore is running, whose faces would seem to be left over."""
    file = gallery.state_dir / "gallery.db.lock"
    with gallery.database.explaining():
        handle = os.open(file, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        keep_private(file)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            alone = False
        else:
            alone = True
        yield alone
    finally:
        os.close(handle)
