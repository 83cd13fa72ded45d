"""Faces, their crops and their vectors as rows. Each crop and vector has a checksum.

A vector's row is never deleted or resized, only zeroed and used again. So SQLite never moves it
between pages, which would leave a copy that erasure misses.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from edgeface.decision.records import timestamp
from edgeface.errors import EdgefaceError

FaceKind = Literal["enrolled", "learned", "copied"]  # a copy is from a site's source: no crop

AMONG = "IN (SELECT value FROM json_each(?))"
_FREE = "-" * 16
_CHECKSUM_BYTES = 4


class NoFaceError(EdgefaceError):
    """The face is gone, or never had a crop."""


class DamagedFaceError(EdgefaceError):
    """One crop is not as it was stored."""

    def __init__(self, face_id: str, person_id: str) -> None:
        super().__init__(f"Face {face_id} is damaged. `edgeface doctor` says whose it is.")
        self.face_id, self.person_id = face_id, person_id


@dataclass(frozen=True)
class StoredFace:
    digest: str  # of the source picture, so that enrolling it again changes nothing
    crop: bytes  # JPEG, or PNG from format 1
    box: tuple[float, ...]  # x, y, width, height in the crop's pixels
    landmarks: tuple[float, ...]  # five points as x, y
    detector: str  # "yunet", "cascade" or "aligned"


@dataclass(frozen=True)
class FaceRecord:
    id: str
    person_id: str
    kind: FaceKind
    time: str
    origin: str


@dataclass(frozen=True)
class FaceVector:
    face_id: str
    person_id: str
    kind: FaceKind
    vector: bytes | None  # None if none is kept under that key, or it is damaged


def face_id_for(person_id: str, digest: str) -> str:
    """The same on every device and in every backup, and unique because the person's id is."""
    return hashlib.sha256(f"{person_id} {digest}".encode()).hexdigest()[:16]


def new_record(face_id: str, person_id: str, kind: FaceKind, origin: str) -> FaceRecord:
    return FaceRecord(face_id, person_id, kind, timestamp(datetime.now(UTC)), origin)


def of_kind(records: Iterable[FaceRecord], kind: FaceKind) -> list[str]:
    return [face.id for face in records if face.kind == kind]


def by_person(records: Iterable[FaceRecord]) -> dict[str, list[FaceRecord]]:
    owned: dict[str, list[FaceRecord]] = {}
    for face in records:
        owned.setdefault(face.person_id, []).append(face)
    return owned


def count_enrolled(records: Iterable[FaceRecord]) -> int:
    return sum(face.kind != "learned" for face in records)


def set_aside(person_id: str) -> str:
    """The owner of a face that a restore has not yet given to that person, or has taken away."""
    return f"?{person_id}"


def read_all_records(connection: sqlite3.Connection) -> list[FaceRecord]:
    return read_records(connection, [i for (i,) in connection.execute("SELECT id FROM people")])


def read_records(connection: sqlite3.Connection, person_ids: Iterable[str]) -> list[FaceRecord]:
    rows = connection.execute(
        f"SELECT id, person_id, kind, time, origin FROM faces WHERE person_id {AMONG} "
        "ORDER BY rowid",
        [json.dumps([*person_ids])],
    )
    return [FaceRecord(*row) for row in rows]


def read_face(connection: sqlite3.Connection, face_id: str) -> StoredFace:
    row = connection.execute(
        "SELECT person_id, crop_id, checksum, CAST(digest AS BLOB), CAST(detector AS BLOB), "
        "CAST(geometry AS BLOB) FROM faces WHERE id = ? AND kind = 'enrolled'",
        [face_id],
    ).fetchone()
    if not row:
        raise NoFaceError(f"The gallery holds no picture of face {face_id}.")
    person_id, crop_id, checksum, *details = row
    try:
        [(crop,)] = connection.execute("SELECT crop FROM crops WHERE id = ?", [crop_id])
        if _png_is_whole(crop) if checksum is None else _checksum(crop, *details) == checksum:
            return unpack_face(crop, *(detail.decode() for detail in details))
    except (ValueError, TypeError):
        pass
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_CORRUPT:
            raise
    raise DamagedFaceError(face_id, person_id)


def has_sound_crop(connection: sqlite3.Connection, face_id: str) -> bool:
    try:
        return bool(read_face(connection, face_id))
    except (NoFaceError, DamagedFaceError):
        return False


def pack_face(face: StoredFace) -> tuple[bytes, str, str, str]:
    geometry = json.dumps([list(map(float, face.box)), list(map(float, face.landmarks))])
    return face.crop, face.digest, face.detector, geometry


