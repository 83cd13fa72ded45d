"""One connection to the broker. Nothing in it outlives it, so nothing is ever sent late."""

import secrets
import select
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edgeface.mqtt.failures import BrokerError, NotUnderstoodError, refused, unanswered, unreachable
from edgeface.mqtt.login import Login

KEEPALIVE_S = 2  # a silent broker is dropped after two of these, inside an accept's life
PATIENCE_S = 3
MAX_PACKET_BYTES = 65536
MAX_TOPIC_BYTES = 65535

OnMessage = Callable[[str, bytes, bool], None]  # topic, payload, retained


@dataclass(frozen=True)
class Limits:
    keepalive_s: int = KEEPALIVE_S
    packet_bytes: int = MAX_PACKET_BYTES


class _CuttingClient(paho.Client):
    """Cuts an oversized packet short as it arrives, and throws the rest away.

    MQTT 3.1.1 cannot ask the broker for a limit, and paho would hold up to 256 MB several times
    over. Hanging up is no answer, since a retained message comes again at each connection.
    What is left of the payload is still over the limit, so its reader refuses it.
    """

    def limit(self, packet_bytes: int) -> None:
        self._longest = packet_bytes + MAX_TOPIC_BYTES + 5
        self._header = bytearray()
        self._header_is_whole = False
        self._to_pass = self._to_skip = 0

    def _sock_recv(self, bufsize: int) -> bytes:
        if self._to_pass and not self._header:
            body = super()._sock_recv(min(bufsize, self._to_pass))
            self._to_pass -= len(body)
            return body
        if self._to_skip and not self._header:
            if not (skipped := super()._sock_recv(min(self._to_skip, 1 << 18))):
                return b""
            self._to_skip -= len(skipped)
            raise BlockingIOError
        while not self._header_is_whole:
            if not (byte := super()._sock_recv(1)):
                return b""
            self._header += byte
            if len(self._header) == 5 or (len(self._header) > 1 and byte[0] < 128):
                self._shorten()
        first = bytes([self._header.pop(0)])
        self._header_is_whole = bool(self._header)
        return first

    def _shorten(self) -> None:
        length = sum((byte & 127) << 7 * place for place, byte in enumerate(self._header[1:]))
        self._to_pass = min(length, self._longest)
        self._to_skip = length - self._to_pass
        if self._to_skip:
            self._header[1:] = VariableByteIntegers.encode(self._to_pass)
        self._header_is_whole = True


