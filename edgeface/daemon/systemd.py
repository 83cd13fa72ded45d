"""Telling systemd that the service is up and still making progress."""

import os
import socket
from contextlib import suppress

FEED_EVERY_S = 0.5


class Notifier:
    """Does nothing outside a `Type=notify` unit."""

    def __init__(self) -> None:
        name = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + name[1:] if name.startswith("@") else name
        self._next_feed = 0.0
        self.supervised = bool(name)

    def ready(self) -> None:
        self._send("READY=1")

    def progress(self, now: float) -> None:
        if now >= self._next_feed:
            self._next_feed = now + FEED_EVERY_S
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, state: str) -> None:
        if self.supervised:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)
