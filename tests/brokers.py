"""A real broker per test: Mosquitto where it is installed, else the embedded one."""

import getpass
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from dataclasses import dataclass

import pytest
from paho.mqtt import client as paho

from edgeface.demo.broker import HOST, free_port, start_broker, wait_for_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")


def wait_until(condition, timeout=30):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


@dataclass(frozen=True)
class Message:
    topic: str
    text: str
    retained: bool
    arrived: float  # monotonic seconds

    @property
    def json(self):
        return json.loads(self.text)


class Client:
    """Collects the messages on a topic, and comes back by itself after a broker restart."""

    def __init__(self, port, topic=None, username=None, password=None):
        self.messages = []
        self.ready = threading.Event()
        self._topic = topic
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.username_pw_set(username, password)
        client.reconnect_delay_set(0.1, 0.1)
        client.on_connect = self._on_connect
        client.on_subscribe = lambda *_: self.ready.set()
        client.on_disconnect = lambda *_: self.ready.clear()
        client.on_message = lambda _, __, got: self.messages.append(
            Message(got.topic, got.payload.decode(errors="replace"), got.retain, time.monotonic())
        )
        client.connect(HOST, port)
        client.loop_start()
        assert self.ready.wait(30), "the broker did not let the test's client in"

    def _on_connect(self, client, _, __, reason, ___):
        if self._topic:
            client.subscribe(self._topic)
        elif not reason.is_failure:
            self.ready.set()

    @property
    def texts(self):
        return [message.text for message in self.messages]

    @property
    def payloads(self):
        return [message.json for message in self.messages]

    def wait(self, count=1, timeout=30):
        """All messages so far, once there are at least `count`."""
        wait_until(lambda: len(self.messages) >= count, timeout)
        return list(self.messages)

    def wait_for(self, wanted, timeout=30):
        """The first message for which `wanted(message)` is true."""
        return wait_until(lambda: next(filter(wanted, self.messages), None), timeout)

    def publish(self, topic, payload, retain=False, qos=1):
        """Send text, bytes, or a dict as JSON. At QoS 1 this returns once the broker has it."""
        assert self.ready.wait(30)
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        sent = self._client.publish(topic, payload, qos, retain)
        if qos:
            sent.wait_for_publish(30)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class Broker:
    def __init__(self, folder, config="allow_anonymous true", embedded=not MOSQUITTO):
        self.port = free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        self.embedded = embedded
        self._config = folder / f"mosquitto-{self.port}.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} {HOST}\n"
            f"set_tcp_nodelay true\n{config}\n"
        )
        self._process = self._publisher = None
        self._clients = []

    def start(self):
        """Returns once the earlier subscribers are listening again."""
        if self.embedded:
            self._process = start_broker(self.port)
        else:
            with self._config.with_suffix(".log").open("a") as log:
                self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=log)
            wait_for_port(self.port, self._process)
        wait_until(lambda: all(client.ready.is_set() for client in self._clients))

    def stop(self):
        """As in a power cut: no goodbyes, and retained messages are lost."""
        if self._process:
            with self._process as process:
                process.kill()
            self._process = None
            wait_until(lambda: not any(client.ready.is_set() for client in self._clients))

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def subscribe(self, topic=None, username=None, password=None):
        self._clients.append(Client(self.port, topic, username, password))
        return self._clients[-1]

    def publish(self, topic, payload, retain=False, qos=1):
        self._publisher = self._publisher or self.subscribe()
        self._publisher.publish(topic, payload, retain, qos)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        while self._clients:
            self._clients.pop().close()
        self.stop()


@pytest.fixture
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
