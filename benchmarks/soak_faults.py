"""The soak test's faults. Each lasts for its `with` block."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

from tests.brokers import wait_until

FLOOD_PER_SECOND = 1000
JUNK = [b"", b"\xff\xfe\x00", b"{", b"[" * 5000, b"null", b'{"request": 7}', b"x" * 20_000]


@contextmanager
def _paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def camera_killed(rig):
    rig.camera.unplug()
    yield
    rig.camera.plug_in()


def camera_paused(rig):
    return _paused(rig.camera.encoder)


def camera_network_stalled(rig):
    """Old frames pile up, and arrive together afterwards."""
    return _paused(rig.camera.server)


@contextmanager
def camera_loses_packets(rig):
    whole, rig.camera.link.loses = rig.camera.link.loses, lambda packet: packet[3] % 3 == 0
    yield
    rig.camera.link.loses = whole


@contextmanager
def follower_killed(rig):
    rig.follower.close()
    yield
    rig.follower.start()


@contextmanager
def broker_killed(rig):
    rig.broker.stop()
    yield
    rig.broker.start()


@contextmanager
def broker_frozen(rig):
    rig.broker.freeze()
    yield
    rig.broker.thaw()


def flood_of_claims(rig):
    return _flood(rig, lambda n: json.dumps({"request": os.urandom(8).hex(), "badge": str(n)}))


def flood_of_junk(rig):
    return _flood(rig, lambda n: JUNK[n % len(JUNK)])


@contextmanager
def _flood(rig, payload):
    over, started = threading.Event(), time.monotonic()

    def send():
        for number in count():
            if over.wait(max(started + number / FLOOD_PER_SECOND - time.monotonic(), 0)):
                return
            rig.flooder.publish(rig.claim_topic, payload(number), qos=0)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    yield
    over.set()
    thread.join()


@contextmanager
def disk_full(rig):
    filler = rig.state / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    yield
    filler.unlink()


@contextmanager
def disk_read_only(rig):
    remount = ["mount", rig.state, "-o"]
    # This fails for as long as a file is open for writing.
    wait_until(lambda: not subprocess.run([*remount, "remount,ro"], capture_output=True).returncode)
    yield
    subprocess.run([*remount, "remount,rw"], check=True)


# Each lane has one fault at a time, and the lanes overlap freely.
LANES = {
    "camera": [camera_killed, camera_paused, camera_network_stalled, camera_loses_packets],
    "site": [follower_killed],
    "broker": [broker_killed, broker_frozen, flood_of_claims, flood_of_junk],
    "disk": [disk_full, disk_read_only],
}