class MqttSession:
    """One thread calls `turn` again and again. Any thread may publish."""

    def __init__(self, login: Login, v5: bool, on_message: OnMessage, limits: Limits) -> None:
        self._login = login
        self._limits = limits
        self._subscriptions = self._subscriptions_answered = 0
        self.idle = True  # the last turn found nothing to read
        self.v5 = v5
        self._lock = threading.RLock()
        self._connack: ReasonCode | None = None
        self._suback: list[ReasonCode] | None = None
        self._client = _CuttingClient(
            CallbackAPIVersion.VERSION2,
            # With a fixed id, two daemons on cloned cards would throw each other off in turn.
            client_id=f"edgeface{secrets.token_hex(7)}",
            protocol=paho.MQTTv5 if v5 else paho.MQTTv311,
            reconnect_on_failure=False,
        )
        self._client.limit(limits.packet_bytes)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_message = lambda _, __, m: on_message(m.topic, bytes(m.payload), m.retain)

    def connect(self, will_topic: str | None) -> None:
        login, client = self._login, self._client
        client.connect_timeout = PATIENCE_S
        client.username_pw_set(login.username, login.password)
        if login.tls:
            client.tls_set_context(login.tls)
        if will_topic:
            client.will_set(will_topic, "offline", qos=1, retain=True)
        limits = self._properties(PacketTypes.CONNECT, MaximumPacketSize=self._limits.packet_bytes)
        try:
            client.connect(login.host, login.port, self._limits.keepalive_s, properties=limits)
            self._set_option(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A picture must fit at once, since a full socket counts as a dead one.
            self._set_option(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 18)
            # Closing then discards what the kernel has not sent, in place of sending it later.
            self._set_option(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        except OSError as error:
            raise unreachable(login, error) from None
        started = time.monotonic()
        self.wait(lambda: self._connack is not None, PATIENCE_S)
        if self._connack is None:
            raise unanswered(login, silent=time.monotonic() - started > KEEPALIVE_S * 0.9)
        if self._connack.is_failure:
            raise refused(login, str(self._connack))

    def subscribe(self, topics: Sequence[str]) -> None:
        """The first topic is required, and the broker may refuse the others."""
        self.listen(topics)
        if not self.wait(lambda: self._suback is not None, PATIENCE_S) or not self._suback:
            raise unanswered(self._login, silent=True)
        if self._suback[0].is_failure:
            raise BrokerError(
                f"The broker at {self._login.address} does not let this user read {topics[0]}. "
                "Allow it in the broker's ACL."
            )

    def listen(self, topics: Sequence[str]) -> None:
        """Subscribe without waiting. The broker sends what it retains there, each time."""
        how: Any = SubscribeOptions(qos=0, retainAsPublished=True) if self.v5 else 0
        with self._lock:
            self._client.subscribe([(topic, how) for topic in topics])
            self._subscriptions += 1

    def flush_retained(self, silent_topic: str) -> None:
        """Make `delivered` mean that all that is retained for earlier subscriptions has come.

        MQTT does not say when those messages end, but a broker answers requests in order.
        """
        self.listen([silent_topic])

    @property
    def delivered(self) -> bool:
        return self._subscriptions_answered >= self._subscriptions

    def unsubscribe(self, topics: Sequence[str]) -> None:
        with self._lock:
            self._client.unsubscribe(list(topics))

    def queue(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Send a message that may be late: it waits for room, as long as the connection lasts."""
        with self._lock:
            self._client.publish(topic, payload, 0, retain)

    @property
    def backlogged(self) -> bool:
        return self._client.want_write()

    def publish(
        self, topic: str, payload: str | bytes, retain: bool = False, life_s: int | None = None
    ) -> bool:
        """Hand a message to the network now, or never."""
        expiry = life_s and self._properties(PacketTypes.PUBLISH, MessageExpiryInterval=life_s)
        with self._lock:
            result = self._client.publish(topic, payload, 0, retain, expiry or None)
            return result.rc == paho.MQTT_ERR_SUCCESS and self._is_keeping_up()

    def turn(self, timeout: float) -> bool:
        """Wait for one packet and handle it. False once the connection is gone."""
        stream = self._client.socket()
        if stream is None:
            return False
        try:
            buffered = isinstance(stream, ssl.SSLSocket) and stream.pending()
            writing = [stream] if self.backlogged else []
            self.idle = not (buffered or select.select([stream], writing, [], timeout)[0])
        except (OSError, ValueError):  # a failed publish closed it meanwhile
            return False
        with self._lock:
            if not self.idle and self._client.loop_read():
                return False
            return not (self._client.loop_write() or self._client.loop_misc())

    def wait(self, done: Callable[[], bool], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not done() and time.monotonic() < deadline and self.turn(0.1):
            pass
        return done()

    def leave(self, status_topic: str | None) -> None:
        """Say goodbye. The acknowledgement shows that the broker has read all that came before."""
        if status_topic:
            with self._lock:
                goodbye = self._client.publish(status_topic, "offline", qos=1, retain=True)
            if goodbye.rc or not self.wait(goodbye.is_published, 1):
                return
        with self._lock:
            self._set_option(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
            self._client.disconnect()

    def close(self) -> None:
        with self._lock:
            if stream := self._client.socket():
                stream.close()
            # These refer back to the session, and the cycle would wait for the garbage collector.
            self._client.on_connect = self._client.on_subscribe = self._client.on_message = None

    def _is_keeping_up(self) -> bool:
        # Inside a callback paho always defers the write, so flush before judging.
        self._client.loop_write()
        if self._client.want_write() and (stream := self._client.socket()):
            stream.close()
        return not self._client.want_write()

    def _set_option(self, level: int, name: int, value: int | bytes) -> None:
        stream = self._client.socket()
        if isinstance(stream, socket.socket) and stream.fileno() >= 0:
            stream.setsockopt(level, name, value)

    def _properties(self, packet_type: int, **values: int) -> Properties | None:
        if not self.v5:
            return None
        properties = Properties(packet_type)
        for name, value in values.items():
            setattr(properties, name, value)
        return properties

    def _on_connect(self, _: Any, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        self._connack = reason

    def _on_subscribe(self, _: Any, __: Any, ___: Any, reasons: Any, ____: Any) -> None:
        self._suback = reasons
        self._subscriptions_answered += 1


def open_session(
    login: Login,
    version: str,
    on_message: OnMessage,
    will_topic: str | None = None,
    limits: Limits | None = None,
) -> MqttSession:
    limits = limits or Limits()
    if version == "auto":
        with suppress(NotUnderstoodError):
            return _connected(MqttSession(login, True, on_message, limits), will_topic)
    return _connected(MqttSession(login, version == "5", on_message, limits), will_topic)


def _connected(session: MqttSession, will_topic: str | None) -> MqttSession:
    try:
        session.connect(will_topic)
    except BaseException:
        session.close()
        raise
    return session