def unpack_face(crop: bytes, digest: str, detector: str, geometry: str) -> StoredFace:
    box, landmarks = json.loads(geometry)
    return StoredFace(digest, crop, tuple(box), tuple(landmarks), detector)


def write_face(
    connection: sqlite3.Connection, record: FaceRecord, face: StoredFace | None = None
) -> None:
    """Add a face, or replace the one with that id."""
    delete_faces(connection, [record.id])
    columns: list[object] = [None] * 5
    if face:
        crop, *details = pack_face(face)
        crop_id = connection.execute("INSERT INTO crops (crop) VALUES (?)", [crop]).lastrowid
        columns = [*details, _checksum(crop, *(detail.encode() for detail in details)), crop_id]
    connection.execute(
        "INSERT INTO faces VALUES (?,?,?,?,?,?,?,?,?,?)",
        [record.id, record.person_id, record.kind, record.time, record.origin, *columns],
    )


def delete_faces(connection: sqlite3.Connection, face_ids: Iterable[str]) -> None:
    for face_id in face_ids:
        found = connection.execute("DELETE FROM faces WHERE id = ? RETURNING crop_id", [face_id])
        for crop_id in found.fetchall():
            connection.execute("DELETE FROM crops WHERE id = ?", crop_id)
            _free_vectors(connection, "face_id = ?", face_id)


def read_vectors(
    connection: sqlite3.Connection, key: str, person_ids: Iterable[str]
) -> list[FaceVector]:
    rows = connection.execute(
        "SELECT faces.id, person_id, kind, vector FROM people "
        "JOIN faces ON person_id = people.id LEFT JOIN vectors ON face_id = faces.id AND key = ? "
        f"WHERE people.id {AMONG} ORDER BY faces.rowid",
        [key, json.dumps([*person_ids])],
    )
    return [FaceVector(i, owner, kind, _opened(i, key, sealed)) for i, owner, kind, sealed in rows]


def read_all_keys(
    connection: sqlite3.Connection, face_ids: Collection[str]
) -> dict[str, dict[str, bytes | None]]:
    """Each face's vectors by key, with None for a damaged one."""
    found: dict[str, dict[str, bytes | None]] = {face_id: {} for face_id in face_ids}
    for face_id, key, sealed in connection.execute(
        f"SELECT face_id, key, vector FROM vectors WHERE face_id {AMONG}", [json.dumps([*found])]
    ):
        found[face_id][key] = _opened(face_id, key, sealed)
    return found


def sound(vectors: dict[str, bytes | None]) -> dict[str, bytes]:
    return {key: vector for key, vector in vectors.items() if vector is not None}


def write_vector(connection: sqlite3.Connection, face_id: str, key: str, vector: bytes) -> None:
    _free_vectors(connection, "face_id = ? AND key = ?", face_id, key)
    row = [face_id, key, _seal(face_id, key, vector) + vector]
    reused = connection.execute(
        "UPDATE vectors SET face_id = ?1, vector = ?3 WHERE rowid = (SELECT rowid FROM vectors "
        f"WHERE face_id = '{_FREE}' AND key = ?2 AND length(vector) = length(?3))",
        row,
    )
    if not reused.rowcount:
        connection.execute("INSERT INTO vectors VALUES (?, ?, ?)", row)


def _free_vectors(connection: sqlite3.Connection, where: str, *values: str) -> None:
    connection.execute(
        f"UPDATE vectors SET face_id = '{_FREE}', vector = zeroblob(length(vector)) WHERE {where}",
        values,
    )


def _opened(face_id: str, key: str, sealed: object) -> bytes | None:
    if not isinstance(sealed, bytes):
        return None
    vector = sealed[_CHECKSUM_BYTES:]
    return vector if sealed[:_CHECKSUM_BYTES] == _seal(face_id, key, vector) else None


def _seal(face_id: str, key: str, vector: bytes) -> bytes:
    return _checksum(vector, face_id.encode(), key.encode()).to_bytes(_CHECKSUM_BYTES)


def _checksum(content: bytes, *details: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(b" ".join(details)))


def _png_is_whole(png: bytes) -> bool:
    """Format 1 kept no checksum, but each chunk of a PNG ends with its own."""
    start = 8
    while start < len(png):
        end = start + 8 + int.from_bytes(png[start : start + 4])
        if zlib.crc32(png[start + 4 : end]).to_bytes(4) != png[end : end + 4]:
            return False
        start = end + 4
    return png.startswith(b"\x89PNG\r\n\x1a\n") and png[-8:-4] == b"IEND"
