"""Dividing photos by person, so that nobody is on both sides."""

import numpy as np

from edgeface.arrays import Indices
from edgeface.errors import EdgefaceError
from edgeface.training.faces import FaceSet


def count_people(faces: FaceSet) -> int:
    return len(np.unique(faces.people))


def count_repeated(people: Indices) -> int:
    """The number of people who have two photos or more."""
    return int((np.bincount(people) >= 2).sum())


def require_people(faces: FaceSet, needed: int, purpose: str) -> None:
    if (found := count_repeated(faces.people)) < needed:
        raise EdgefaceError(
            f"Too few people to {purpose}: it takes {needed} with two or more usable photos each, "
            f"and there are {found}. Give each person a subfolder of photos. "
            "For tight crops in which no face is found, pass --aligned."
        )


def hold_out(people: Indices, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the photos of that share of the people.

    Each side gets at least two of the people who have several photos.
    """
    repeated, single = _shuffled(people, rng)
    count = int(np.clip(round(share * len(repeated)), 2, len(repeated) - 2))
    return np.isin(people, np.append(repeated[:count], single[: round(share * len(single))]))


def person_folds(people: Indices, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One mask of photos for each fold."""
    order = np.concatenate(_shuffled(people, rng))
    return [np.isin(people, order[fold::folds]) for fold in range(folds)]


def _shuffled(people: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    counts = np.bincount(people)
    repeated, single = np.flatnonzero(counts >= 2), np.flatnonzero(counts == 1)
    return rng.permutation(repeated), rng.permutation(single)
