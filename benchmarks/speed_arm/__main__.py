"""`make speed-arm`. It needs root for debootstrap, and Debian 12's qemu-user and gcc."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.sets import DATA
from benchmarks.stock import Stock
from benchmarks.tables import print_markdown
from edgeface.recognizer.api import Recognizer
from edgeface.settings import load_settings
from edgeface.vision.face import Image
from edgeface.vision.images import read_image
from edgeface.vision.networks import Networks
from edgeface.vision.spaces import face_space

ROOT = Path(__file__).parents[2]
WORK = ROOT / ".cache" / "speed-arm"
WIDTH, HEIGHT = 1280, 720
VISITORS = 3
# `prepare` times both forms on the device. Until then it is int8.
BOARDS = {"Pi 4": ("cortex-a72", ("int8", "float32")), "Pi 5": ("cortex-a76", ("int8",))}
ROWS = {
    "find": "Find the face",
    "quality": "Measure its quality",
    "embed": "Align it, and run the face network",
    "liveness": "Check liveness",
    "near": "A frame with a new face, in all",
    "far": "The same, for a face half as wide",
    "accept": "From that first frame to the accept",
    "empty": "A frame of a still, empty doorway",
}


def run(*command: object, **environment: object) -> str:
    env = os.environ | {name: str(value) for name, value in environment.items()}
    words = [*map(str, command)]
    return subprocess.run(
        words, env=env, cwd=ROOT, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def install() -> None:
    """The plug-in, and the aarch64 wheels of the numpy, OpenCV and ONNX Runtime that are here."""
    WORK.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("counter.c")
    run("gcc", "-O2", "-shared", "-fPIC", "-o", WORK / "counter.so", source)
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    same = [
        f"{name}=={version(name)}" for name in ("numpy", "onnxruntime", "opencv-python-headless")
    ]
    listed, requirements = WORK / "requirements.txt", "\n".join([*wanted, *same])
    if listed.exists() and listed.read_text() == requirements:
        return
    shutil.rmtree(WORK / "wheels", ignore_errors=True)
    platforms = [
        f"--platform=manylinux{tag}_aarch64"
        for tag in ("2014", *(f"_2_{n}" for n in range(17, 37)))
    ]
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--only-binary=:all:",
        *platforms,
    ]
    run(*pip, "--python-version=3.11", "--target", WORK / "wheels", *wanted, *same)
    listed.write_text(requirements)


def emulate(cpu: str, *arguments: object, **environment: object) -> str:
    run(ROOT / "tests/deploy/arm_sysroot.sh", WORK, cpu)
    sysroot = WORK / "sysroot"
    return run(
        *("qemu-aarch64", "-cpu", cpu, "-L", sysroot, "-plugin", WORK / "counter.so"),
        *(sysroot / "usr/bin/python3.11", "-s", *arguments),
        INSTRUCTION_COUNT=WORK / "count",
        PYTHONHOME=sysroot / "usr",
        PYTHONPATH=f"{ROOT}:{WORK / 'wheels'}",
        OPENBLAS_NUM_THREADS=1,
        **environment,
    )


def footage(photo: Image, scale: float) -> Image:
    """Frames in which the photo drifts, with a sensor's noise."""
    rng, (rows, columns) = np.random.default_rng(0), photo.shape[:2]
    x, y = (WIDTH - scale * columns) / 2, (HEIGHT - scale * rows) / 2
    frames = []
    for drift in (0, 2, 4):
        matrix = np.array([[scale, 0, x + drift], [0, scale, y]])
        frame = cv2.warpAffine(photo, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        frames.append(np.clip(frame + rng.normal(0, 2, frame.shape), 0, 255).astype(np.uint8))
    return np.array(frames)


def prepare(scratch: Path) -> list[Path]:
    """Frames, a gallery and the networks, all made here. Returns stock's networks."""
    settings = load_settings(state_dir=scratch, cache_dir=scratch)
    for form in ("int8", "float32"):
        networks = Networks(settings.model_copy(update={"precision": form}))
        networks.prepare(face_space("sface").needs("yunet", liveness=True))
    people = [sorted(person.iterdir()) for person in sorted(DATA.glob("gatech/*"))]
    recognizer = Recognizer(settings)
    for photos in people:
        recognizer.enroll(photos[0].parent.name, photos[:3])
    visitors = [read_image(photos[3]) for photos in people[-VISITORS:]]
    near, far = ([footage(photo, scale) for photo in visitors] for scale in (1.5, 0.75))
    empty = [footage(np.full_like(visitors[0], 120), 1)]
    np.savez(scratch / "frames.npz", near=near, far=far, empty=empty)
    return [*Stock.files(settings)]


def main() -> None:
    install()
    columns: dict[str, dict[str, str]] = {}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        stock_files = prepare(scratch)
        guest = ["-m", "benchmarks.speed_arm.guest", scratch / "frames.npz"]
        folders = {"EDGEFACE_STATE_DIR": scratch, "EDGEFACE_CACHE_DIR": scratch}
        for board, (cpu, forms) in BOARDS.items():
            stock = json.loads(emulate(cpu, *guest, "stock", *stock_files))
            columns[f"{board}, stock"] = {row: f"{count:.0f}" for row, count in stock.items()}
            for form in forms:
                ours = json.loads(emulate(cpu, *guest, **folders, EDGEFACE_PRECISION=form))
                cells = {row: f"{count:.{count < 10:d}f}" for row, count in ours.items()}
                for row in ("near", "far"):
                    cells[row] += f" ({stock[row] / ours[row]:.1f}× fewer)"
                columns[f"{board}, {form}"] = cells
    rows = (
        [text, *(cells.get(row, "") for cells in columns.values())] for row, text in ROWS.items()
    )
    title = f"Millions of aarch64 instructions at {WIDTH}×{HEIGHT}"
    print_markdown(title, "|".join(["Work", *columns]), rows)


if __name__ == "__main__":
    main()
