import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from edgeface.mqtt.signing import read_key, sign
from tests.brokers import wait_until
from tests.mqtt import decisions

EXAMPLE = Path(__file__).parents[2] / "examples/badge_reader.py"
FAKE_RELAY = """
class DigitalOutputDevice:
    def __init__(self, pin): ...
    def blink(self, on_time, off_time, n): print("pulse", flush=True)
"""


@pytest.fixture
def reader(broker, tmp_path):
    (tmp_path / "gpiozero.py").write_text(FAKE_RELAY)
    with subprocess.Popen(
        [sys.executable, EXAMPLE, "127.0.0.1", str(broker.port), "front-door"],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "SIGNING_KEY": read_key(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process
        process.kill()


def accept(**changes):
    return decisions.accept(**{"claim_signed": True, "person": "Åsa", "score": 1.5} | changes)


def test_the_relay_moves_only_for_a_signed_and_timely_accept_of_its_own_claim(
    broker, start_link, reader, tmp_path
):
    link = start_link(broker.url)

    def swipe(badge):
        def try_once():  # a swipe is lost while the reader is still connecting
            print(badge, file=reader.stdin, flush=True)
            time.sleep(0.3)
            return [claim for claim in link.claims() if claim.badge == badge]

        claim = wait_until(try_once)[0]
        assert claim.signed
        return claim.request

    late, swiped = swipe("001"), time.monotonic()
    refused = swipe("002")
    link.publish_decision(decisions.reject(request=refused, claim_signed=True))
    link.publish_decision(accept(request=refused))
    link.publish_decision(accept(request="another reader's"))
    link.publish_decision(accept(request=swipe("003"), source="replay"))
    link.publish_decision(accept(request=swipe("004"), mode="identify"))
    good, key = accept(request=swipe("005")), read_key(tmp_path)
    for forged in [
        "junk",
        good.as_dict(),
        sign(good, "f" * 64).as_dict(),
        sign(replace(good, decision="reject"), key).as_dict() | {"decision": "accept"},
        sign(accept(), key).as_dict() | {"request": good.request},
        sign(replace(good, device="back-door"), key).as_dict(),
        sign(replace(good, claim_signed=False), key).as_dict(),
    ]:
        broker.publish("edgeface/front-door/decision/verify", forged)
    time.sleep(max(swiped + 6 - time.monotonic(), 0))
    link.publish_decision(accept(request=late))

    good = accept(request=swipe("006"))
    broker.publish("edgeface/front-door/decision/verify", good.as_dict())  # spoils nothing
    link.publish_decision(good)
    link.publish_decision(good)
    assert reader.stdout.readline() == "pulse\n"
    swipe("007")
    reader.kill()
    assert reader.stdout.read() == ""
