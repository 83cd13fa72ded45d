"""A follower's part: keep the gallery equal to the source's, and know whether it is."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import Any

from edgeface import __version__
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Copy, Gallery
from edgeface.heap import trim_heap
from edgeface.mqtt.session import MqttSession
from edgeface.site.fetch import Fetch
from edgeface.site.index import BUCKETS, Index, pack_person, unpack_person
from edgeface.site.keys import SealingKey, verified
from edgeface.site.membership import Token, membership
from edgeface.site.messages import (
    FORMAT,
    MAX_ROWS,
    Contents,
    DoorList,
    Heading,
    Held,
    Reply,
    Report,
    SiteTopics,
    UnreadableError,
    digest,
)
from edgeface.site.status import PROMISED_S, DoorState, Snapshot, Standing, mismatch

REPORT_EVERY_S = 2
ASK_AGAIN_S = 0.5
AWAY_AFTER_S = 4
AWAY_AFTER_REPORTS = 8  # as well, so that a pause of our own is not the source's
SOONEST_S = 0.02
STALLED_S = 1
LONGEST_PAUSE_S = 8
BEHIND_AT_MOST_S = PROMISED_S - 0.5  # the rest is for the change to be published
LOOK_EVERY_S = 1
NEVER = float("-inf")


class Conversation:
    """One connection's reports and replies, which tell whether the source is there now."""

    def __init__(self) -> None:
        self.id = secrets.token_hex(8)
        self.number = self._answered = 0
        self.last: Reply | None = None
        self.urgent = True
        self.source_is_away = False
        self.agreed = False  # we hold what the source last named, or have gone on from it
        self._sent = self._waiting_since = NEVER

    @property
    def waiting(self) -> int:
        return self.number - self._answered

    def report_is_due(self, now: float) -> bool:
        if self.urgent:
            pause = SOONEST_S
        elif self.waiting:
            pause = ASK_AGAIN_S * (2 if self.source_is_away else 1)
        else:
            pause = REPORT_EVERY_S
        return now - self._sent >= pause

    def next_number(self, now: float) -> int:
        if not self.waiting:
            self._waiting_since = now
        self.source_is_away = (
            self.waiting >= AWAY_AFTER_REPORTS and now - self._waiting_since >= AWAY_AFTER_S
        )
        self.number, self.urgent, self._sent = self.number + 1, False, now
        return self.number

    def accepts(self, reply: Reply) -> bool:
        if reply.conversation != self.id or not self._answered < reply.number <= self.number:
            return False
        self._answered, self.last, self.source_is_away = reply.number, reply, False
        self._waiting_since = self._sent
        return True


