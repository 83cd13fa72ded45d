"""How quick the console's pages are, and what it costs the door. For Linux, on a quiet machine.

EDGEFACE_DATA_DIR=... python -m benchmarks.console [ROUNDS]

A real daemon watches a network camera, with the gallery and the full log of `benchmarks.scale`.
The loads take turns in a random order, and each is compared with the unloaded turn of its round.
"""

import io
import random
import socket
import sys
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, median, stdev
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from PIL import Image

from benchmarks.scale import MEMBERS, fill
from benchmarks.tables import print_markdown
from edgeface.console.setup import Setup, write_setup
from edgeface.console.visits import PAGE_SIZE
from edgeface.decision.records import Reason, VisitReport
from edgeface.gallery.visits import VisitLog
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.enrolment import Draft
from edgeface.recognizer.offers import offers_from_photos
from edgeface.settings import load_settings
from tests.brokers import Broker
from tests.console.served import HASH, Visitor, free_port
from tests.daemon.running import Daemon
from tests.daemon.stage import Stage

PHOTOS = sorted(MEMBERS[0].glob("*.jpg"))
SIZES = 100, 10_000
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 12
CLAIMS = 8


def add_ada_and_strangers(state_dir):
    engine, rng = open_engine(load_settings(state_dir=state_dir)), np.random.default_rng(0)
    offers, visits = offers_from_photos(engine.extractor, PHOTOS[:3]), VisitLog(state_dir)
    visits.choose_picture_days(7)
    report = VisitReport(
        visit="", outcome="stranger", reason=Reason.NO_MATCH, time=datetime.now(UTC)
    )
    for number in range(PAGE_SIZE + 1):
        visit, vector = replace(report, visit=f"{number:x}"), rng.permutation(offers[0].vector)
        visits.record(visit, "door", offers[0].face, vector.tobytes(), engine.extractor.key)
    return engine.enroller.store(Draft(offers, name="Ada")).person


@contextmanager
def running(people):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        fill(state := folder / "state", people - 1)
        ada = add_ada_and_strangers(state)
        stage = stack.enter_context(closing(Stage()))
        stage.show(PHOTOS[5])
        broker = stack.enter_context(Broker(folder))
        setup = Setup(host="127.0.0.1", port=free_port(), password_hash=HASH)
        write_setup(state, setup)
        daemon = stack.enter_context(closing(Daemon(broker, folder, stage.url, state_dir=state)))
        daemon.ready().until(lambda: "The console is at" in daemon.journal)
        yield daemon, setup, ada


def page_times(owner, ada):
    """In ms: the median of six requests, and the first, which may have to load something."""
    person, photos, actions = f"/people/{ada.id}", iter(PHOTOS[6:]), iter(["disable", "enable"] * 3)
    asks = {
        "Live": "/",
        "Live's picture": "/live.jpg",
        "People, a late page": "/people?page=150",
        "People, searched": "/people?q=77+person",
        "People, filtered": "/people?only=expired",
        "A person": person,
        "Disabling or enabling them": lambda: owner.submit(person, action=next(actions)),
        "Decisions": "/decisions",
        "Decisions, by a reason that never occurs": "/decisions?reason=uncalibrated",
        "Decisions about one person": f"/decisions?person={ada.id}",
        "Visits, with 100 strangers to group": "/visits",
        "Enrolling a photo": lambda: owner.upload(next(photos), person=ada.id),
        "Health, whose slow checks follow": "/health",
    }
    times = defaultdict(list)
    for name, ask in asks.items():
        for _ in range(6):
            time.sleep(0.2 if "picture" in name else 0)  # past the one that viewers share
            started = time.perf_counter()
            answer = ask() if callable(ask) else owner.get(ask)
            times[name].append(1000 * (time.perf_counter() - started))
            assert answer.ok, answer.text
    return {name: f"{median(each):.0f} ({each[0]:.0f})" for name, each in times.items()}


def memory_mb(process, field="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def large_png():
    png = io.BytesIO()
    Image.open(PHOTOS[4]).resize((8000, 6000), Image.NEAREST).save(png, "PNG", compress_level=1)
    return [("photos", ("large.png", png.getvalue()))]


@contextmanager
def viewing(visitors):
    """Each has both the Live and the Decisions page open, and asks as often as those do."""
    done = threading.Event()

    def view(visitor):
        turn = random.randrange(4)
        while not done.wait(0.25):
            assert visitor.get("/live.jpg").content
            if (turn := turn + 1) % 4 == 0:
                assert "<circle" in visitor.get("/decisions?have=nothing").text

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


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def claim_ms(daemon):
    time.sleep(random.uniform(0.1, 0.2))  # anywhere between two frames
    decision = daemon.claim(person="Ada")
    assert decision["reason"] == "match", decision
    return decision["latency_ms"]


def compare(daemon, process, loads):
    latency, cpu = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        for name in random.sample([*loads], len(loads)):
            used, started = cpu_s(process), time.monotonic()
            with loads[name]():
                latency[name].append(fmean(claim_ms(daemon) for _ in range(CLAIMS)))
            cpu[name].append((cpu_s(process) - used) / (time.monotonic() - started))
            time.sleep(0.5)  # for the server to finish with those clients
    base = latency[next(iter(loads))]
    for name in loads:
        means = latency[name]
        changes = [(mean - plain) / fmean(base) for mean, plain in zip(means, base, strict=True)]
        change = f"{fmean(changes):+.1%} ± {2 * stdev(changes) / ROUNDS**0.5:.1%}"
        yield name, f"{fmean(means):.0f} ms", change, f"{fmean(cpu[name]):.1%}"


def print_cost(daemon, console, setup):
    visitors = [Visitor(setup.address).sign_in() for _ in range(3)]
    loads = {
        "Nobody looking": nullcontext,
        "Three viewers, each on Live and Decisions": lambda: viewing(visitors),
        "One client that asks for 200 pictures and reads none": lambda: stalling(
            visitors[0], setup.port
        ),
    }
    headings = "Load|Time to answer a claim|Change, ± two standard errors|Console's share of a core"
    print_markdown("Cost to the door", headings, compare(daemon, console, loads))


def measure(people):
    with running(people) as (daemon, setup, ada):
        (console,) = (door := psutil.Process(daemon.process.pid)).children()
        memory = {"On, and not yet visited": memory_mb(console)}
        times = page_times(owner := Visitor(setup.address).sign_in(), ada)
        while "was checked" not in owner.get("/health?have=nothing").text:
            time.sleep(0.5)
        memory["After every page, and enrolling"] = memory_mb(console)
        before = memory_mb(door, "VmHWM")
        assert owner.submit("/enrol/photos", large_png(), person=ada.id).status_code == 303
        memory["Peak, with a 48-megapixel PNG"] = memory_mb(console, "VmHWM")
        memory["What that upload added to the daemon's peak"] = memory_mb(door, "VmHWM") - before
        if people == SIZES[0]:
            print_cost(daemon, console, setup)
    return times, {name: f"{megabytes:.0f} MiB" for name, megabytes in memory.items()}


if __name__ == "__main__":
    sizes = "|".join(f"{people:,} people" for people in SIZES)
    titles = "Milliseconds: median (first time)", "The console's resident memory"
    for title, columns in zip(titles, zip(*map(measure, SIZES), strict=True), strict=True):
        rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_markdown(title, f"{title}|{sizes}", rows)
