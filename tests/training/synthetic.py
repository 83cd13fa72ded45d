"""Face sets made of numbers: each person is a point, and each photo that point plus noise."""

import numpy as np

from edgeface.model.scoring import unit
from edgeface.training.conditions import CAMERAS
from edgeface.training.convert import read_projection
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
        return (centres + 3 * noise * rng.normal(size=centres.shape)).astype("f")

    copies = {name: photographed() for name in CAMERAS}
    return FaceSet(photographed(), np.ones(len(owners), bool), owners, names, files, [], copies)


def crowded_strangers(model, count):
    """Vectors of made-up people from the model's tightest neighbourhood, which is of infants."""
    centre = model.centres[np.linalg.norm(model.centres, axis=1).argmax()]
    noise = np.random.default_rng(0).normal(size=(count, len(centre))) @ model.constant("spread")
    features = centre + unit(noise) * np.sqrt(1 - centre @ centre)
    return (13 * unit(features @ read_projection(model.path.read_bytes()).axes.T)).astype("f")


def halves(faces):
    first = faces.people < len(faces.names) // 2
    return faces.subset(first), faces.subset(~first)
