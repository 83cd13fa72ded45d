"""Faces as a model compares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeface.arrays import Floats

NEAREST_CENTRES = 3


@dataclass(frozen=True, eq=False)
class Templates:
    """A row for each person, with what their threshold depends on. A probe is one of one photo."""

    features: Floats  # [P,K]
    photos: Floats  # [P]
    quality: Floats  # [P] the mean length of their vectors
    crowding: Floats  # [P] how much the general population resembles them
    guarded: "Templates | None" = None  # the same people, as the model's guard sees them

    def __getitem__(self, rows: Any) -> "Templates":
        return Templates(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]

    @staticmethod
    def join(parts: Sequence["Templates"]) -> "Templates":
        *arrays, guarded = zip(*(vars(part).values() for part in parts), strict=True)
        features, photos, quality, crowding = map(np.concatenate, arrays)
        return Templates(
            features, photos, quality, crowding, guarded[0] and Templates.join(guarded)
        )


def crowding(features: Floats, centres: Floats) -> Floats:
    """Each face's mean cosine to the people of its nearest few neighbourhoods.

    A centre is the mean of one neighbourhood's features.
    """
    nearest = np.partition(features @ centres.T, -NEAREST_CENTRES)[:, -NEAREST_CENTRES:]
    return nearest.mean(axis=1)
