"""What the speed measurements share: galleries, the daemon and a stopwatch."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.sets import DATA
from benchmarks.stock import Stock
from edgeface.gallery.faces import StoredFace
from edgeface.gallery.store import Addition
from edgeface.recognizer.api import Recognizer
from edgeface.recognizer.engine import open_engine
from edgeface.settings import load_settings
from edgeface.vision.networks import precision
from tests.brokers import Broker
from tests.daemon.running import EDGEFACE, UNHURRIED, Daemon

Row = tuple[str, str]  # what, measured
MEMBERS = sorted((DATA / "gatech").glob("*"))[:10]


class Rig:
    def __init__(self, scratch: Path, broker: Broker) -> None:
        self.scratch, self.broker = scratch, broker
        self.cache = scratch / "cache"  # so that `prepare` times the networks on this machine, now
        self.stock_files = Stock.files(load_settings())
        self.stock = Stock(*self.stock_files)
        os.environ["EDGEFACE_CACHE_DIR"] = str(self.cache)
        run(*EDGEFACE, "prepare")
        self.precision = precision(load_settings())

    @cache  # noqa: B019 (there is one rig)
    def state(self, people: int) -> Path:
        """Ten gatech people and a signer are real. The others have made-up vectors."""
        settings = load_settings(state_dir=self.scratch / f"gallery-{people}")
        recognizer, rng = Recognizer(settings), np.random.default_rng(0)
        for person in MEMBERS:
            recognizer.enroll(person.name, sorted(person.iterdir())[:3])
        recognizer.enroll("signer", DATA / "video/signer-again.mkv")
        faces = [StoredFace(name, b"crop", (0,) * 4, (0,) * 10, "yunet") for name in "abc"]
        others = []
        for number in range(people - len(MEMBERS) - 1):
            vectors = (rng.normal(size=128) + rng.normal(0, 0.5, (3, 128))).astype("<f4")
            cached = dict(zip("abc", map(np.ndarray.tobytes, vectors), strict=True))
            others.append(Addition(faces, cached, f"person {number}"))
        recognizer.gallery.add(others, open_engine(settings).extractor.key)
        return settings.state_dir

    @contextmanager
    def daemon(self, source: object, command: Sequence[str] = EDGEFACE) -> Iterator[Daemon]:
        """`edgeface run` with 1,000 people, at its defaults. It must stay well and end cleanly."""
        state = self.state(1000)
        (state / "door.failures.json").unlink(missing_ok=True)  # another part's strangers
        defaults = {name: getattr(load_settings(), name) for name in UNHURRIED}
        self.broker.publish("edgeface/door/status", "", retain=True)
        self.broker.publish("edgeface/door/health", "", retain=True)
        env = {"OPENBLAS_NUM_THREADS": "1"}  # as in the unit: `command` may import numpy first
        daemon = Daemon(
            self.broker, self.scratch, source, command=command, env=env, state_dir=state, **defaults
        )
        daemon.started = time.monotonic()
        with closing(daemon):
            yield daemon.ready()
            assert daemon.process.poll() is None, daemon.journal
            assert daemon.health.payloads[-1]["ok"], daemon.health.texts[-1]
            daemon.process.terminate()
            daemon.finish()
        for listener in (
            daemon.verify,
            daemon.identify,
            daemon.visits,
            daemon.status,
            daemon.health,
        ):
            listener.close()


def alternately(works: Sequence[Callable[[int], object]], rounds: int) -> list[float]:
    """The median seconds of each, taking turns so that all meet the same disturbances."""
    seconds = np.empty((rounds, len(works)))
    for turn in range(rounds):
        for index, work in enumerate(works):
            started = time.perf_counter()
            work(turn)
            seconds[turn, index] = time.perf_counter() - started
    return np.median(seconds, axis=0).tolist()


def run(*command: object, may_refuse: bool = False) -> str:
    """Status 1 is a refused photo, but also what Python gives after a crash."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode not in (0, int(may_refuse)) or "Traceback" in done.stderr:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def python(*arguments: object) -> str:
    return run(sys.executable, *arguments)
