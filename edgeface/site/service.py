"""This state folder's part in a site, on a thread and a connection of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from edgeface.mqtt.failures import BrokerError
from edgeface.mqtt.login import read_login
from edgeface.mqtt.options import MqttOptions
from edgeface.mqtt.session import Limits, MqttSession, open_session
from edgeface.site.membership import Site, Token, membership
from edgeface.site.messages import MAX_MESSAGE_BYTES
from edgeface.site.status import (
    PROMISED_S,
    SERVING,
    Snapshot,
    Status,
    describe,
    holding,
    is_held,
    load_snapshot,
    save_snapshot,
)

if TYPE_CHECKING:
    from edgeface.site.follower import Follower
    from edgeface.site.source import SiteSource

LIMITS = Limits(keepalive_s=10, packet_bytes=MAX_MESSAGE_BYTES)
RETRY_S = 0.5
ALONE_S = 1
TURN_S = 0.05
NOTE_EVERY_S = 0.1
SAVE_EVERY_S = 60
STANDING_BY = "site.standby"
STARTING = "The site's connection is starting."

logger = logging.getLogger(__name__)


class SiteService:
    """It also runs on a door that is in no site, and notices `create`, `join` and `leave`.

    `applied` is called after a follower's gallery was written, and before that counts.
    `connections` counts those of the door's link: after each new one the door catches up again.
    """

    def __init__(
        self,
        gallery: Gallery,
        log: DecisionLog,
        options: MqttOptions,
        vector_key: str,
        applied: Callable[[], object] = lambda: None,
        connections: Callable[[], int] = lambda: 0,
    ) -> None:
        self._gallery, self._log, self._options = gallery, log, options
        self._vector_key = vector_key
        self._applied, self._connections = applied, connections
        self._state_dir = gallery.state_dir
        self._fault = FaultState("Serving the site")
        self._save_fault = FaultState("Saving the site's status")
        self._member = membership(gallery.site_state())
        self._role: SiteSource | Follower | None = None
        self._connection: int | None = None
        self._snapshot = Snapshot()
        self._saved: object = None
        self._next_note = self._next_save = self._vouched_until = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="site", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)

    @property
    def caught_up(self) -> bool:
        """While this is false, the door accepts nobody."""
        if not isinstance(self._member, Token):
            return True
        if role := self._role:
            return role.caught_up and self._connection == self._connections()
        return time.monotonic() < self._vouched_until

    @property
    def problem(self) -> str | None:
        status = self.status()
        return status["problem"] if status else self._fault.problem

    def status(self) -> Status | None:
        """Ages move in steps, since health is published whenever it changes."""
        member, snapshot = self._member, self._snapshot
        if member is None:
            return None
        if self._fault.problem:
            snapshot = snapshot.model_copy(update={"problem": self._fault.problem})
        return describe(member, snapshot, running=True, coarse=True)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._member = membership(self._gallery.site_state())
                if self._member:
                    self._serve(self._member)
                else:
                    self._fault.clear()
            except Exception as error:
                self._fault.note(error)
            self._stopping.wait(RETRY_S if self._member else ALONE_S)

    def _serve(self, member: Site | Token) -> None:
        with holding(self._state_dir / SERVING) as is_ours:
            before = self._snapshot = load_snapshot(self._state_dir, member.site_id)
            if not is_ours:
                self._stand_by()
                return
            self._fault.clear()
            self._note(_idle(before))
            role = self._role = self._take_part(member, before)
            try:
                while not self._stopping.is_set() and self._stay_connected(role):
                    pass
            finally:
                self._role = None
                self._next_save = 0
                self._snapshot = role.snapshot(time.monotonic())
                self._note(_idle(self._snapshot))

    def _stand_by(self) -> None:
        """Another process serves this folder, as with two cameras. It vouches for the gallery."""
        self._fault.clear()
        with holding(self._state_dir / STANDING_BY):
            self._stopping.wait(RETRY_S)
        age_s = time.time() - (self._state_dir / STANDING_BY).stat().st_mtime
        if self._snapshot.caught_up and age_s >= 0:
            self._applied()
            self._vouched_until = time.monotonic() + PROMISED_S - age_s

    def _vouch(self) -> None:
        """Touch the file that `_stand_by` reads. Without anyone there, the card is spared."""
        if is_held(self._state_dir / STANDING_BY):
            with suppress(OSError):
                (self._state_dir / STANDING_BY).touch()

    def _take_part(self, member: Site | Token, before: Snapshot) -> "SiteSource | Follower":
        # Imported here, so that a door on its own never loads the cryptography.
        from edgeface.site.follower import Follower
        from edgeface.site.source import SiteSource

        gallery, log, key = self._gallery, self._log, self._vector_key
        if isinstance(member, Site):
            logger.info("Publishing the site as its source.")
            return SiteSource(gallery, log, member, key, before)
        logger.info("Following the site of %s.", member.source)
        return Follower(gallery, log, member, key, before, self._applied)

    def _stay_connected(self, role: "SiteSource | Follower") -> bool:
        """One connection. False once the role has ended."""
        inbox: deque[tuple[str, bytes]] = deque()
        try:
            connection, login = self._connections(), read_login(self._options)
            session = open_session(
                login, self._options.mqtt_version, lambda *got: inbox.append(got[:2]), None, LIMITS
            )
            with closing(session):
                role.connect(session)
                self._connection = connection
                self._fault.clear()
                while not self._stopping.is_set() and connection == self._connections():
                    if not _listen(session, role, inbox):
                        raise BrokerError(f"Lost the connection to the broker at {login.address}.")
                    if not role.step(time.monotonic()):
                        return False
                    self._note_role(role)
            return True
        except EdgefaceError as error:
            self._fault.note(error)
        finally:
            role.disconnect()
        self._note_role(role)
        return not self._stopping.wait(RETRY_S) and role.still_holds(time.monotonic())

    def _note_role(self, role: "SiteSource | Follower") -> None:
        now = time.monotonic()
        if now >= self._next_note:
            self._next_note = now + NOTE_EVERY_S
            snapshot = role.snapshot(now)
            problem = self._fault.problem or snapshot.problem
            if not self._fault.problem and problem != self._snapshot.problem:
                logger.info("%s", problem or f"The site is at revision {snapshot.revision}.")
            self._member = role.member
            if snapshot.caught_up and isinstance(role.member, Token):
                self._vouch()
            self._note(
                snapshot.model_copy(
                    update={
                        "problem": problem,
                        "connected": snapshot.connected and not self._fault.problem,
                    }
                )
            )

    def _note(self, snapshot: Snapshot) -> None:
        """The card is written for news, and otherwise seldom."""
        self._snapshot = snapshot
        news = snapshot.model_dump(exclude={"doors": {"__all__": {"current_at"}}})
        if news != self._saved or time.monotonic() >= self._next_save:
            self._saved, self._next_save = news, time.monotonic() + SAVE_EVERY_S
            try:
                save_snapshot(self._state_dir, snapshot)
            except OSError as error:  # a full disk must not hold a revocation up
                self._save_fault.note(error)


def _idle(before: Snapshot) -> Snapshot:
    """What is still known while there is no connection."""
    away = {"state": "away"}
    doors = {
        invitation: door.model_copy(update=away) if door.state == "current" else door
        for invitation, door in before.doors.items()
    }
    idle = {"doors": doors, "connected": False, "caught_up": False, "problem": STARTING}
    return before.model_copy(update=idle)


def _listen(
    session: MqttSession, role: "SiteSource | Follower", inbox: deque[tuple[str, bytes]]
) -> bool:
    """Hear what has come, for a short while at most. False once the connection is gone."""
    until = time.monotonic() + TURN_S
    timeout = 0 if role.busy else TURN_S
    while session.turn(timeout):
        while inbox:
            role.hear(*inbox.popleft(), time.monotonic())
        if session.idle or time.monotonic() >= until:
            return True
        timeout = 0
    return False