class Follower:
    """One thread makes every call, but any may read `caught_up`."""

    busy = False

    def __init__(
        self,
        gallery: Gallery,
        log: DecisionLog,
        token: Token,
        vector_key: str,
        before: Snapshot,
        applied: Callable[[], object],
    ) -> None:
        self.member = token
        self._gallery, self._log, self._applied = gallery, log, applied
        self._vector_key = vector_key
        self._topics = SiteTopics(token.site_id)
        self._key = SealingKey(bytes.fromhex(token.key))
        self._site_key: SealingKey | None = None
        self._held = Held()
        self._headings: dict[str, Heading] = {}
        self._sealed = b""
        self._contents: tuple[Contents, bytes] | None = None  # of the newest manifest
        self._dropped = False
        self._current_at = before.doors.get(token.invitation, DoorState()).current_at
        self._fault = FaultState("Storing the site's changes")
        self._log_fault = FaultState("Reading the log for the source")
        self._talk = Conversation()
        self._accepts_until = self._next_look = self._next_store = self._next_try = NEVER
        self._is_flushed = self._has_stalled = False
        self._behind_since: float | None = NEVER
        self._scrubbed = cycle(range(BUCKETS))
        self._state = gallery.site_state()
        self._fetch = Fetch(self._topics, Index())  # until the manifest names the vectors' key
        for name in "doors", "manifest":
            self._take(name, self._state.get(name, ""))
        self._index = Index.of(gallery, self._contents[0].vector_key if self._contents else "")
        self._fetch = Fetch(self._topics, self._index)
        self._aim()
        is_whole = self._contents and self._fetch.done
        self._revision: int | None = self._headings["manifest"].revision if is_whole else None
        self._stored: Held | None = self._held if is_whole else None  # what the gallery matches

    @property
    def caught_up(self) -> bool:
        return time.monotonic() < self._accepts_until

    def connect(self, session: MqttSession) -> None:
        self._session = session
        self._fetch.start_over()
        self._progress = -1
        self._note_progress(time.monotonic())
        self._asked: list[int] = []
        names = map(self._topics.state, ("doors", "manifest"))
        session.subscribe([self._topics.reply(self.member.device), *names])

    def disconnect(self) -> None:
        self._accepts_until = self._behind_since = NEVER
        self._talk = Conversation()

    def still_holds(self, now: float) -> bool:
        """False once the gallery is not as this follower left it."""
        return self._gallery.site_state() == self._state and membership(self._state) == self.member

    def hear(self, topic: str, payload: bytes, now: float) -> None:
        name = topic.removeprefix(self._topics.state(""))
        if name in ("doors", "manifest"):
            self._talk.urgent |= self._take(name, payload.hex()) and self._talk.source_is_away
        elif name == topic:
            with suppress(UnreadableError):
                self._hear_reply(Reply.unpack(self._key.open("reply", payload))[0])
        elif self._site_key:
            self._fetch.hear(topic, payload, self._site_key)

    def step(self, now: float) -> bool:
        if now >= self._next_look:
            self._next_look = now + LOOK_EVERY_S
            if not self.still_holds(now):
                return False
            self._scrub()
        self._judge(now)  # before storing, which may hang
        can_store = self._dropped or (self._contents and self._fetch.done)
        if can_store and self._stored != self._held and now >= self._next_store:
            self._store(now)
            trim_heap()  # a first copy passes through memory whole
            self._judge(time.monotonic())
        self._keep_fetching(now)
        if self._talk.report_is_due(now) and not (self._dropped or self._session.backlogged):
            self._report(now)
        return True

    def snapshot(self, now: float) -> Snapshot:
        door = DoorState(
            state=self._standing(), revision=self._revision, current_at=self._current_at
        )
        return Snapshot(
            site_id=self.member.site_id,
            problem=self._problem(),
            caught_up=self.caught_up,
            revision=self._revision,
            doors={self.member.invitation: door},
        )

    def _standing(self) -> Standing:
        if self._is_current() and self._behind_since is None:
            return "current"
        if self._revision is None:
            return "invited"
        return "away" if self._stored == self._held and not self._source_is_there() else "behind"

    def _problem(self) -> str | None:
        token, manifest = self.member, self._headings.get("manifest")
        if self._dropped:
            return (
                f"This door was dropped from the site {token.name!r}, so it holds nobody. "
                "Join with a new token, or run `edgeface site leave`."
            )
        if manifest and self._is_unusable():
            return mismatch(manifest.version, __version__, token.device)
        if problem := self._fault.problem or self._log_fault.problem:
            return problem
        if not self.caught_up:
            return "This door is catching up with the site, and accepts nobody until it has."
        if self._talk.source_is_away:
            return (
                f"The site's source, {token.source}, does not answer. Check that it is running, "
                "and that the broker's ACL allows edgeface/site/#."
            )
        return None

    def _is_unusable(self) -> bool:
        if self._headings["manifest"].format > FORMAT:
            return True
        return self._contents is not None and self._contents[0].vector_key != self._vector_key

    def _source_is_there(self) -> bool:
        return self._talk.last is not None and not self._talk.source_is_away

    def _is_current(self) -> bool:
        """Whether the gallery matches what the source last said, or something newer still."""
        return self._source_is_there() and self._stored == self._held and self._talk.agreed

    def _judge(self, now: float) -> None:
        """Set how long accepting may go on, so that it ends by itself if this thread hangs."""
        has_nothing_to_fetch = self._fetch.done and now - self._progressed > STALLED_S
        is_stuck = self._stored == self._held or self._has_stalled or has_nothing_to_fetch
        carries_on = self._talk.source_is_away and is_stuck and not self._fault.problem
        if self._dropped:
            self._accepts_until = NEVER
        elif self._is_current() or carries_on:
            self._behind_since, self._accepts_until = None, now + PROMISED_S
        else:
            self._behind_since = now if self._behind_since is None else self._behind_since
            self._accepts_until = self._behind_since + BEHIND_AT_MOST_S

    def _take(self, name: str, text: str) -> bool:
        """Hold a signed message, if it is newer than the one held."""
        try:
            signed = verified(bytes.fromhex(self.member.public), name, bytes.fromhex(text))
            heading, sealed = DoorList.unpack(signed)
        except ValueError:
            return False
        if name in self._headings and heading.revision <= self._headings[name].revision:
            return False
        self._headings[name] = heading
        self._held = self._held.model_copy(update={name: text})
        self._note_progress(time.monotonic())
        if self._talk.last and self._talk.last.mark == self._held.mark:
            self._talk.agreed = True
        if name == "manifest":
            self._sealed = sealed
        else:
            self._dropped |= self.member.invitation in heading.dropped
            if door := heading.doors.get(self.member.invitation):
                self._site_key = SealingKey(self._key.open("key", bytes.fromhex(door.site_key)))
        self._contents = None
        if self._site_key and self._sealed and self._headings["manifest"].format <= FORMAT:
            with suppress(UnreadableError):  # until the door list with its key comes
                self._contents = Contents.unpack(self._site_key.open("contents", self._sealed))
        self._aim()
        return True

    def _aim(self) -> None:
        if self._contents:
            self._fetch.aim(*self._contents)

    def _hear_reply(self, reply: Reply) -> None:
        before = self._talk.last
        if not self._talk.accepts(reply):
            return
        for name in ("doors", "manifest") if reply.held else ():
            self._take(name, getattr(reply.held, name))
        for bucket, listing in reply.listings.items():
            self._fetch.offer(bucket, listing)
        self._talk.agreed = reply.mark == self._held.mark
        if self._is_current():
            self._current_at = time.time()
        is_news = before is None or (before.logged, before.mark) != (reply.logged, reply.mark)
        self._talk.urgent |= is_news
        if is_news:  # the source is back, or has more, so a stalled fetch may now get through
            self._next_try = min(self._next_try, time.monotonic() + STALLED_S)

    def _keep_fetching(self, now: float) -> None:
        fetch = self._fetch
        if fetch.progress != self._progress:
            self._progress = fetch.progress
            self._note_progress(now)
        # Asking a broker again that is only slow would make it slower, so first wait for its end.
        if not fetch.done and now >= self._next_try and self._session.delivered:
            if self._is_flushed:
                self._next_try = now + min(now - self._progressed, LONGEST_PAUSE_S)
                self._asked, self._talk.urgent, self._has_stalled = fetch.awaited, True, True
                fetch.start_over()
            else:
                self._session.flush_retained(self._topics.state("end"))
            self._is_flushed = not self._is_flushed
        fetch.step(self._session)

    def _note_progress(self, now: float) -> None:
        self._progressed, self._next_try = now, now + STALLED_S
        self._is_flushed = self._has_stalled = False

    def _store(self, now: float) -> None:
        held = self._held
        state = {"doors": held.doors, "manifest": held.manifest}
        digests, records = self._fetch.result()
        if self._dropped:
            digests = dict.fromkeys(self._index.ids())
        try:
            if not self.still_holds(now):
                return
            copies = self._completed([unpack_person(records[m]) for m in digests.values() if m])
            if digests or self._state | state != self._state:
                self._gallery.mirror(copies, [i for i, mark in digests.items() if not mark], state)
            self._state |= state
            self._index.update(digests)
            self._fetch.forget()
            self._applied()
        except EdgefaceError as error:
            self._fault.note(error)
            self._next_store = now + 1
            return
        self._fault.clear()
        self._stored, self._talk.urgent = held, True
        if not self._dropped:
            manifest = self._headings["manifest"]
            self._revision = manifest.revision
            self._current_at = max(self._current_at or 0, min(manifest.time, time.time()))

    def _completed(self, copies: list[Copy]) -> list[Copy]:
        """Keep the vectors that this door has, while the source has none for its model."""
        lacking = {copy.person.id: copy for copy in copies if self._lacks_vectors(copy)}
        for old in self._gallery.copies(list(lacking)) if lacking else ():
            new = lacking[old.person.id]
            both = {i: {**old.vectors.get(i, {}), **vectors} for i, vectors in new.vectors.items()}
            lacking[old.person.id] = Copy(new.person, both)
        return [lacking.get(copy.person.id, copy) for copy in copies]

    def _lacks_vectors(self, copy: Copy) -> bool:
        return any(self._vector_key not in vectors for vectors in copy.vectors.values())

    def _scrub(self) -> None:
        """Read one bucket back. A vector that the card has damaged can only be fetched again."""
        if not (self._contents and self._stored == self._held and len(self._index)):
            return
        listing = next(filter(None, (self._index.listings[b] for b in self._scrubbed)))
        key = self._contents[0].vector_key
        damaged = [c for c in self._gallery.copies(list(listing)) if not all(c.vectors.values())]
        if self._index.update({c.person.id: digest(pack_person(c, key)) for c in damaged}):
            self._stored = None
            self._fetch.forget()
            self._aim()
            self._note_progress(time.monotonic())

    def _report(self, now: float) -> None:
        talk = self._talk
        last, rows = talk.last, self._rows()
        report = Report(
            conversation=talk.id,
            number=talk.next_number(now),
            challenge=last.challenge if last else None,
            version=__version__,
            format=FORMAT,
            mark=self._held.mark,
            revision=self._revision,
            unusable="manifest" in self._headings and self._is_unusable(),
            failing=self._fault.problem is not None,
            asked=self._asked,
            rows=rows,
            held=self._held if self._source_is_there() and not self._talk.agreed else None,
        )
        self._asked = []
        sealed = bytes.fromhex(self.member.invitation) + self._key.seal("report", report.pack())
        self._session.queue(self._topics.report(self.member.device), sealed)

    def _rows(self) -> list[dict[str, Any]]:
        """The decisions after the last one that the source says it has."""
        last = self._talk.last
        if last is None or last.logged is None or self._talk.waiting:
            return []
        try:
            rows = self._log.rows_after(last.logged or None, MAX_ROWS)
        except EdgefaceError as error:
            self._log_fault.note(error)
            return []
        self._log_fault.clear()
        return rows
