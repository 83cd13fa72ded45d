"""A gallery as digests, by which two copies find where they differ.

People fall into a fixed number of buckets, so a manifest has one size whatever the site's.
"""

from collections.abc import Iterable, Mapping

from edgeface.gallery.changes import as_record, from_record
from edgeface.gallery.store import Copy, Gallery
from edgeface.site.messages import Listing, PersonRecord, digest

BUCKETS = 256
HASH_BYTES = 16
MAX_FACES = 500
MAX_VECTOR_BYTES = 256 * 1024  # of one person
PADDED_TO = 256  # so that a message's size does not give a name's length away
PEOPLE_AT_ONCE = 400  # Mosquitto drops what is past 1,000 messages for one subscriber


def bucket_of(person_id: str) -> int:
    return int(digest(person_id.encode())[:2], 16)


def buckets_at_once(people: int) -> int:
    return min(max(PEOPLE_AT_ONCE * BUCKETS // max(people, 1), 1), 16)


def hash_of(listing: Listing) -> bytes:
    return bytes.fromhex(digest(" ".join(map(":".join, sorted(listing.items()))).encode()))


def with_changes(listing: Listing, changes: Mapping[str, str | None]) -> Listing:
    return {person_id: mark for person_id, mark in {**listing, **changes}.items() if mark}


def pack_person(copy: Copy, vector_key: str) -> bytes:
    """The same bytes on the source and on a follower. Each face has one vector at most."""
    faces: dict[str, tuple[str, int] | None] = {}
    tail = b""
    for face_id, vectors in sorted(copy.vectors.items())[:MAX_FACES]:
        key = vector_key if vector_key in vectors else min(vectors, default=None)
        if key is None:
            faces[face_id] = None
        elif len(tail) + len(vectors[key]) <= MAX_VECTOR_BYTES:
            faces[face_id] = key, len(vectors[key])
            tail += vectors[key]
    person = as_record(copy.person)
    content = PersonRecord.model_construct(person=person, faces=faces).pack(tail)
    return content + bytes(-len(content) % PADDED_TO)


def unpack_person(content: bytes) -> Copy:
    record, tail = PersonRecord.unpack(content)
    vectors: dict[str, dict[str, bytes]] = {}
    start = 0
    for face_id, vector in record.faces.items():
        vectors[face_id] = {}
        if vector:
            key, length = vector
            vectors[face_id][key] = tail[start : start + length]
            start += length
    return Copy(from_record(record.person), vectors)


class Index:
    def __init__(self) -> None:
        self.listings: list[Listing] = [{} for _ in range(BUCKETS)]
        self.hashes = [hash_of({})] * BUCKETS

    @classmethod
    def of(cls, gallery: Gallery, vector_key: str) -> "Index":
        index = cls()
        index.update({c.person.id: digest(pack_person(c, vector_key)) for c in gallery.copies()})
        return index

    def __len__(self) -> int:
        return sum(map(len, self.listings))

    def ids(self) -> Iterable[str]:
        return (person_id for listing in self.listings for person_id in listing)

    def get(self, person_id: str) -> str | None:
        return self.listings[bucket_of(person_id)].get(person_id)

    def update(self, digests: Mapping[str, str | None]) -> dict[str, str | None]:
        """None takes a person out. Gives those that were different before."""
        changed = {i: mark for i, mark in digests.items() if self.get(i) != mark}
        for bucket, changes in by_bucket(changed).items():
            self.listings[bucket] = with_changes(self.listings[bucket], changes)
            self.hashes[bucket] = hash_of(self.listings[bucket])
        return changed


def by_bucket(changes: Mapping[str, str | None]) -> dict[int, dict[str, str | None]]:
    buckets: dict[int, dict[str, str | None]] = {}
    for person_id, mark in changes.items():
        buckets.setdefault(bucket_of(person_id), {})[person_id] = mark
    return buckets
