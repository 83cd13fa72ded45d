"""A site of two real daemons, Mosquitto and an RTSP camera, with visitors and random faults.

    python -m benchmarks.soak [--minutes 30] [--seed 0] [--record FILE]

Needs mosquitto, mediamtx, ffmpeg, and the Georgia Tech faces in EDGEFACE_DATA_DIR. The disk faults
need root, to mount a small disk. Exits with 1 if the daemon broke a promise.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.soak_camera import RtspCamera
from benchmarks.soak_faults import LANES
from benchmarks.soak_verdict import DEADLINE_S, Record, failures, figures, site_apart
from benchmarks.tables import print_markdown
from edgeface.camera.socket import read_health, socket_path
from edgeface.gallery.database import StorageError
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from edgeface.recognizer.api import Recognizer
from edgeface.settings import load_settings
from edgeface.vision.images import find_people
from tests.brokers import Broker, wait_until
from tests.daemon.running import EDGEFACE, Daemon

MEMBERS, GUESTS, STRANGERS = 6, 3, 6  # guests are enrolled and removed all the time
ENROLMENT_PHOTOS = 3
FAULT_S, REST_S = (1, 15), (10, 50)
AS_SHIPPED = {"claim_timeout_s": DEADLINE_S, "decision_valid_s": DEADLINE_S}


class Follower:
    """The back door. It watches the same camera, and has its people from the front one."""

    def __init__(self, rig, folder):
        self.state, self.journal = folder / "back", folder / "back.journal"
        edgeface("door", "site", "create", "club", "--state-dir", rig.state)
        token = edgeface("door", "site", "invite", "back", "--state-dir", rig.state).split()[-1]
        edgeface("back", "site", "join", token, "--state-dir", self.state)
        self._flags = ["--device", "back", "--state-dir", self.state]
        self._flags += ["--source", rig.camera.link.url, "--broker", rig.broker.url]
        self.decisions = rig.broker.subscribe("edgeface/back/decision/identify")
        self.start()

    def start(self):
        with self.journal.open("a") as journal:
            self.process = subprocess.Popen([*EDGEFACE, "run", *self._flags], stderr=journal)

    def close(self):
        assert self.process.poll() is None, self.journal.read_text()
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.journal.read_text(), self.journal.read_text()


def edgeface(device, *arguments):
    environment = os.environ | {"EDGEFACE_DEVICE": device}
    return subprocess.check_output([*EDGEFACE, *arguments], env=environment, text=True)


class Rig:
    claim_topic = "edgeface/door/claim"

    def __init__(self, stack, photos):
        self.record, self.over = Record(), threading.Event()
        self.photos = photos
        people = list(photos)[: MEMBERS + GUESTS + STRANGERS]
        self.members, self.guests = people[:MEMBERS], people[MEMBERS:-STRANGERS]
        self.people = people
        folder = Path(stack.enter_context(TemporaryDirectory()))
        self.state = folder / "state"
        self.state.mkdir(0o700)
        self.has_own_disk = os.geteuid() == 0
        if self.has_own_disk:
            mount = ["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "soak", self.state]
            subprocess.run(mount, check=True)
            stack.callback(subprocess.run, ["umount", self.state], check=True)
        self.recognizer = Recognizer(load_settings(state_dir=self.state))
        for person in self.members:
            self.enrol(person, start=None)
        self.camera = stack.enter_context(closing(RtspCamera(folder)))
        self.broker = stack.enter_context(Broker(folder, embedded=False))
        self.reader, self.flooder = self.broker.subscribe(), self.broker.subscribe()
        self.watchdog = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.watchdog.bind(str(folder / "notify"))
        self.watchdog.settimeout(1)
        systemd = {"NOTIFY_SOCKET": str(folder / "notify")}
        daemon = Daemon(
            self.broker,
            folder,
            self.camera.link.url,
            env=systemd,
            state_dir=self.state,
            **AS_SHIPPED,
        )
        self.daemon = stack.enter_context(closing(daemon)).ready()
        self.follower = stack.enter_context(closing(Follower(self, folder)))

    def enrol(self, person, start):
        enrolled = self.recognizer.enroll(person, self.photos[person][:ENROLMENT_PHOTOS]).person
        self.record.enrolments.append(
            {"id": enrolled.id, "person": person, "start": start, "end": None}
        )
        return self.record.enrolments[-1]


def receive_visitors(rig, rng):
    while not rig.over.is_set():
        person = rng.choice(rig.people + rig.members)
        rig.camera.show(person, rng.choice(rig.photos[person][ENROLMENT_PHOTOS:]))
        time.sleep(rng.uniform(0.7, 1.5))
        own = person in rig.members + rig.guests and rng.random() < 0.85
        send_claim(rig, rng, person if own else rng.choice(rig.members + rig.guests), person)
        time.sleep(rng.uniform(1.5, 3))
        if rng.random() < 0.7:  # otherwise the next face takes this one's place without a gap
            rig.camera.show(None)
            time.sleep(rng.uniform(0.7, 1.5))
            if rng.random() < 0.15:  # a claim for the one who has just left
                send_claim(rig, rng, person, None)
                time.sleep(DEADLINE_S)


def send_claim(rig, rng, person, in_view):
    if not rig.reader.ready.is_set():
        return
    claim, now = {"request": rng.randbytes(8).hex(), "person": person}, time.time()
    expires = now + DEADLINE_S if rng.random() < 0.5 else None
    rig.record.claims.append(claim | {"sent": now, "in_view": in_view, "expires": expires})
    if expires:
        claim["expires"] = datetime.fromtimestamp(expires, UTC).isoformat()
    for _ in range(rng.choice([1, 1, 1, 2])):
        rig.reader.publish(rig.claim_topic, claim, qos=0)


def change_the_gallery(rig, rng):
    present = {}
    while not rig.over.wait(rng.uniform(3, 15)):
        guest = rng.choice(rig.guests)
        with suppress(StorageError):  # a disk fault
            if guest in present:
                rig.recognizer.gallery.remove(guest)
                present.pop(guest)["end"] = time.time()
            else:
                present[guest] = rig.enrol(guest, time.time())


def inject_faults(lane, rig, rng):
    while not rig.over.wait(rng.uniform(*REST_S)):
        fault, seconds, camera = rng.choice(LANES[lane]), rng.uniform(*FAULT_S), None
        start = time.time()
        print(f"{datetime.now():%X} {fault.__name__} for {seconds:.0f} s", file=sys.stderr)
        with fault(rig):
            time.sleep(min(seconds, DEADLINE_S))
            if seconds > DEADLINE_S:
                camera = read_health(socket_path(rig.state, "door"))["camera"]
                time.sleep(seconds - DEADLINE_S)
        span = {"start": start, "end": time.time(), "camera": camera}
        rig.record.faults.append({"lane": lane, "name": fault.__name__} | span)


def sample_resources(rig, _):
    process = psutil.Process(rig.daemon.process.pid)
    while not rig.over.wait(2):
        assert rig.daemon.process.poll() is None, rig.daemon.journal
        counts = {"threads": process.num_threads(), "handles": process.num_fds()}
        rig.record.samples.append({"memory_mb": process.memory_info().rss / 1e6} | counts)


def stand_in_for_the_watchdog(rig, _):
    while not rig.over.is_set():
        with suppress(TimeoutError):
            if rig.watchdog.recv(64) == b"WATCHDOG=1":
                rig.record.fed.append(time.time())
    rig.record.fed.append(time.time())


def soak(rig, minutes, seed):
    tasks = [receive_visitors, change_the_gallery, sample_resources, stand_in_for_the_watchdog]
    tasks += [partial(inject_faults, lane) for lane in LANES if lane != "disk" or rig.has_own_disk]
    with ThreadPoolExecutor(len(tasks)) as pool:
        running = [
            pool.submit(task, rig, random.Random(f"{seed} {n}")) for n, task in enumerate(tasks)
        ]
        for task in running:
            task.add_done_callback(lambda _: rig.over.set())
        try:
            rig.over.wait(minutes * 60)
        finally:
            rig.over.set()
    for task in running:
        task.result()
    return finish(rig)


def decisions(state, device):
    return [entry for entry in DecisionLog(state).read() if entry["device"] == device]


def compare_the_doors(rig):
    record, states = rig.record, (rig.state, rig.follower.state)

    def agree():
        record.rosters = [sorted(Gallery(state).person_ids()) for state in states]
        record.forwarded, record.logged_at_back = (decisions(state, "back") for state in states)
        time.sleep(1)
        return not any(site_apart(record))

    with suppress(AssertionError):  # the verdict says how they differ
        wait_until(agree, 60)


def finish(rig):
    record, daemon = rig.record, rig.daemon
    rig.camera.show(None)
    time.sleep(DEADLINE_S + 1)
    compare_the_doors(rig)
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0, daemon.journal
    daemon.until(lambda: daemon.status.texts[-1] == "offline")
    boot = time.time() - time.monotonic()
    messages = daemon.verify.messages + daemon.identify.messages
    record.heard = [message.json | {"arrived": boot + message.arrived} for message in messages]
    record.heard_at_back = rig.follower.decisions.payloads
    record.logged = decisions(rig.state, "door")
    record.shown, record.health = rig.camera.shown, daemon.health.payloads[-1]
    assert not (damage := rig.recognizer.gallery.check()), damage
    return record


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", type=Path, help="Keep all that was recorded here, as JSON.")
    asked = parser.parse_args()
    if not (data := os.environ.get("EDGEFACE_DATA_DIR")):
        parser.error("EDGEFACE_DATA_DIR must name the folder that holds gatech.")
    with ExitStack() as stack:
        rig = Rig(stack, find_people(Path(data, "gatech")))
        if not rig.has_own_disk:
            print("Without root there are no disk faults.")
        record = soak(rig, asked.minutes, asked.seed)
        if asked.record:
            asked.record.write_text(json.dumps(asdict(record) | {"journal": rig.daemon.journal}))
    rows = [(name, str(figure)) for name, figure in figures(record).items()]
    print_markdown(f"{asked.minutes:g} minutes, seed {asked.seed}", "What|Measured", rows)
    found = failures(record)
    print("\n".join(found) or "Passed.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
