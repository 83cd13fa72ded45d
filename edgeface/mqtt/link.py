"""The daemon's line to the broker: claims in, decisions and health out."""

import json
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from edgeface.decision.records import Claim, Decision, VisitReport
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.mqtt.claims import Inbox, read_fields
from edgeface.mqtt.discovery import discovery_payload, discovery_topic
from edgeface.mqtt.failures import BrokerError
from edgeface.mqtt.login import read_login
from edgeface.mqtt.options import REPLAY_DEVICE, MqttOptions
from edgeface.mqtt.session import MqttSession, open_session
from edgeface.mqtt.signing import sign
from edgeface.mqtt.topics import Topics

RETRY_S = 1
TURN_S = 0.25
ALONE_EVERY_S = 60
TOGETHER_EVERY_S = 1
FORGET_AFTER_S = 3.5

logger = logging.getLogger(__name__)


class Presence:
    """Notices another daemon with this device id.

    A daemon says hello when it connects, and keeps saying it while it hears another. One that has
    died says nothing, so its successor does not take it for a duplicate.
    """

    def __init__(self) -> None:
        self._instance = secrets.token_hex(8)
        self._heard = self._spoke = float("-inf")

    def hears_another(self, now: float) -> bool:
        return now - self._heard < FORGET_AFTER_S

    def hear(self, payload: bytes, now: float) -> None:
        if read_fields(payload).get("instance", self._instance) != self._instance:
            if not self.hears_another(now):
                self.speak_soon()
            self._heard = now

    def speak_soon(self) -> None:
        self._spoke = float("-inf")

    def hello(self, now: float) -> str | None:
        """What to publish, if it is time."""
        if now - self._spoke < (TOGETHER_EVERY_S if self.hears_another(now) else ALONE_EVERY_S):
            return None
        self._spoke = now
        return json.dumps({"instance": self._instance})


