"""Which pairs of photos the SVM learns from. The pair i < j of N photos has the id i·N + j."""

from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError

MAX_PHOTOS_PER_PERSON = 200  # bounds the same-person pairs that are listed before choosing


@dataclass(frozen=True)
class Pairs:
    features: Floats  # [N,K]
    people: Indices  # [N]
    same: Indices
    different: Indices | None  # None: all of them, which can be too many to list

    @property
    def different_count(self) -> int:
        return count_different(self.people) if self.different is None else len(self.different)

    def photos(self, ids: Indices) -> tuple[Indices, Indices]:
        return np.divmod(ids, len(self.people))

    def differences(self, ids: Indices) -> Floats:
        first, second = self.photos(ids)
        return self.features[first] - self.features[second]

    def is_same(self, ids: Indices) -> np.ndarray:
        first, second = self.photos(ids)
        return self.people[first] == self.people[second]

    def sample(self, same: int, different: int, rng: np.random.Generator) -> Indices:
        """The ids of up to that many pairs of each kind."""
        if self.different is None:
            others = sample_different(self.people, different, rng)
        else:
            others = rng.permutation(self.different)[:different]
        return np.concatenate([rng.permutation(self.same)[:same], others])


def choose_pairs(
    features: Floats, people: Indices, same: int, different: int, rng: np.random.Generator
) -> Pairs:
    """Up to that many pairs of each kind."""
    same_ids, available = sample_same(people, same, rng), count_different(people)
    if len(same_ids) == 0 or available == 0:
        raise EdgefaceError(
            "Too few people to train: it takes two, and two photos of at least one of them."
        )
    different_ids = sample_different(people, different, rng) if different < available else None
    return Pairs(features, people, same_ids, different_ids)


def count_different(people: Indices) -> int:
    return (len(people) ** 2 - int(np.square(np.bincount(people)).sum())) // 2


def photos_by_person(people: Indices) -> list[Indices]:
    order = np.argsort(people, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(people[order])) + 1)


def in_turns(groups: list[Indices], rng: np.random.Generator) -> Indices:
    """Everything in the groups, shuffled so that each gives one item before any gives another."""
    turns = np.concatenate([rng.permutation(len(group)) + rng.random() for group in groups])
    return np.concatenate(groups)[np.argsort(turns, kind="stable")]


def sample_same(people: Indices, limit: int, rng: np.random.Generator) -> Indices:
    """Spread evenly over people, so that whoever has most photos does not dominate."""
    groups: list[Indices] = []
    for photos in photos_by_person(people):
        photos = np.sort(rng.permutation(photos)[:MAX_PHOTOS_PER_PERSON])
        first, second = np.triu_indices(len(photos), 1)
        groups.append(photos[first] * len(people) + photos[second])
    return np.sort(in_turns(groups, rng)[:limit])


def sample_different(people: Indices, limit: int, rng: np.random.Generator) -> Indices:
    """Uniform and without repeats."""
    order = np.argsort(people, kind="stable")
    # In that order, a photo's partners are all the photos after the end of its own person.
    ends = np.searchsorted(people[order], people[order], side="right")
    starts = np.concatenate([[0], np.cumsum(len(people) - ends)])
    drawn = rng.choice(starts[-1], min(limit, starts[-1]), replace=False)
    rows = np.searchsorted(starts, drawn, side="right") - 1
    first, second = order[rows], order[ends[rows] + drawn - starts[rows]]
    return np.sort(np.minimum(first, second) * len(people) + np.maximum(first, second))
