"""The real daemon over time, with 1,000 people: CPU, memory, latency and start."""

import importlib.util
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.speed import footage
from benchmarks.speed.footage import HD, SECONDS
from benchmarks.speed.rig import MEMBERS, Rig, Row, alternately, python
from edgeface.vision.images import read_image
from tests.brokers import Message
from tests.camera.servers import Rtsp
from tests.daemon.running import Daemon

FPS = 15
VISIT_S = 3
LATENCY_VISITS = 20
METERED = (sys.executable, str(Path(__file__).with_name("metered.py")))
WITH_PICAMERA2 = (
    sys.executable,
    "-c",
    "import picamera2, runpy; runpy.run_module('edgeface', run_name='__main__')",
)


def mjpeg(rig: Rig) -> Iterator[Row]:
    frames = footage.minute(HD, FPS, VISIT_S)
    with footage.mjpeg_camera(frames, FPS) as camera, rig.daemon(f"{camera.url}/stream") as daemon:
        by_second, memory = _watch(daemon), _peak_mb(daemon)
    what = f"CPU over a minute of 720p MJPEG at {FPS} fps, with people in a fifth of it"
    yield what, _share(sum(by_second), sum(_stock(rig, HD, FPS, VISIT_S)))
    yield "The same while the room is empty", f"{np.mean(by_second[2:9]):.1%} of a core"
    yield "Peak memory in that minute", f"{memory:.0f} MB"
    if importlib.util.find_spec("picamera2"):
        frames = frames[(SECONDS // 4 - VISIT_S - 1) * FPS :]
        with (
            footage.mjpeg_camera(frames, FPS) as camera,
            rig.daemon(f"{camera.url}/stream", WITH_PICAMERA2) as daemon,
        ):
            daemon.identified(person="signer")
            yield "Peak memory with picamera2 imported", f"{_peak_mb(daemon):.0f} MB"


def h264(rig: Rig) -> Iterator[Row]:
    video = rig.scratch / "minute.mp4"
    encode = f"ffmpeg -v error -f mjpeg -r {FPS} -i - -pix_fmt yuv420p "
    encode += "-c:v libx264 -preset superfast -bf 0 -g 30 -b:v 2M"
    subprocess.run(
        [*encode.split(), video], input=b"".join(footage.minute(HD, FPS, VISIT_S)), check=True
    )
    with ExitStack() as stack:
        camera = Rtsp(rig.scratch, stack)
        camera.serve()
        camera.play(video)
        with rig.daemon(camera.url) as daemon:
            by_second, memory = _watch(daemon), _peak_mb(daemon)
    started, capture = (
        time.process_time(),
        cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]),
    )
    assert sum(capture.read()[0] for _ in range(SECONDS * FPS)) == SECONDS * FPS
    stock = time.process_time() - started + _stock(rig, HD, FPS, VISIT_S)[1]
    yield "CPU over that minute as 2 Mbit/s H.264 over RTSP", _share(sum(by_second), stock)
    yield "The same while the room is empty", f"{np.mean(by_second[2:7]):.1%} of a core"
    yield "Peak memory in that minute", f"{memory:.0f} MB"


def scene(rig: Rig) -> Iterator[Row]:
    shape = (640, 480), 10, 5
    with (
        footage.mjpeg_camera(footage.minute(*shape), 10) as camera,
        rig.daemon(f"{camera.url}/stream", METERED) as daemon,
    ):
        before = time.monotonic()
        used = sum(_watch(daemon))
    # The meter also ran for the moments before and after the minute.
    decoding = float(re.findall(r"Decoding took (\S+)", daemon.journal)[0])
    decoding *= SECONDS / (time.monotonic() - before)
    what = "CPU over a minute of 640×480 at 10 fps, with people in a third, and decoding left out"
    yield what, _share(used - decoding, _stock(rig, *shape)[1])


