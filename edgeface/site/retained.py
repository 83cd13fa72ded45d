"""The people's retained messages, which any login can overwrite and a broker can lose."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from edgeface.mqtt.session import MqttSession
from edgeface.site.index import BUCKETS, Index, bucket_of, buckets_at_once
from edgeface.site.keys import SealingKey
from edgeface.site.messages import SiteTopics, UnreadableError, digest

SENT_AT_ONCE = 100
REPAIR_EVERY_S = 0.5
MOST_WRONG = 2000
LONGEST_TOPIC = 200  # a longer one was never ours


class RetainedPeople:
    """Makes them match the index, for as long as one connection lasts.

    It reads each bucket back, sends only what is missing or wrong, and then keeps listening.
    """

    def __init__(
        self,
        session: MqttSession,
        topics: SiteTopics,
        index: Index,
        records: Callable[[Iterable[str]], dict[str, bytes]],
    ) -> None:
        self._session, self._topics, self._index, self._records = session, topics, index, records
        self._changed: dict[str, None] = {}  # topics, as are the next two
        self._wrong: dict[str, None] = {}
        self._missing: set[str] = set()
        self._unchecked: dict[int, None] = {}
        self._next_repair = 0.0

    def seal_with(self, key: SealingKey) -> None:
        self.key = key
        self._unchecked = dict.fromkeys(range(BUCKETS))

    def check(self, buckets: Iterable[int]) -> None:
        self._unchecked = dict.fromkeys(buckets) | self._unchecked

    def send_first(self, person_ids: Iterable[str]) -> None:
        self._changed |= {self._topics.person(bucket_of(i), i): None for i in person_ids}

    def hear(self, topic: str, payload: bytes) -> None:
        wanted = self._index.get(self._owner(topic))
        if not wanted and (not payload or len(topic) > LONGEST_TOPIC):
            return
        with suppress(UnreadableError):
            if wanted and digest(self.key.open("person", payload)) == wanted:
                self._missing.discard(topic)
                return
        if len(self._wrong) < MOST_WRONG:
            self._wrong[topic] = None
        else:
            self._unchecked[int(topic.split("/")[-2], 16)] = None

    def step(self, now: float) -> bool:
        """Whether every change has been sent, so that a manifest may name them."""
        if self._session.backlogged:
            pass
        elif self._changed:
            self._send(self._changed)
        elif not self._session.delivered:
            pass
        elif self._missing:
            missing = dict.fromkeys(self._missing)
            self._send(missing)
            self._missing = set(missing)
        elif self._wrong and now >= self._next_repair:
            self._send(self._wrong)
            self._next_repair = now if self._wrong else now + REPAIR_EVERY_S
        elif self._unchecked:
            self._read_back()
        return not self._changed

    @property
    def busy(self) -> bool:
        """Whether `step` has more to do without hearing anything."""
        is_checking = self._session.delivered and (self._missing or self._unchecked)
        return bool(self._changed or is_checking)

    def _owner(self, topic: str) -> str:
        person_id = topic.rpartition("/")[2]
        return person_id if topic == self._topics.person(bucket_of(person_id), person_id) else ""

    def _read_back(self) -> None:
        buckets = list(islice(self._unchecked, buckets_at_once(len(self._index))))
        for bucket in buckets:
            del self._unchecked[bucket]
            self._missing |= {self._topics.person(bucket, i) for i in self._index.listings[bucket]}
        self._session.listen([self._topics.bucket(bucket) for bucket in buckets])
        self._session.flush_retained(self._topics.state("end"))

    def _send(self, topics: dict[str, None]) -> None:
        owners = {topic: self._owner(topic) for topic in islice(topics, SENT_AT_ONCE)}
        records = self._records([i for i in owners.values() if self._index.get(i)])
        for topic, person_id in owners.items():
            del topics[topic]
            self._wrong.pop(topic, None)
            wanted = self._index.get(person_id)
            if not wanted:
                self._session.queue(topic, b"", retain=True)
            elif digest(record := records.get(person_id, b"")) == wanted:
                self._session.queue(topic, self.key.seal("person", record), retain=True)
            # Otherwise the gallery has changed again, and that change will be sent.
