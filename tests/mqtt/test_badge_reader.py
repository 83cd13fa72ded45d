import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.brokers import wait_until
from tests.mqtt.decisions import accept, reject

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
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process
        process.kill()


def test_the_relay_moves_only_for_a_timely_accept_of_its_own_request(broker, start_link, reader):
    link = start_link(broker.url)

    def swipe(badge):
        def try_once():  # a swipe is lost while the reader is still connecting
            print(badge, file=reader.stdin, flush=True)
            time.sleep(0.3)
            return [claim for claim in link.claims() if claim.badge == badge]

        return wait_until(try_once)[0].request

    late, swiped = swipe("001"), time.monotonic()
    refused = swipe("002")
    link.publish_decision(reject(request=refused))
    link.publish_decision(accept(request=refused))
    link.publish_decision(accept(request="another reader's"))
    link.publish_decision(accept(request=swipe("003"), source="replay"))
    link.publish_decision(accept(request=swipe("004"), mode="identify"))
    broker.publish("edgeface/front-door/decision/verify", "junk")
    time.sleep(max(swiped + 6 - time.monotonic(), 0))
    link.publish_decision(accept(request=late))

    good = accept(request=swipe("005"))
    link.publish_decision(good)
    link.publish_decision(good)
    assert reader.stdout.readline() == "pulse\n"
    swipe("006")
    reader.kill()
    assert reader.stdout.read() == ""
