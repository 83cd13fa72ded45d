"""Noticing another daemon with this device id.

A daemon says hello when it connects, and keeps saying it while it hears another. One that has
died says nothing, so its successor does not take it for a duplicate.
"""

import json
import secrets

from edgeface.mqtt.claims import read_fields

ALONE_EVERY_S = 60
TOGETHER_EVERY_S = 1
FORGET_AFTER_S = 3.5


class Presence:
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
