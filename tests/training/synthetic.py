"""Face sets made of numbers: each person is a point, and each photo that point plus noise."""

from dataclasses import replace

import numpy as np

from edgeface.training.conditions import CONDITIONS
from edgeface.training.faces import FaceSet


def make_faces(folder, people=12, photos=5, width=24, noise=0.4, seed=0, prefix="person"):
    """The files are written too, since a model keeps digests of them."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(people), photos)
    centres = 3 * rng.normal(size=(people, width))[owners]
    names = [f"{prefix}-{person}" for person in range(people)]
    files = [
        folder / names[owner] / f"{names[owner]}_{row % photos + 1:04}.jpg"
        for row, owner in enumerate(owners)
    ]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(rng.bytes(16))

    def photographed():
        vectors = (centres + 3 * noise * rng.normal(size=centres.shape)).astype("f")
        return FaceSet(vectors, np.linalg.norm(vectors, axis=1), owners, names, files)

    return replace(photographed(), copies={name: photographed() for name in CONDITIONS})


def halves(faces):
    first = faces.people < len(faces.names) // 2
    return faces.subset(first), faces.subset(~first)