class Link:
    """Stays connected from a thread of its own. Publishing never waits and never queues.

    `wake` is called from that thread when a claim arrives or the connection comes or goes.
    `key` gives the signing key, for each use. `answered` is as for `Inbox`.
    `may_accept` has the last word on each accept, once the connection that will carry it is known.
    """

    def __init__(
        self,
        options: MqttOptions,
        device: str,
        wake: Callable[[], None],
        replay: bool = False,
        *,
        key: Callable[[], str],
        answered: Collection[str] = (),
        may_accept: Callable[[], bool] = lambda: True,
    ) -> None:
        self.address = read_login(options).address  # unreadable secrets stop the start
        self._fault = FaultState(f"The connection to {self.address}")
        self._options = options
        self._version: str = options.mqtt_version
        self._device = device
        self._wake = wake
        self._replay = replay
        self._topics = Topics.of(device)
        self._inbox = Inbox(options.claims_per_second, device, self._signing_key, answered)
        self._key = key
        self._may_accept = may_accept
        self._key_fault = FaultState("Reading the signing key")
        self._signing_key()
        self._presence = Presence()
        self._counts = {"connections": 0, "decisions_unsent": 0}
        self._health: str | None = None
        self._health_lock = threading.Lock()
        self._introduction_due = False
        self._session: MqttSession | None = None
        self._up = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)  # a name look-up or a handshake cannot be interrupted

    @property
    def connected(self) -> bool:
        return self._up.is_set()

    def wait_connected(self, timeout: float | None = None) -> bool:
        return self._up.wait(timeout)

    @property
    def problem(self) -> str | None:
        """Never None unless connected."""
        if self.connected:
            return self._key_fault.problem
        return self._fault.problem or f"Not connected to the broker at {self.address} yet."

    @property
    def duplicate_id(self) -> bool:
        """Whether another daemon is using this device id."""
        return self._presence.hears_another(time.monotonic())

    @property
    def counts(self) -> dict[str, int]:
        return {f"claims_{kind}": n for kind, n in self._inbox.counts.items()} | self._counts

    def claims(self) -> list[Claim]:
        return self._inbox.drain()

    def publish_decision(self, decision: Decision) -> bool:
        """False if it was not sent, and then it never will be."""
        if key := self._signing_key():
            decision = sign(decision, key)
        life_s = math.ceil((decision.expires - datetime.now(UTC)).total_seconds())
        session = self._session
        sent = (
            session is not None
            and (not decision.accepted or (life_s > 0 and self._may_accept()))
            and session.publish(
                self._topics.decision[decision.mode],
                json.dumps(decision.as_dict(), ensure_ascii=False),
                life_s=max(life_s, 1),
            )
        )
        self._counts["decisions_unsent"] += not sent
        return sent

    def publish_visit(self, report: VisitReport, jpeg: bytes | None = None) -> bool:
        """The picture goes first, so that it is there for whoever acts on the visit."""
        session = self._session
        if session is None:
            return False
        if jpeg and self._options.publish_pictures:
            session.publish(self._topics.picture, jpeg)
        return session.publish(self._topics.visit, json.dumps(report.as_dict(), ensure_ascii=False))

    def publish_health(self, health: Mapping[str, Any]) -> None:
        """Sent now if possible, and again at each new connection."""
        self._health = json.dumps(health)
        if session := self._session:
            self._send_health(session)

    def _signing_key(self) -> str:
        """Empty if there is none. Nothing is signed then, so whoever checks stays shut."""
        try:
            key = self._key()
        except (EdgefaceError, OSError) as error:
            self._key_fault.note(error)
            return ""
        self._key_fault.clear()
        return key

    def _stay_connected(self) -> None:
        while not self._stopping.is_set():
            try:
                self._converse()
            except Exception as error:  # this thread must outlive whatever a broker sends
                self._fault.note(error)
            self._stopping.wait(RETRY_S)

    def _converse(self) -> None:
        topics, options = self._topics, self._options
        login = read_login(options)
        session = open_session(login, self._version, self._on_message, topics.status)
        if session.v5:
            self._version = "5"  # or an outage could pass for an older broker
        try:
            birth = [f"{options.home_assistant_prefix}/status"] if options.home_assistant else []
            session.subscribe([topics.claim, topics.presence, topics.status, *birth])
            self._presence.speak_soon()
            self._introduction_due = True
            self._go_up(session)
            while not self._stopping.is_set():
                self._speak(session)
                if not session.turn(TURN_S):
                    raise BrokerError(f"Lost the connection to the broker at {self.address}.")
            session.leave(topics.status)
        finally:
            self._go_down()
            session.close()

    def _go_up(self, session: MqttSession) -> None:
        self._counts["connections"] += 1  # first, since `may_accept` can depend on it
        self._session = session
        self._speak(session)
        self._fault.clear()
        self._up.set()
        logger.info("Connected to the broker at %s as device %s.", self.address, self._device)
        self._wake()

    def _go_down(self) -> None:
        self._session = None
        self._up.clear()
        self._wake()

    def _speak(self, session: MqttSession) -> None:
        if hello := self._presence.hello(time.monotonic()):
            session.publish(self._topics.presence, hello)
        if self._introduction_due:
            self._introduction_due = False
            if self._options.home_assistant and self._device != REPLAY_DEVICE:
                topic = discovery_topic(self._options.home_assistant_prefix, self._device)
                about = discovery_payload(
                    self._device, self._replay, self._options.publish_pictures
                )
                session.publish(topic, about, retain=True)
            self._send_health(session)
            session.publish(self._topics.status, "online", retain=True)

    def _send_health(self, session: MqttSession) -> None:
        with self._health_lock:  # or an older report could overtake a newer one, and be retained
            if self._health is not None:
                session.publish(self._topics.health, self._health, retain=True)

    def _on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == self._topics.claim:
            if self._inbox.offer(payload, retained, time.monotonic(), datetime.now(UTC)):
                self._wake()
        elif topic == self._topics.presence:
            if not retained:
                self._presence.hear(payload, time.monotonic())
        elif topic == self._topics.status:
            # The will of a duplicate, or of our own last connection, can arrive after our `online`.
            self._introduction_due |= payload == b"offline" and self.connected
        else:
            self._introduction_due |= payload == b"online" and self.connected
