"""What the speed measurements share: galleries, footage, the daemon and a stopwatch."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.sets import DATA
from benchmarks.stock import Stock
from edgeface.gallery.store import StoredFace
from edgeface.recognizer.api import Recognizer
from edgeface.settings import load_settings
from tests.brokers import Broker

Row = tuple[str, str, str]  # what, target, measured
EDGEFACE = [sys.executable, "-m", "edgeface"]
MEMBERS = sorted((DATA / "gatech").glob("*"))[:10]


class Rig:
    def __init__(self, scratch: Path, broker: Broker) -> None:
        self.scratch, self.broker = scratch, broker
        self.stock_files = Stock.files(load_settings())
        self.stock = Stock(*self.stock_files)
        run(*EDGEFACE, "prepare")

    def recognizer(self, people: int, **settings: object) -> Recognizer:
        """Ten gatech people and a signer are real. The others have made-up templates."""
        state = self.scratch / f"gallery-{people}"
        is_new = not state.exists()
        recognizer = Recognizer(load_settings(state_dir=state, **settings))
        if is_new:
            for person in MEMBERS:
                recognizer.enroll(person.name, sorted(person.iterdir())[:3])
            recognizer.enroll("signer", DATA / "video/signer-again.mkv")
            rng = np.random.default_rng(0)
            faces = [StoredFace(name, b"", (0,) * 4, (0,) * 10, "yunet") for name in "abc"]
            for number in range(people - len(MEMBERS) - 1):
                vectors = (rng.normal(size=128) + rng.normal(0, 0.5, (3, 128))).astype("<f4")
                cached = dict(zip("abc", map(np.ndarray.tobytes, vectors), strict=True))
                recognizer.gallery.add_faces(
                    f"person {number}", faces, cached, recognizer.extractor.key
                )
        recognizer.refresh()
        return recognizer

    def environment(self, people: int) -> dict[str, str]:
        state = self.recognizer(people).settings.state_dir
        return os.environ | {"EDGEFACE_STATE_DIR": str(state)}

    @contextmanager
    def daemon(self, source: object, people: int) -> Iterator[tuple[psutil.Process, float]]:
        """The running daemon, as device `door`, and the seconds that it took to be online."""
        environment = self.environment(people)
        self.broker.publish("edgeface/door/status", "", retain=True)
        status = self.broker.subscribe("edgeface/door/status")
        flags = ["--source", str(source), "--broker", self.broker.url, "--device", "door"]
        started = time.perf_counter()
        process = psutil.Popen(
            [*EDGEFACE, "run", *flags], env=environment, stderr=subprocess.DEVNULL
        )
        try:
            wait_for(lambda: "online" in status.texts)
            yield process, time.perf_counter() - started
        finally:
            process.terminate()
            process.wait()
            status.close()


def wait_for(condition: Callable[[], object], timeout: float = 20) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The daemon did not answer.")
        time.sleep(0.002)


def alternately(works: Sequence[Callable[[int], object]], rounds: int) -> list[float]:
    """The median seconds of each, taking turns so that all meet the same disturbances."""
    seconds = np.empty((rounds, len(works)))
    for turn in range(rounds):
        for index, work in enumerate(works):
            started = time.perf_counter()
            work(turn)
            seconds[turn, index] = time.perf_counter() - started
    return np.median(seconds, axis=0).tolist()


def run(*command: object, env: dict[str, str] | None = None) -> None:
    done = subprocess.run([*map(str, command)], env=env, capture_output=True, text=True)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
