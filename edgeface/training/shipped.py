"""Rebuilds what ships in the package: `python -m edgeface.training.shipped LFW [--ranges]`."""

import hashlib
from pathlib import Path

import numpy as np
import typer

from edgeface.model.file import DEFAULT_PATH
from edgeface.settings import load_settings
from edgeface.training.export import train_model
from edgeface.training.faces import read_faces
from edgeface.training.options import TrainingOptions
from edgeface.training.ranges import measure_ranges
from edgeface.vision.images import find_people
from edgeface.vision.networks import RANGES

# Few same-person pairs make few support vectors, which a gallery of 10,000 needs. More of them
# did not lower the error rates.
RECIPE = TrainingOptions(gamma=0.25, cost=0.5, same_pairs=100)
PARTS = ("train", "train", "calibrate", "test")
RANGE_PHOTOS = 800


def lfw_part(name: str) -> str:
    """A person's fixed part. Half of LFW is left alone."""
    digest = hashlib.sha256(name.encode()).digest()
    return "unused" if digest[0] % 2 else PARTS[digest[1] % len(PARTS)]


def rebuild(lfw: Path, ranges: bool = False) -> None:
    """Write the default model, or with --ranges the int8 activation ranges."""
    settings = load_settings(precision="int8")  # whatever this machine would choose
    if ranges:
        photos = [files[0] for name, files in find_people(lfw).items() if lfw_part(name) == "train"]
        RANGES.write_text(measure_ranges(photos[:RANGE_PHOTOS], settings))
        print("Now raise REVISION in vision/networks.py, and rebuild the model.")
        return
    faces = read_faces(lfw, "sface", "yunet", False, settings, copies=True)
    parts = np.array([lfw_part(name) for name in faces.names])[faces.people]
    training, held_out = faces.subset(parts == "train"), faces.subset(parts == "calibrate")
    DEFAULT_PATH.write_bytes(train_model(training, held_out, RECIPE, print))


if __name__ == "__main__":
    typer.run(rebuild)
