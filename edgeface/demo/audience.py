"""A separate MQTT client that hears the demo's decisions and sends its claims."""

import json
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edgeface.errors import EdgefaceError
from edgeface.mqtt.topics import Topics


class Audience:
    def __init__(self, url: str, device: str) -> None:
        self.online = threading.Event()
        self._topics = Topics.of(device)
        self._decisions: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        subscribed = threading.Event()
        self._client = client = paho.Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._hear
        address = urlsplit(url)
        client.connect(str(address.hostname), address.port or 1883)
        client.subscribe([(t, 0) for t in (self._topics.status, *self._topics.decision.values())])
        client.loop_start()
        if not subscribed.wait(30):
            raise EdgefaceError("The demo's broker did not answer. Run the demo again.")

    def claim(self, person: str) -> None:
        claim = {"request": secrets.token_hex(4), "person": person}
        self._client.publish(self._topics.claim, json.dumps(claim))

    def decisions(self, until: float) -> Iterator[dict[str, Any]]:
        """Those that arrive before that monotonic time."""
        while True:
            try:
                yield self._decisions.get(timeout=max(0, until - time.monotonic()))
            except queue.Empty:
                return

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _hear(self, _: object, __: object, message: paho.MQTTMessage) -> None:
        if message.topic != self._topics.status:
            self._decisions.put(json.loads(message.payload))
        elif message.payload == b"online":
            self.online.set()
