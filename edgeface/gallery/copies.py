"""People as the doors of a site hold them: with vectors, and never with a picture."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from edgeface.errors import EdgefaceError
from edgeface.gallery import faces, tables
from edgeface.gallery.people import ID, Person


@dataclass(frozen=True)
class Copy:
    person: Person
    vectors: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)  # by face and key


def read_copies(connection: sqlite3.Connection, ids: Sequence[str]) -> dict[str, Copy]:
    records = [face for face in faces.read_records(connection, ids) if face.kind != "learned"]
    vectors = faces.read_all_keys(connection, [face.id for face in records])
    owned: dict[str, dict[str, dict[str, bytes]]] = defaultdict(dict)
    for face in records:
        owned[face.person_id][face.id] = faces.sound(vectors[face.id])
    return {each.id: Copy(each, owned[each.id]) for each in tables.read_people(connection, ids)}


def write_copies(connection: sqlite3.Connection, copies: Sequence[Copy], origin: str) -> None:
    """Learned vectors stay unless a face went, which they may have been learned from."""
    ids = [copy.person.id for copy in copies]
    held, edits = read_copies(connection, ids), []
    records = defaultdict(list, faces.by_person(faces.read_records(connection, ids)))
    for copy in copies:
        person, old = copy.person, held.get(copy.person.id)
        if not old or replace(old.person, faces=person.faces) != person:
            edits.append((old.person if old else None, person))
        if (
            old
            and old.vectors == copy.vectors
            and not faces.of_kind(records[person.id], "enrolled")
        ):
            continue
        lost_one = not old or old.vectors.keys() - copy.vectors.keys()
        stale = [face.id for face in records[person.id] if lost_one or face.kind != "learned"]
        faces.delete_faces(connection, stale)
        for face_id, by_key in copy.vectors.items():
            if not ID.fullmatch(face_id):
                raise EdgefaceError(f"{face_id[:40]!r} is not a face's id.")
            faces.write_face(connection, faces.new_record(face_id, person.id, "copied", origin))
            for key, vector in by_key.items():
                faces.write_vector(connection, face_id, key, vector)
        if old:
            tables.log_changes(connection, origin, [("faces", person.id, "copied")])
    tables.write_people(connection, edits, origin)
