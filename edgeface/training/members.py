"""A gallery's enrolled faces as face-space vectors. Nothing of them is cached."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.gallery.backup import Backup, open_backup
from edgeface.gallery.faces import DamagedFaceError, NoFaceError, StoredFace
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.crops import unpack
from edgeface.training.faces import FaceSet
from edgeface.training.options import Say, TrainingOptions
from edgeface.vision.networks import Networks
from edgeface.vision.options import VisionOptions
from edgeface.vision.spaces import face_space

GALLERY_FILE = "gallery.db"


def read_members(file: Path, options: TrainingOptions, vision: VisionOptions, say: Say) -> FaceSet:
    """`file` is a gallery or a backup. Learned vectors stay out, as nobody has checked them."""
    say(f"Reading the faces in {file}.")
    space, networks = face_space(options.face_space), Networks(vision)
    networks.prepare(space.needs(None))
    embedder = space.open(networks)

    def embed(entry: tuple[int, StoredFace]) -> tuple[int, Floats]:
        return entry[0], embedder.embed(space.align(*unpack(entry[1])))

    with open_backup(file) as saved:
        found = list(in_parallel(embed, _pictures(saved, say)))
    if not found:
        raise EdgefaceError(
            f"{file} holds no picture of a face. Enrol people first. A door that follows a site "
            "has no pictures, so export at the site's source."
        )
    people, vectors = map(np.array, zip(*found, strict=True))
    return FaceSet(vectors, np.ones(len(people), bool), people, [p.name for p in saved.people], [])


def _pictures(saved: Backup, say: Say) -> Iterator[tuple[int, StoredFace]]:
    for number, person in enumerate(saved.people):
        for face_id in saved.face_ids(person.id):
            try:
                yield number, saved.face(face_id)
            except (DamagedFaceError, NoFaceError) as error:
                say(f"Skipped a face of {person.name}: {error}")
