"""Chunked training over every pair of LFW, against the time that embedding its photos takes.

EDGEFACE_DATA_DIR=... python -m benchmarks.scale

Times are CPU seconds. Embedding is timed without the cache on every tenth person, and scaled up.
"""

import os
import resource
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeface.settings import load_settings
from edgeface.training.defaults import EVERY_PAIR
from edgeface.training.faces import read_faces
from edgeface.training.fit import fit
from edgeface.training.options import TrainingOptions

LFW = Path(os.environ["EDGEFACE_DATA_DIR"], "lfw")


def embedding_seconds_per_photo() -> float:
    """Read, detect, align and embed each face."""
    with TemporaryDirectory() as scratch:
        people, settings = sorted(LFW.iterdir()), load_settings(cache_dir=Path(scratch, "cache"))
        # The first, tiny run prepares the weights.
        for name, chosen in (("first", people[:1]), ("timed", people[::10])):
            for person in chosen:
                shutil.copytree(person, Path(scratch, name, person.name))
            start = time.process_time()
            faces = read_faces(Path(scratch, name), "sface", "yunet", False, settings)
        return (time.process_time() - start) / len(faces.files)


if __name__ == "__main__":
    faces = read_faces(LFW, "sface", "yunet", False, load_settings())
    options = TrainingOptions(same_pairs=EVERY_PAIR, different_pairs=EVERY_PAIR)
    start = time.process_time()
    fit(faces, options, print)
    print(f"Training: {time.process_time() - start:.0f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    seconds = embedding_seconds_per_photo() * len(faces.files)
    print(f"Embedding {len(faces.files):,} photos: {seconds:.0f} s")
