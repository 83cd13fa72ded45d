"""A site's speed and traffic: `python -m benchmarks.site`. It fills the table in docs/site.md.

The source, Mosquitto and every follower are processes of their own, on one machine. People have
three random vectors each, of the default model's size.
"""

import argparse
import multiprocessing
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from edgeface.gallery.faces import StoredFace
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.reader import RosterReader
from edgeface.gallery.store import Addition, Gallery
from edgeface.mqtt.options import MqttOptions
from edgeface.site import membership
from edgeface.site.service import SiteService
from edgeface.site.status import Snapshot, confirmation, save_snapshot

KEY = "benchmark"
FACES, VECTOR_BYTES = 3, 512
IDLE_S = 6
PATIENCE_S = 600

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [f"edgeface.site.{name}" for name in ("service", "source", "follower")]
)


def serve(folder, url, applied_at):
    """As in the daemon, a change counts once the roster has been read again."""
    gallery = Gallery(folder)
    rights = RosterReader(gallery)

    def applied():
        rights.refresh()
        applied_at.value = time.monotonic()

    SiteService(gallery, DecisionLog(folder), MqttOptions(broker=url), KEY, applied).start()
    multiprocessing.parent_process().join()


def fill(gallery, people):
    rng = random.Random(0)
    faces = [StoredFace(str(n), b"-", (0, 0, 1, 1), (0,) * 10, "yunet") for n in range(FACES)]
    vectors = ({face.digest: rng.randbytes(VECTOR_BYTES) for face in faces} for _ in range(people))
    gallery.add([Addition(faces, each, f"Member {n}") for n, each in enumerate(vectors)], KEY)


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the site did not settle"
        time.sleep(0.05)


def measure(folder, people, followers, changes):
    from tests.brokers import Broker, Cable  # here, as each door imports this file afresh

    gallery = Gallery(folder / "source")
    fill(gallery, people)
    site = membership.create(gallery, "benchmark", "source")
    save_snapshot(gallery.state_dir, Snapshot(site_id=site.site_id))
    devices = [f"door-{number}" for number in range(followers)]
    for device in devices:
        membership.join(Gallery(folder / device), membership.invite(gallery, device), replace=False)

    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder))
        cables = {name: stack.enter_context(Cable(broker)) for name in ("source", devices[0])}
        applied_at, running = {}, {}

        def start(device):
            applied_at[device] = processes.RawValue("d")
            url = cables.get(device, broker).url
            arguments = folder / device, url, applied_at[device]
            running[device] = process = processes.Process(target=serve, args=arguments)
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)

        def all_applied(some, since):
            until(lambda: all(applied_at[device].value > since for device in some))
            return max(applied_at[device].value for device in some) - since

        def first_copy(some):
            started = time.monotonic()
            for device in some:
                start(device)
            took = all_applied(some, started)
            assert all(len(Gallery(folder / device).person_ids()) == people for device in some)
            return took

        def traffic(action):
            """Bytes both ways on each cable, and the seconds that it took."""
            before, started = [sum(cable.carried) for cable in cables.values()], time.monotonic()
            action()
            after = [sum(cable.carried) for cable in cables.values()]
            return [b - a for a, b in zip(before, after, strict=True)], time.monotonic() - started

        def change():
            name = f"Member {len(delays) % people}"
            started = time.monotonic()
            gallery.update(name, enabled=not gallery.get(name).access.enabled)
            delays.append(all_applied(devices, started))
            assert confirmation(gallery, PATIENCE_S).startswith("Confirmed")

        start("source")
        alone, together = first_copy(devices[:1]), first_copy(devices[1:])
        copied = sum(cables[devices[0]].carried)
        assert confirmation(gallery, PATIENCE_S).startswith("Confirmed")
        time.sleep(3)
        idle, idle_s = traffic(lambda: time.sleep(IDLE_S))
        delays = []
        busy, busy_s = traffic(lambda: [change() for _ in range(changes)])
        each = [(b - i / idle_s * busy_s) / changes for b, i in zip(busy, idle, strict=True)]
        memory = [psutil.Process(running[name].pid).memory_info().rss for name in cables]
    return {
        "First copy to one follower, from an empty broker": f"{alone:.1f} s",
        f"First copy, the other {followers - 1} at once": f"{together:.1f} s",
        "One change, until the last follower has it: median": f"{statistics.median(delays):.2f} s",
        f"The same, slowest of {changes}": f"{max(delays):.2f} s",
        "Traffic for a first copy": f"{copied / 1e6:.1f} MB",
        "Traffic for one change, at the source": f"{each[0] / 1e3:.0f} kB",
        "Traffic for one change, at a follower": f"{each[1] / 1e3:.1f} kB",
        "Traffic at rest, at a follower": f"{idle[1] / idle_s / 1e3:.1f} kB/s",
        "Memory of the source and of a follower": " and ".join(f"{m / 1e6:.0f} MB" for m in memory),
    }


def main():
    from benchmarks.tables import print_markdown

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--followers", type=int, default=50)
    parser.add_argument("--changes", type=int, default=20)
    asked = parser.parse_args()
    columns = []
    for people in asked.people:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), people, asked.followers, asked.changes))
    headings = "|".join([f"{asked.followers} followers", *(f"{n:,} people" for n in asked.people)])
    print_markdown("A site", headings, ([row, *(c[row] for c in columns)] for row in columns[0]))


if __name__ == "__main__":
    main()
