"""Getting from the broker the people in which a copy differs from a manifest."""

from contextlib import suppress

from edgeface.mqtt.session import MqttSession
from edgeface.site.index import (
    BUCKETS,
    HASH_BYTES,
    Index,
    buckets_at_once,
    by_bucket,
    hash_of,
    with_changes,
)
from edgeface.site.keys import SealingKey
from edgeface.site.messages import Contents, Listing, SiteTopics, UnreadableError, digest

MOST_NAMED_TOPICS = 8
MOST_UNPROVEN_BYTES = 2_000_000  # in one bucket
MOST_UNPROVEN = 2000


class Fetch:
    """A record is believed only once its bucket adds up to the hash that the source signed.

    A bucket's listing is known from the changes that the manifest names, from the broker's whole
    bucket, or from the source. What was fetched outlasts a newer manifest and a lost connection.
    """

    def __init__(self, topics: SiteTopics, index: Index) -> None:
        self._topics, self._index = topics, index
        self._hashes = index.hashes[:]
        self._people = 0
        self._listings: dict[int, Listing] = {}  # proven, of the buckets that differ
        self._records: dict[str, bytes] = {}  # by digest
        self._lacking: dict[int, None] = {}
        self._listening: dict[int, list[str]] = {}
        self._unproven: dict[int, dict[str, tuple[str, bytes]]] = {}
        self._leaving: list[str] = []
        self.progress = 0

    @property
    def done(self) -> bool:
        return not self._lacking

    @property
    def awaited(self) -> list[int]:
        return list(self._listening)

    def aim(self, contents: Contents, hashes: bytes) -> None:
        self._people = contents.people
        changes = by_bucket(contents.changed)
        self._lacking = {}
        for bucket in range(BUCKETS):
            wanted = hashes[bucket * HASH_BYTES : (bucket + 1) * HASH_BYTES]
            if wanted != self._hashes[bucket]:
                self._hashes[bucket] = wanted
                self._stop_listening(bucket)
                before = self._listings.pop(bucket, self._index.listings[bucket])
                for guess in with_changes(before, changes.get(bucket, {})), {}:
                    self.offer(bucket, guess)
            if wanted == self._index.hashes[bucket]:
                self._listings.pop(bucket, None)
            elif bucket not in self._listings or self._missing(bucket):
                self._lacking[bucket] = None

    def offer(self, bucket: int, listing: Listing) -> None:
        if hash_of(listing) != self._hashes[bucket]:
            return
        self._listings[bucket] = listing
        for person_id, (mark, record) in self._unproven.pop(bucket, {}).items():
            if listing.get(person_id) == mark != self._index.get(person_id):
                self._records[mark] = record
        self._check(bucket)

    def hear(self, topic: str, payload: bytes, key: SealingKey) -> None:
        *_, place, person_id = topic.split("/")
        bucket = int(place, 16)
        if bucket not in self._listening:
            return
        record = b""
        with suppress(UnreadableError):
            record = key.open("person", payload)
        mark = digest(record)
        if bucket in self._listings:
            if self._listings[bucket].get(person_id) == mark and mark not in self._records:
                self._records[mark] = record
                self.progress += 1
                self._check(bucket)
            return
        heard = self._unproven.setdefault(bucket, {})
        room = MOST_UNPROVEN_BYTES - sum(len(kept) for _, kept in heard.values())
        if not payload:
            heard.pop(person_id, None)
        elif 0 < len(record) <= room and len(heard) < MOST_UNPROVEN and len(person_id) <= 64:
            heard[person_id] = mark, record
        self.offer(bucket, {i: mark for i, (mark, _) in heard.items()})

    def step(self, session: MqttSession) -> None:
        at_once = buckets_at_once(self._people)
        if len(self._listening) > at_once // 2:
            return  # fewer, larger requests
        if self._leaving:
            session.unsubscribe(self._leaving)
            self._leaving = []
        topics: list[str] = []
        for bucket in self._lacking:
            if len(self._listening) >= at_once:
                break
            if bucket not in self._listening:
                self._listening[bucket] = self._topics_of(bucket)
                topics += self._listening[bucket]
        if topics:
            session.listen(topics)

    def start_over(self) -> None:
        """Subscribe afresh, which makes the broker send what it retains again."""
        for bucket in self.awaited:
            self._stop_listening(bucket)

    def result(self) -> tuple[dict[str, str | None], dict[str, bytes]]:
        """Once done: the new digest of everyone who differs or is gone, and records by digest."""
        digests: dict[str, str | None] = {}
        for bucket, listing in self._listings.items():
            before = self._index.listings[bucket]
            digests |= dict.fromkeys(before.keys() - listing.keys())
            digests |= dict(listing.items() - before.items())
        return digests, self._records

    def forget(self) -> None:
        """Start from the index as it is now."""
        self.start_over()
        self._hashes = self._index.hashes[:]
        self._listings, self._records, self._lacking = {}, {}, {}

    def _missing(self, bucket: int) -> list[str]:
        differing = self._listings[bucket].items() - self._index.listings[bucket].items()
        return [person_id for person_id, mark in differing if mark not in self._records]

    def _topics_of(self, bucket: int) -> list[str]:
        if bucket in self._listings and len(missing := self._missing(bucket)) <= MOST_NAMED_TOPICS:
            return [self._topics.person(bucket, person_id) for person_id in missing]
        return [self._topics.bucket(bucket)]

    def _check(self, bucket: int) -> None:
        if bucket in self._lacking and not self._missing(bucket):
            del self._lacking[bucket]
            self._stop_listening(bucket)
            self.progress += 1

    def _stop_listening(self, bucket: int) -> None:
        self._leaving += self._listening.pop(bucket, [])
        self._unproven.pop(bucket, None)
