"""Runs the parts that are named as arguments, or all of them."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.speed import batches, frames, scenes
from benchmarks.speed.rig import Rig
from benchmarks.tables import print_markdown
from tests.brokers import Broker

PARTS = {
    part.__name__: part
    for part in (
        frames.new_face,
        frames.cores,
        frames.search,
        scenes.mjpeg,
        scenes.h264,
        scenes.scene,
        scenes.latency,
        scenes.start,
        batches.batches,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - set(PARTS):
    parser.error(f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
cv2.setNumThreads(1)
threadpool_limits(1, "blas")  # as in the daemon. Idle BLAS threads spin, and slow both sides
with TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
    rig = Rig(Path(scratch), broker)
    print_markdown(
        f"{platform.machine()}, {os.cpu_count()} cores, OpenCV {cv2.__version__}, {rig.precision}",
        "What|Measured",
        (row for name in chosen for row in PARTS[name](rig)),
    )
