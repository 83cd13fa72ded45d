"""The real `edgeface run` in a process of its own, seen from the broker."""

import os
import secrets
import subprocess
import sys

from tests.brokers import wait_until

PATIENCE_S = 240  # enough for an emulated CPU
EDGEFACE = (sys.executable, "-m", "edgeface")
# A slow machine must not turn an accept into a timeout.
UNHURRIED = {"claim_timeout_s": 60, "decision_valid_s": 60}


class Daemon:
    def __init__(self, broker, folder, source, *flags, command=EDGEFACE, env=None, **settings):
        self.broker = broker
        self.verify = broker.subscribe("edgeface/door/decision/verify")
        self.identify = broker.subscribe("edgeface/door/decision/identify")
        self.visits = broker.subscribe("edgeface/door/visit")
        self.status = broker.subscribe("edgeface/door/status")
        self.health = broker.subscribe("edgeface/door/health")
        self._journal = folder / f"journal-{secrets.token_hex(4)}"
        variables = {f"EDGEFACE_{k.upper()}": str(v) for k, v in (UNHURRIED | settings).items()}
        flags = ("--source", source, "--broker", broker.url, "--device", "door", *flags)
        with self._journal.open("w") as journal:
            self.process = subprocess.Popen(
                [*command, "run", *map(str, flags)],
                env=os.environ | variables | (env or {}),
                cwd=folder,
                stdout=journal,
                stderr=journal,
            )

    @property
    def journal(self):
        return self._journal.read_text()

    def until(self, condition):
        """The condition's first true value, while the daemon runs."""

        def check():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, self.journal
            return value

        try:
            return wait_until(check, PATIENCE_S)
        except AssertionError as error:
            raise AssertionError(f"{self.journal}\n{self.health.texts[-1:]}") from error

    def until_health(self, wanted):
        return self.until(lambda: next(filter(wanted, self.health.payloads[-1:]), None))

    def ready(self):
        self.until(lambda: self.status.texts[-1:] == ["online"])
        self.until_health(lambda health: health["camera"] == "ok")
        return self

    def send(self, **fields):
        request = fields.setdefault("request", secrets.token_hex(4))
        self.broker.publish("edgeface/door/claim", fields)
        return request

    def answer(self, request):
        return self.until(
            lambda: next((d for d in self.verify.payloads if d["request"] == request), None)
        )

    def claim(self, **fields):
        return self.answer(self.send(**fields))

    def identified(self, **fields):
        """The first watching decision with these fields."""
        wanted = fields.items()
        return self.until(
            lambda: next((d for d in self.identify.payloads if wanted <= d.items()), None)
        )

    def finish(self):
        """Wait for a clean exit, and for everything that was published before it."""
        assert self.process.wait(PATIENCE_S) == 0, self.journal
        wait_until(lambda: self.status.texts[-1:] == ["offline"])

        def all_heard():
            counts = self.health.payloads[-1]["counts"]
            sent = counts["accepts"] + counts["rejects"] - counts["decisions_unsent"]
            return len(self.verify.messages) + len(self.identify.messages) == sent

        wait_until(all_heard)
        return self.identify.payloads

    def close(self):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.journal, self.journal
