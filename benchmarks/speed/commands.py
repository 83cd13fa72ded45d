"""Whole commands, from the start of the process to its end."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image

from benchmarks.sets import DATA
from benchmarks.speed.rig import EDGEFACE, MEMBERS, Rig, Row, alternately, run
from edgeface.settings import load_settings
from edgeface.vision.weights import cache_folder


def batches(rig: Rig) -> Iterator[Row]:
    """On every core. gatech is repeated with noise, as it has only 300 photos."""
    frames, rng = rig.scratch / "frames", np.random.default_rng(0)
    for file in sorted(DATA.glob("gatech/*/*")):
        (frames / file.parent.name).mkdir(parents=True, exist_ok=True)
        pixels = np.array(PIL.Image.open(file))
        for copy in range(7):
            pixels[:16, :16] = rng.integers(0, 255, (16, 16, 3))
            PIL.Image.fromarray(pixels).save(frames / file.parent.name / f"{copy}-{file.name}")
    for folder, name in ((frames, "photos of 640×480"), (DATA / "lfw", "LFW photos of 250×250")):
        count, stock, *ours = _batch(rig, folder)
        for command, seconds in zip(("enroll --folder", "identify", "export"), ours, strict=True):
            rates = f"{count / seconds:.0f} against {count / stock:.0f} a second"
            measured = f"{stock / seconds:.1f}× ({rates})"
            yield f"`{command}`, {count:,} {name}", "2× stock", measured


def _batch(rig: Rig, folder: Path) -> list[float]:
    own = rig.scratch / f"batch-{folder.name}"
    shutil.copytree(cache_folder(load_settings()) / "prepared", own / "prepared")
    fresh = os.environ | {"EDGEFACE_STATE_DIR": str(own / "state"), "EDGEFACE_CACHE_DIR": str(own)}
    works = [
        lambda _: run(sys.executable, "-m", "benchmarks.stock", *rig.stock_files, folder),
        lambda _: run(*EDGEFACE, "enroll", "--folder", folder, env=fresh),
        lambda _: run(*EDGEFACE, "identify", folder, env=fresh),
        lambda _: run(*EDGEFACE, "export", folder, "-o", own / "model.onnx", env=fresh),
    ]
    return [len([*folder.glob("*/*")]), *alternately(works, 1)]


def small_commands(rig: Rig) -> Iterator[Row]:
    photo = MEMBERS[0] / "09.jpg"
    commands = {
        "--help": [],
        "gallery list": [],
        "log": [],
        "verify": [MEMBERS[0].name, photo],
        "identify": [photo],
        "enroll": [MEMBERS[0].name, MEMBERS[0] / "01.jpg"],
    }
    environments = [rig.environment(people) for people in (100, 10_000)]
    for name, arguments in commands.items():
        command = [*EDGEFACE, *name.split(), *arguments]
        few, many = alternately([lambda _, e=e, c=command: run(*c, env=e) for e in environments], 5)
        yield f"`{name}`, with 100 and 10,000 people", "", f"{few:.2f} s and {many:.2f} s"
