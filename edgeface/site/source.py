"""The source's part: keep the broker's retained state equal to the gallery, and hear the doors."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from edgeface import __version__
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.people import NotEnrolledError
from edgeface.gallery.store import Gallery, Revision
from edgeface.mqtt.session import MqttSession
from edgeface.site.index import Index, pack_person
from edgeface.site.keys import SourceKeys, verified
from edgeface.site.membership import Site, membership, recall
from edgeface.site.messages import (
    FORMAT,
    Contents,
    DoorList,
    Heading,
    Held,
    Invitation,
    Listing,
    Reply,
    Report,
    SiteTopics,
    UnreadableError,
    digest,
)
from edgeface.site.retained import RetainedPeople
from edgeface.site.status import DoorState, Snapshot, Standing, covered, mismatch

LOOK_EVERY_S = 0.1
AWAY_AFTER_S = 7
RECALL_S = 3  # for the doors to tell a restored source what it has missed
REPAIR_EVERY_S = 0.5
ECHO_S = 10
MOST_CHANGES_NAMED = 64
ERASURES_KEPT = 128
RECHECKED_AT_ONCE = 200
MOST_LISTED = 4000
RIVAL_S = 60
FIRST_REPORTS = 3

logger = logging.getLogger(__name__)


@dataclass
class _Follower:
    """One invitation, as its reports show it."""

    revision: int | None = None
    current_at: float | None = None
    problem: str | None = None
    mark: str = ""
    heard: float = float("-inf")
    challenge: str = field(default_factory=lambda: secrets.token_hex(8))
    number: int = 0
    conversations: deque[str] = field(default_factory=lambda: deque(maxlen=4))
    shared_until: float = float("-inf")

    def counts(self, report: Report, now: float) -> bool:
        """Whether a report is new. A conversation starts by answering a challenge, once."""
        if self.conversations and report.conversation == self.conversations[-1]:
            if report.number <= self.number:
                return False
        elif report.challenge == self.challenge:
            self.challenge = secrets.token_hex(8)
            if report.conversation in self.conversations:  # it was not over, so there are two
                self.shared_until = now + AWAY_AFTER_S
            self.conversations.append(report.conversation)
        else:
            return False
        self.number, self.heard = report.number, now
        return True


@dataclass
class _Signed:
    """The manifest or the door list."""

    revision: int = 0
    message: bytes = b""
    about: object = None  # a new revision is due when this differs
    seen_elsewhere: int | None = None  # a revision that is not ours, and must be passed
    due: bool = True


class SiteSource:
    """One thread makes every call."""

    caught_up = True

    def __init__(
        self, gallery: Gallery, log: DecisionLog, site: Site, vector_key: str, before: Snapshot
    ) -> None:
        self.member = site
        self._gallery, self._log, self._vector_key = gallery, log, vector_key
        self._topics = SiteTopics(site.site_id)
        self._keys = SourceKeys(bytes.fromhex(site.secret))
        self._site_key = self._keys.of_site(site.dropped)
        self._index = Index()
        self._read_up_to: Revision | None = None
        self._incomplete: dict[str, None] = {}  # people whose vectors are still being derived
        self._erased: list[str] = []
        self._changed: dict[str, str | None] = {}
        self._signed = {"doors": _Signed(), "manifest": _Signed()}
        self._held = before.held
        self._mark = self._held.mark
        self._followers = {
            invitation: _Follower(door.revision, door.current_at)
            for invitation, door in before.doors.items()
        }
        self._may_be_restored = not before.site_id
        self._overtaken: deque[float] = deque([float("-inf")] * 4, maxlen=4)
        self._log_fault = FaultState("Storing the doors' decisions")
        self._next_look = self._next_recheck = self._next_repair = 0.0
        self._echo_by: float | None = None
        self._resume(before.held)
        self.still_holds(time.monotonic())
        self._changed = {}  # the broker may well have these already

    def connect(self, session: MqttSession) -> None:
        self._session = session
        self._people = RetainedPeople(session, self._topics, self._index, self._records)
        self._people.seal_with(self._site_key)
        self._quiet_until = time.monotonic() + RECALL_S * self._may_be_restored
        session.subscribe([self._topics.report("+"), *map(self._topics.state, self._signed)])
        session.flush_retained(self._topics.state("end"))
        self._is_listening = True  # to what the broker has, before anything is written over it
        self._replies: dict[tuple[str, bool], tuple[str, bytes]] = {}
        self._send_signed_again()

    def disconnect(self) -> None:
        self._echo_by = None

    @property
    def busy(self) -> bool:
        return self._people.busy and not (self._is_listening or self._session.backlogged)

    def hear(self, topic: str, payload: bytes, now: float) -> None:
        name = topic.removeprefix(self._topics.state(""))
        with suppress(UnreadableError):
            if name in self._signed:
                if payload == self._signed[name].message:
                    self._echo_by = None
                else:
                    self._signed[name].due = True
                    self._learn(name, payload)
            elif name != topic:
                self._people.hear(topic, payload)
            else:
                self._answer(payload, now)

    def step(self, now: float) -> bool:
        if now >= self._next_look and not self.still_holds(now):
            return False
        self._send_replies()
        if self._is_listening and (now < self._quiet_until or not self._session.delivered):
            return True
        self._may_be_restored = self._is_listening = False
        if self._people.key is not self._site_key:
            self._people.seal_with(self._site_key)
        self._people.send_first(self._changed)
        self._changed = {}
        if self._people.step(now) and now >= self._next_repair and not self._session.backlogged:
            for name, signed in self._signed.items():
                if signed.due:
                    self._session.queue(self._topics.state(name), signed.message, retain=True)
                    signed.due = False
                    self._next_repair = now + REPAIR_EVERY_S
                    self._echo_by = self._echo_by or now + ECHO_S
        return True

    def snapshot(self, now: float) -> Snapshot:
        doors = {i: self._door_state(self._followers[i], now) for i in self.member.doors}
        problem, is_dropped = self._log_fault.problem, now > (self._echo_by or now)
        if now - self._overtaken[0] < RIVAL_S:
            problem = "Another copy of this gallery is publishing the site too. Stop one of them."
        elif is_dropped:
            problem = "The broker drops the site's messages. Allow edgeface/site/# in its ACL."
        return Snapshot(
            site_id=self.member.site_id,
            problem=problem,
            connected=not is_dropped,
            caught_up=True,
            revision=self._signed["manifest"].revision,
            doors=doors,
            covers=covered(self._read_up_to, self.member),
            held=self._held,
        )

    def _door_state(self, door: _Follower, now: float) -> DoorState:
        heard = now - door.heard < AWAY_AFTER_S
        problem = door.problem if heard else None
        state: Standing = "current" if heard else "away"
        if door.revision != self._signed["manifest"].revision:
            state = "behind" if heard or door.revision is not None else "invited"
        elif (heard and door.mark != self._mark) or now < door.shared_until:
            state = "behind"
        return DoorState(
            state=state, revision=door.revision, current_at=door.current_at, problem=problem
        )

    def still_holds(self, now: float) -> bool:
        """Take in the gallery's changes. False once it is no longer this site's source."""
        self._next_look = now + LOOK_EVERY_S
        update = self._gallery.changes_since(self._read_up_to)
        touched = {*update.people, *(self._index.ids() if update.whole else ())}
        if now >= self._next_recheck:
            self._next_recheck = now + 1
            touched.update(islice(self._incomplete, RECHECKED_AT_ONCE))
        digests = self._digests(touched)
        # Read last, so that nothing which came after a drop goes out under the key from before it.
        site = membership(self._gallery.site_state())
        if not isinstance(site, Site) or site.public != self.member.public:
            return False
        if site.dropped != self.member.dropped:
            self._site_key = self._keys.of_site(site.dropped)
        if _has_ended(site) != _has_ended(self.member):
            self.member, self._read_up_to = site, None
            return self.still_holds(now)
        self.member = site
        if _has_ended(site):
            digests = dict.fromkeys(digests)
        if update.revision != self._read_up_to:
            self._erased = self._gallery.erased(ERASURES_KEPT)
        changed = self._index.update(digests)
        self._changed |= changed
        self._read_up_to = update.revision
        for invitation in site.doors.keys() - self._followers.keys():
            self._followers[invitation] = _Follower()
        self._sign(changed, now)
        return True

    def _digests(self, person_ids: set[str]) -> dict[str, str | None]:
        digests: dict[str, str | None] = dict.fromkeys(person_ids)
        for person_id in person_ids:
            self._incomplete.pop(person_id, None)
        for copy in self._gallery.copies(person_ids) if person_ids else ():
            digests[copy.person.id] = digest(pack_person(copy, self._vector_key))
            if any(self._vector_key not in vectors for vectors in copy.vectors.values()):
                self._incomplete[copy.person.id] = None
        return digests

    def _records(self, person_ids: Iterable[str]) -> dict[str, bytes]:
        copies = self._gallery.copies(person_ids)
        records = {copy.person.id: pack_person(copy, self._vector_key) for copy in copies}
        # A cached vector can be damaged or derived anew, and the change log does not say so.
        unnoticed = {i: None for i, got in records.items() if digest(got) != self._index.get(i)}
        self._incomplete = unnoticed | self._incomplete
        return records

    def _sign(self, changed: dict[str, str | None], now: float) -> None:
        manifest, doors = self._signed["manifest"], self._signed["doors"]
        hashes = b"".join(self._index.hashes)
        # Two sources would pass each other without end, so that is done slowly.
        may_pass = now - self._overtaken[0] > RIVAL_S or now - self._overtaken[-1] > 5
        about = hashes, self._vector_key, self._erased, FORMAT, self._site_key.raw
        if about != manifest.about or (may_pass and manifest.seen_elsewhere is not None):
            if manifest.seen_elsewhere is not None:
                self._overtaken.append(now)
            named = changed if len(changed) <= MOST_CHANGES_NAMED else {}
            contents = Contents(people=len(self._index), vector_key=self._vector_key, changed=named)
            erasures = " ".join(self._erased).ljust(17 * ERASURES_KEPT)  # always of one size
            erased = self._keys.own.seal("erased", erasures.encode())
            heading = Heading(**self._next_heading(manifest), erased=erased.hex())
            sealed = self._site_key.seal("contents", contents.pack(hashes))
            self._issue("manifest", heading.pack(sealed), about)
        if self.member.mark != doors.about or (may_pass and doors.seen_elsewhere is not None):
            invitations = {
                invitation: Invitation(
                    device=device,
                    site_key=self._keys.of_door(invitation).seal("key", self._site_key.raw).hex(),
                )
                for invitation, device in self.member.doors.items()
            }
            listed = DoorList(
                **self._next_heading(doors), doors=invitations, dropped=sorted(self.member.dropped)
            )
            self._issue("doors", listed.pack(), self.member.mark)

    def _send_signed_again(self) -> None:
        for signed in self._signed.values():
            signed.due = True

    def _next_heading(self, signed: _Signed) -> dict[str, Any]:
        signed.revision = max(signed.revision, signed.seen_elsewhere or 0) + 1
        signed.seen_elsewhere = None
        return {
            "revision": signed.revision,
            "format": FORMAT,
            "version": __version__,
            "time": time.time(),
        }

    def _issue(self, name: str, content: bytes, about: object) -> None:
        signed = self._signed[name]
        signed.message, signed.about, signed.due = self._keys.sign(name, content), about, True
        self._held = self._held.model_copy(update={name: signed.message.hex()})
        for door in self._followers.values():
            if door.mark == self._mark and time.monotonic() - door.heard < AWAY_AFTER_S:
                door.current_at = time.time()
        self._mark, self._next_repair = self._held.mark, 0

    def _resume(self, held: Held) -> None:
        """Carry on from the last run, so that a restart alone makes no new revision."""
        with suppress(ValueError):
            manifest, doors = self._signed["manifest"], self._signed["doors"]
            doors.message, manifest.message = (
                bytes.fromhex(held.doors),
                bytes.fromhex(held.manifest),
            )
            listed = DoorList.unpack(verified(self._keys.public, "doors", doors.message))[0]
            doors.revision, doors.about = listed.revision, self._site_in(listed).mark
            self._recall(listed)
            heading, sealed = Heading.unpack(
                verified(self._keys.public, "manifest", manifest.message)
            )
            manifest.revision = heading.revision
            contents, hashes = Contents.unpack(self._site_key.open("contents", sealed))
            erased = self._erasures_in(heading)
            manifest.about = hashes, contents.vector_key, erased, heading.format, self._site_key.raw

    def _site_in(self, listed: DoorList) -> Site:
        doors = {invitation: door.device for invitation, door in listed.doors.items()}
        return replace(self.member, doors=doors, dropped=frozenset(listed.dropped))

    def _erasures_in(self, heading: Heading) -> list[str]:
        return self._keys.own.open("erased", bytes.fromhex(heading.erased)).decode().split()

    def _learn(self, name: str, message: bytes) -> None:
        """A message with our signature that is newer than ours shows that we were restored."""
        signed = self._signed[name]
        heading = DoorList.unpack(verified(self._keys.public, name, message))[0]
        if name == "doors":
            self._recall(heading)
        if message == signed.message or heading.revision < signed.revision:
            return
        if name == "manifest" and heading.revision > (signed.seen_elsewhere or 0):
            for person_id in self._erasures_in(heading):
                if self._index.get(person_id):
                    with suppress(NotEnrolledError):
                        self._gallery.remove_by_id(person_id)
            logger.warning(
                "The doors had revision %d of the site, which this gallery did not publish. "
                "If it was restored, repeat the changes made since its backup.",
                heading.revision,
            )
        signed.seen_elsewhere = max(heading.revision, signed.seen_elsewhere or 0)
        self._next_look = 0

    def _recall(self, listed: DoorList) -> None:
        theirs, ours = self._site_in(listed), self.member
        if not {*theirs.doors} <= {*ours.doors, *ours.dropped} or theirs.dropped - ours.dropped:
            recall(self._gallery, theirs.doors, theirs.dropped)
            self._next_look = 0

    def _answer(self, payload: bytes, now: float) -> None:
        invitation = payload[:8].hex()
        if invitation not in self.member.doors:
            return
        device, key = self.member.doors[invitation], self._keys.of_door(invitation)
        report = Report.unpack(key.open("report", payload[8:]))[0]
        door = self._followers[invitation]
        answer: dict[str, Any] = {}
        if door.counts(report, now):
            self._note(door, device, report, now)
            answer = {"logged": self._merge(report, device), "listings": self._listings(report)}
            if report.mark != self._mark and not self._is_listening:
                answer["held"] = self._held
                if report.number <= FIRST_REPORTS:  # it has just read the broker, in vain
                    self._send_signed_again()
        else:
            answer["challenge"] = door.challenge
        reply = Reply(
            conversation=report.conversation, number=report.number, mark=self._mark, **answer
        )
        # With a slow broker only the newest waits, and a replayed report's waits apart.
        sealed = key.seal("reply", reply.pack())
        self._replies[invitation, reply.challenge is None] = self._topics.reply(device), sealed
        self._send_replies()

    def _send_replies(self) -> None:
        while self._replies and not self._session.backlogged:
            self._session.queue(*self._replies.pop(next(iter(self._replies))))

    def _note(self, door: _Follower, device: str, report: Report, now: float) -> None:
        door.revision, door.mark, door.problem = report.revision, report.mark, None
        if report.mark == self._mark and report.revision == self._signed["manifest"].revision:
            door.current_at = time.time()
        if now < door.shared_until:
            door.problem = f"Two doors use the token of {device}. Invite each under its own id."
        elif report.unusable or report.format < FORMAT:
            door.problem = mismatch(__version__, report.version, device)
        elif report.failing:
            door.problem = f"{device} cannot store the site's changes. See its health."
        for name, message in report.held or ():
            with suppress(ValueError):
                self._learn(name, bytes.fromhex(message))

    def _merge(self, report: Report, device: str) -> str | None:
        try:
            if report.rows:
                self._log.merge(report.rows, device)
                self._log_fault.clear()
            return self._log.merged_up_to(device) or ""
        except EdgefaceError as error:  # revocations must go on, and the door keeps its rows
            self._log_fault.note(error)
            return None

    def _listings(self, report: Report) -> dict[int, Listing]:
        """A door that asks could not get these from the broker, so they are checked there too."""
        self._people.check(report.asked)
        listings: dict[int, Listing] = {}
        for bucket in report.asked:
            if sum(map(len, listings.values())) < MOST_LISTED:
                listings[bucket] = self._index.listings[bucket]
        return listings


def _has_ended(site: Site) -> bool:
    """With the last door dropped, nobody's record stays on the broker."""
    return bool(site.dropped) and not site.doors
