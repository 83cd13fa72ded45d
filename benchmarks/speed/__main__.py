"""Runs the measurements that are named as arguments, or all of them."""

import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# One thread for both sides. These are read when numpy and OpenCV are imported.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import cv2

from benchmarks.speed import commands, frames, scenes
from benchmarks.speed.rig import Rig
from benchmarks.tables import print_markdown
from tests.brokers import Broker

MEASURES = [
    frames.new_face,
    scenes.scene,
    scenes.latency,
    frames.large_gallery,
    scenes.long_run,
    scenes.start,
    commands.batches,
    commands.small_commands,
]

cv2.setNumThreads(1)
chosen = [each for each in MEASURES if each.__name__ in sys.argv[1:]] or MEASURES
with TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
    rig = Rig(Path(scratch), broker)
    print_markdown(
        f"{platform.machine()}, {os.cpu_count()} cores, OpenCV {cv2.__version__}",
        "What|Target|Measured",
        (row for measure in chosen for row in measure(rig)),
    )
