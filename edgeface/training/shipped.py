"""Rebuilds the model that ships in the package: `python -m edgeface.training.shipped LFW`."""

import hashlib
import sys
from pathlib import Path
from typing import Literal

import numpy as np

from edgeface.model.file import DEFAULT_PATH
from edgeface.settings import load_settings
from edgeface.training.export import train_model
from edgeface.training.faces import read_faces
from edgeface.training.options import TrainingOptions

# Few same-person pairs make few support vectors, which a gallery of 10,000 needs. More of them
# did not lower the error rates.
RECIPE = TrainingOptions(gamma=0.25, cost=0.5, same_pairs=100)


def lfw_part(name: str) -> Literal["train", "calibrate", "test", "unused"]:
    """A person's fixed part. Half of LFW is left alone."""
    digest = hashlib.sha256(name.encode()).digest()
    parts: tuple[Literal["train", "calibrate", "test"], ...] = (
        "train",
        "train",
        "calibrate",
        "test",
    )
    return "unused" if digest[0] % 2 else parts[digest[1] % 4]


def build(lfw: Path) -> bytes:
    # Whatever this machine has, so that the file comes out the same.
    settings = load_settings(precision="int8")
    faces = read_faces(lfw, "sface", "yunet", False, settings, copies=True)
    parts = np.array([lfw_part(name) for name in faces.names])[faces.people]
    training, held_out = faces.subset(parts == "train"), faces.subset(parts == "calibrate")
    return train_model(training, held_out, RECIPE, print)


if __name__ == "__main__":
    DEFAULT_PATH.write_bytes(build(Path(sys.argv[1])))
