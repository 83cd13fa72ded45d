"""A real broker per test: Mosquitto where it is installed, else the embedded one."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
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
    payload: bytes
    retained: bool
    arrived: float  # monotonic seconds

    @property
    def text(self):
        return self.payload.decode(errors="replace")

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
            Message(got.topic, bytes(got.payload), got.retain, time.monotonic())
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

    def retained(self, topic="#"):
        """The payload of each retained message, by topic."""
        client = Client(self.port, [(topic, 0), ("end", 0)])
        client.publish("end", "end")
        client.wait_for(lambda message: message.topic == "end")
        client.close()
        return {message.topic: message.payload for message in client.messages if message.retained}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        while self._clients:
            self._clients.pop().close()
        self.stop()


class Cable:
    """A way to the broker that can be cut in silence, as a network is."""

    def __init__(self, broker):
        self.plugged_in = threading.Event()
        self.plugged_in.set()
        self.carried = [0, 0]  # bytes to the broker, and from it
        self._port = broker.port
        self._server = socket.create_server((HOST, 0))
        self._sockets = [self._server]
        self.url = f"mqtt://{HOST}:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._server.accept()[0]
                far = socket.create_connection((HOST, self._port))
                self._sockets += [near, far]
                for end in near, far:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in (near, far, 0), (far, near, 1):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, way):
        with suppress(OSError):
            while (data := source.recv(65536)) and self.plugged_in.wait():
                self.carried[way] += len(data)
                sink.sendall(data)
        self.plugged_in.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.plugged_in.set()
        for each in self._sockets:
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