def _watch(daemon: Daemon) -> list[float]:
    """The whole process's CPU in each second of a minute, in which it must do its job."""
    clock = ~daemon.process.pid << 3 | 2  # as clock_getcpuclockid gives it
    started, readings = time.monotonic(), []
    for second in range(SECONDS + 1):
        time.sleep(max(started + second - time.monotonic(), 0))
        readings.append(time.clock_gettime(clock))
    decisions = daemon.identify.payloads
    accepted = [each["person"] for each in decisions if each["decision"] == "accept"]
    assert accepted == ["signer"] * footage.MEMBER_VISITS, decisions
    assert len({each["visit"] for each in decisions}) >= len(footage.VISITS), decisions
    return np.diff(readings).tolist()


@cache
def _stock(rig: Rig, *shape: object) -> tuple[float, float]:
    """Its CPU seconds to decode the minute and to recognise. Not paced, so its caches are warm."""
    decoding = recognising = 0.0
    for jpeg in footage.minute(*shape):
        started = time.thread_time()
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        decoded = time.thread_time()
        rig.stock.vector(image)
        decoding += decoded - started
        recognising += time.thread_time() - decoded
    return decoding, recognising


def _share(ours: float, stock: float) -> str:
    return f"1/{stock / ours:.1f} of stock ({ours:.2f} s against {stock:.1f})"


def _peak_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text().split()
    return int(status[status.index("VmHWM:") + 1]) * 1024 / 1e6


def latency(rig: Rig) -> Iterator[Row]:
    empty, rng = footage.empty_room(HD, 2), np.random.default_rng(0)
    seconds: dict[str, list[float]] = {"A face appears": [], "A claim arrives": []}

    def wait(messages: list[Message], name: str, started: float) -> float:
        """For ever, unless the first answer is the right accept."""
        while time.monotonic() < started + 6:
            if answer := next((each for each in messages if each.arrived > started), None):
                is_right = (answer.json["decision"], answer.json["person"]) == ("accept", name)
                return answer.arrived - started if is_right else np.inf
            time.sleep(0.01)
        return np.inf

    with footage.mjpeg_camera(empty, FPS) as camera, rig.daemon(f"{camera.url}/stream") as daemon:
        for turn in range(LATENCY_VISITS):
            person = MEMBERS[turn % len(MEMBERS)]
            photo = read_image(person / f"{4 + turn // len(MEMBERS):02}.jpg")
            visit = footage.filmed([footage.fitted(photo, HD)] * 8)
            time.sleep(rng.uniform(1.3, 1.6))
            camera.frames = visit
            seconds["A face appears"].append(
                wait(daemon.identify.messages, person.name, time.monotonic())
            )
            time.sleep(rng.uniform(0.1, 0.2))
            claim, started = {"request": f"r{turn}", "person": person.name}, time.monotonic()
            daemon.status.publish("edgeface/door/claim", claim, qos=0)
            seconds["A claim arrives"].append(wait(daemon.verify.messages, person.name, started))
            camera.frames = empty
    for what, waits in seconds.items():
        yield f"{what}, until the accept, with 720p MJPEG at {FPS} fps", spread(waits)


def spread(waits: list[float]) -> str:
    """A wait without an accept is endless, and is never left out."""
    middle, slowest = (
        f"{wait * 1e3:.0f} ms" if wait < np.inf else "never"
        for wait in (np.median(waits), max(waits))
    )
    return (
        f"median {middle}, slowest {slowest} ({np.isfinite(waits).sum()} of {len(waits)} accepted)"
    )


def start(rig: Rig) -> Iterator[Row]:
    starts, imports = [], []
    with footage.mjpeg_camera(footage.empty_room(HD, 2), FPS) as camera:
        for _ in range(5):
            with rig.daemon(f"{camera.url}/stream") as daemon:
                online = next(each for each in daemon.status.messages if each.text == "online")
                starts.append(online.arrived - daemon.started)
            imports += alternately([lambda _: python("-c", "import numpy,cv2,onnxruntime")], 1)
    ours, floor = np.median(starts), np.median(imports)
    yield (
        "Start to `online`",
        f"{ours:.2f} s, against {floor:.2f} s to import numpy, OpenCV and ONNX Runtime",
    )
