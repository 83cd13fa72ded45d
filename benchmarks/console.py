"""What the console costs the door: claim latency, CPU and memory. For Linux, on a quiet machine.

EDGEFACE_DATA_DIR=... python -m benchmarks.console

One real daemon watches a network camera with liveness on, and answers claims. The loads take
turns in a random order, and each is compared with the unloaded turn of the same round.
"""

import os
import random
import socket
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import psutil

from edgeface.console.server import NICENESS
from edgeface.console.setup import Setup, write_setup
from edgeface.recognizer.api import Recognizer
from tests.brokers import Broker
from tests.console.served import HASH, Visitor, free_port
from tests.daemon.running import Daemon
from tests.daemon.stage import Stage

PHOTOS = sorted(Path(os.environ["EDGEFACE_DATA_DIR"], "gatech", "s01").glob("*.jpg"))
ROUNDS, CLAIMS = 20, 8
IDLE_S = 10


@contextmanager
def viewing(visitors):
    """Each has both the Live and the Decisions page open, and asks as often as those do."""
    done = threading.Event()

    def view(visitor):
        turn = random.randrange(4)
        while not done.wait(0.25):
            assert visitor.get("/live.jpg").content
            if (turn := turn + 1) % 4 == 0:
                assert "<circle" in visitor.get("/decisions/recent").text

    threads = [threading.Thread(target=view, args=[visitor]) for visitor in visitors]
    for thread in threads:
        thread.start()
    yield
    done.set()
    for thread in threads:
        thread.join()


@contextmanager
def stalling(visitor, port):
    """It asks for more pictures than the socket's buffers hold, and reads none."""
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", port))
        ask = f"GET /live.jpg HTTP/1.1\r\nHost: localhost\r\nCookie: {visitor.cookie}\r\n\r\n"
        client.sendall(ask.encode() * 200)
        yield


def console_cpu_s(process):
    """The console's threads are those at its lower priority."""
    return sum(
        int(Path(f"/proc/{process.pid}/task/{thread.id}/schedstat").read_text().split()[0]) / 1e9
        for thread in process.threads()
        if os.getpriority(os.PRIO_PROCESS, thread.id) >= process.nice() + NICENESS
    )


def claim_ms(daemon):
    time.sleep(random.uniform(0.1, 0.2))  # anywhere between two frames
    decision = daemon.claim(person="Ada")
    assert decision["reason"] == "match", decision
    return decision["latency_ms"]


def compare(daemon, process, loads):
    latency, cpu = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        for name in random.sample([*loads], len(loads)):
            used, started = console_cpu_s(process), time.monotonic()
            with loads[name]():
                latency[name].append(fmean(claim_ms(daemon) for _ in range(CLAIMS)))
            cpu[name].append((console_cpu_s(process) - used) / (time.monotonic() - started))
            time.sleep(0.5)  # for the server to finish with those clients
    base = latency[next(iter(loads))]
    for name in loads:
        means = latency[name]
        changes = [(mean - plain) / fmean(base) for mean, plain in zip(means, base, strict=True)]
        print(
            f"{name:20} {fmean(means):4.0f} ms  {fmean(changes):+.1%} "
            f"± {2 * stdev(changes) / ROUNDS**0.5:.1%}  console {fmean(cpu[name]):.1%} of a core"
        )


def measure(daemon, state_dir):
    process, port = psutil.Process(daemon.process.pid), free_port()
    for _ in range(CLAIMS):
        claim_ms(daemon)
    off = process.memory_info().rss
    setup = Setup(host="127.0.0.1", port=port, password_hash=HASH)
    write_setup(state_dir, setup)
    daemon.until(lambda: "The console is at" in daemon.journal)
    time.sleep(1)
    used, on = console_cpu_s(process), process.memory_info().rss
    time.sleep(IDLE_S)
    print(f"On and unvisited: {(console_cpu_s(process) - used) * 1e3:.1f} ms of CPU in {IDLE_S} s")
    visitors = [Visitor(setup.address).sign_in() for _ in range(3)]
    loads = {
        "nobody looking": nullcontext,
        "three viewers": lambda: viewing(visitors),
        "one stalled client": lambda: stalling(visitors[0], port),
    }
    compare(daemon, process, loads)
    viewed = process.memory_info().rss
    print(f"Memory: +{(on - off) / 1e6:.0f} MB on, +{(viewed - off) / 1e6:.0f} MB after viewing")
    print(f"Load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["EDGEFACE_STATE_DIR"] = str(folder / "state")
        Recognizer().enroll("Ada", PHOTOS[:3])
        stage = stack.enter_context(closing(Stage()))
        stage.show(PHOTOS[5])
        broker = stack.enter_context(Broker(folder))
        daemon = stack.enter_context(closing(Daemon(broker, folder, stage.url)))
        measure(daemon.ready(), folder / "state")
