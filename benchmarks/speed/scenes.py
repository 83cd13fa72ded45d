"""The daemon over time: CPU, latency, memory and start."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.sets import DATA
from benchmarks.speed.rig import MEMBERS, Rig, Row, alternately, run, wait_for
from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment
from edgeface.recognizer.watcher import Watcher
from edgeface.vision.face import Image
from edgeface.vision.video import video_frames
from tests.daemon.stage import FPS, Stage, write_video


@cache
def _clip(name: str, frames: int) -> list[Image]:
    """At 10 fps and 640×480."""
    sampled = {
        int(time * FPS): image for time, image in islice(video_frames(DATA / "video" / name), 400)
    }
    images = [cv2.resize(image, (640, 480)) for image in sampled.values()]
    return ((images + images[::-1]) * frames)[:frames]


def _empty(frames: int) -> list[Image]:
    """One still of an empty room, with sensor noise and light that drifts by a fifth."""
    room, rng = _clip("room.mp4", 1)[0], np.random.default_rng(0)
    gains = 0.9 + 0.1 * np.sin(np.arange(frames) / 30)
    return [np.clip(room * g + rng.normal(0, 4, room.shape), 0, 255).astype("u1") for g in gains]


def _busy() -> list[Image]:
    """A minute with four visits of 5 s, two by a member and two by strangers."""
    visits = ("signer-help.mkv", "signer-book.mkv", "signer-yes.mkv", "signer-thanks.mkv")
    empty = _empty(100)
    return [image for name in visits for image in empty[:50] + _clip(name, 50) + empty[50:]]


def _daemon_cost(rig: Rig, video: Path, frames: int) -> tuple[float, float]:
    """The daemon's CPU seconds and its peak memory in MiB, with 1,000 people and liveness on."""
    with rig.daemon(video, 1000) as (process, _):
        before = sum(process.cpu_times()[:2])
        time.sleep(frames / FPS)
        used = sum(process.cpu_times()[:2]) - before
        status = Path(f"/proc/{process.pid}/status").read_text().split()
    return used, int(status[status.index("VmHWM:") + 1]) / 1024


def _played(video: Path, frames: int, work: Callable[[Image], object], paced: bool) -> float:
    """CPU seconds to decode and work. Paced as a camera is, each frame finds the caches cold."""
    started, used = time.monotonic(), time.process_time()
    for seconds, image in islice(video_frames(video), frames):
        work(image)
        if paced:
            time.sleep(max(started + seconds - time.monotonic(), 0))
    return time.process_time() - used


def _video_of(rig: Rig, frames: list[Image]) -> Path:
    shots = [(image, 1 / FPS) for image in frames + frames[-20:]]
    return write_video(rig.scratch / "scene.avi", shots)


def scene(rig: Rig) -> Iterator[Row]:
    frames, decisions = _busy(), rig.broker.subscribe("edgeface/door/decision/identify")
    video = _video_of(rig, frames)
    daemon, memory = _daemon_cost(rig, video, len(frames))
    accepted = [each["person"] for each in decisions.payloads if each["person"]]
    assert accepted == ["signer"] * 2, decisions.payloads
    for paced, what in (
        (True, "CPU over a minute with people in a third of it"),
        (False, "The same, but stock and the decoding run flat out"),
    ):
        decoding, stock = (_played(video, len(frames), w, paced) for w in (id, rig.stock.vector))
        ours, stock = daemon - decoding, stock - decoding
        yield what, "1/10 of stock", f"1/{stock / ours:.1f} ({ours:.2f} s against {stock:.1f} s)"
    yield "Peak memory, 1,000 people and liveness", "150 MB", f"{memory:.0f} MiB"
    video = _video_of(rig, _empty(300))
    idle = _daemon_cost(rig, video, 300)[0] - _played(video, 300, id, paced=False)
    yield "CPU on an empty scene", "under 3% of a core", f"{idle / 30:.1%}"


def latency(rig: Rig) -> Iterator[Row]:
    stage, rng = Stage(), np.random.default_rng(0)
    answers = {
        m: rig.broker.subscribe(f"edgeface/door/decision/{m}") for m in ("identify", "verify")
    }
    seconds: dict[str, list[float]] = {"identify": [], "verify": []}

    def timed(mode: str, start: Callable[[], object]) -> None:
        before, started = len(answers[mode].texts), time.perf_counter()
        start()
        wait_for(lambda: len(answers[mode].texts) > before)
        accepted = answers[mode].payloads[before]["decision"] == "accept"
        seconds[mode].append(time.perf_counter() - started if accepted else 99)

    with rig.daemon(stage.url, 1000):
        time.sleep(5)
        for turn in range(40):
            person = MEMBERS[turn % len(MEMBERS)]
            photo = cv2.imread(str(person / f"{4 + turn // len(MEMBERS):02}.jpg"))
            claim = json.dumps({"request": f"r{turn}", "person": person.name})
            timed("identify", lambda: setattr(stage, "picture", photo))  # noqa: B023
            time.sleep(rng.uniform(0.2, 0.3))
            timed("verify", lambda: answers["verify"].publish("edgeface/door/claim", claim, qos=0))  # noqa: B023
            stage.show()
            time.sleep(rng.uniform(1.3, 1.4))
    stage.close()
    for mode, what in (("identify", "A face appears"), ("verify", "A claim arrives")):
        measured = f"{np.percentile(seconds[mode], 95, method='lower') * 1e3:.0f} ms"
        yield f"{what}, until the accept (95th percentile)", "300 ms at 10 fps", measured


def start(rig: Rig) -> Iterator[Row]:
    video, starts = write_video(rig.scratch / "still.avi", [(_empty(1)[0], 20)]), []
    imports = []
    for _ in range(9):
        with rig.daemon(video, 1000) as (_, seconds):
            starts.append(seconds)
        imports += alternately(
            [lambda _: run(sys.executable, "-c", "import numpy,cv2,onnxruntime")], 1
        )
    ours, floor = np.median(starts), np.median(imports)
    measured = f"{ours / floor:.1f}× ({ours:.2f} s against {floor:.2f} s)"
    yield "Start to `online`, 1,000 people", "3× the three imports", measured


def long_run(rig: Rig) -> Iterator[Row]:
    """The daemon's watcher and door on a simulated clock, since real time would take hours."""
    recognizer, frames, memory = rig.recognizer(1000), _busy(), []
    watcher, door = Watcher(recognizer), Door(recognizer.settings, Issuer("replay"))
    for turn in range(100_001):
        now = turn / FPS
        seen = watcher.look(frames[turn % len(frames)], now, wants=lambda v: door.wants(v, now))  # noqa: B023
        door.see(seen, Moment(now, datetime.now(UTC), True, recognizer.roster))
        if turn in (2000, 100_000):
            memory.append(psutil.Process().memory_info().rss / 2**20)
    yield "Memory from frame 2,000 to frame 100,000", "flat", f"{memory[1] - memory[0]:+.1f} MiB"
