"""What every scorer of faces shares. Higher scores mean more alike."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from edgeface.arrays import Floats, Indices

Scorer = Callable[[Floats], Floats]
"""Probes [M,K] to their scores [M,P] against a fixed gallery of P templates."""

PAIRS_PER_BLOCK = 2048


class Scoring(Protocol):
    """A model, in a file or fresh from training."""

    def project(self, vectors: Floats) -> Floats: ...

    def fuse(self, features: Floats, owners: Indices) -> Floats: ...

    def score(self, templates: Floats, probes: Floats) -> Floats: ...

    def scorer(self, templates: Floats) -> Scorer: ...


def unit(rows: Floats) -> Floats:
    """Each row at length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(lengths == 0, 1, lengths)


def fuse(features: Floats, owners: Indices, to_unit: bool) -> Floats:
    """The mean of each owner's features [N,K]: one row for each distinct owner, in rising order."""
    if len(features) == 0:
        return np.asarray(features, np.float32)
    order = np.argsort(owners, kind="stable")
    _, starts, counts = np.unique(np.asarray(owners)[order], return_index=True, return_counts=True)
    means = (np.add.reduceat(features[order], starts) / counts[:, None]).astype(np.float32)
    return unit(means) if to_unit else means


def pairwise_scorer(score: Callable[[Floats, Floats], Floats], templates: Floats) -> Scorer:
    """A gallery scorer for kernels that do not factorise: one pair at a time, in blocks."""

    def scores(probes: Floats) -> Floats:
        flat = np.empty(len(probes) * len(templates), np.float32)
        for start in range(0, flat.size, PAIRS_PER_BLOCK):
            at = np.arange(start, min(start + PAIRS_PER_BLOCK, flat.size))
            flat[at] = score(templates[at % len(templates)], probes[at // len(templates)])
        return flat.reshape(len(probes), len(templates))

    return scores
