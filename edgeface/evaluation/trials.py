"""Scored comparisons between photos."""

from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.evaluation.rates import Roc, roc
from edgeface.model.scoring import Scoring
from edgeface.training.pairs import count_different

PHOTOS_PER_BLOCK = 500
MAX_DIFFERENT_PAIRS = 20_000_000
NO_DOUBTS = np.empty((0, 2), int)


@dataclass(frozen=True)
class Trials:
    scores: Floats  # [n]
    first: Indices  # [n] rows of the face set
    second: Indices  # [n]
    same: np.ndarray  # [n] bool

    def subset(self, which: np.ndarray) -> "Trials":
        return Trials(self.scores[which], self.first[which], self.second[which], self.same[which])

    def roc(self) -> Roc:
        return roc(self.scores[self.same], self.scores[~self.same])


def all_pairs(
    method: Scoring, vectors: Floats, people: Indices, doubtful: Indices = NO_DOUBTS
) -> Trials:
    """Every pair of photos once. Past `MAX_DIFFERENT_PAIRS`, those of two people are sampled."""
    features, rng, parts = method.project(vectors), np.random.default_rng(0), []
    share = MAX_DIFFERENT_PAIRS / max(count_different(people), 1)
    blocks = np.array_split(np.arange(len(people)), len(people) // PHOTOS_PER_BLOCK + 1)
    for number, firsts in enumerate(blocks):
        scorer = method.scorer(features[firsts])
        for seconds in blocks[number:]:
            part = from_matrix(scorer(features[seconds]), firsts, seconds, people, doubtful)
            drawn = part.same | (rng.random(len(part.same)) < share)
            parts.append(part.subset(drawn & (part.first < part.second)))
    columns = zip(*((p.scores, p.first, p.second, p.same) for p in parts), strict=True)
    return Trials(*map(np.concatenate, columns))


def from_matrix(
    scores: Floats, gallery: Indices, probes: Indices, people: Indices, doubtful: Indices
) -> Trials:
    """Scores [M,P] of the photos `probes` [M] against the photos `gallery` [P]."""
    rows, columns = np.nonzero(~doubted(people[probes], people[gallery], doubtful))
    first, second = gallery.astype(np.int32)[columns], probes.astype(np.int32)[rows]
    return Trials(scores[rows, columns], first, second, people[first] == people[second])


def doubted(rows: Indices, columns: Indices, doubtful: Indices) -> np.ndarray:
    """A mask [M,P] of where two people are among the pairs `doubtful` [n,2], in either order."""
    mask = np.zeros((len(rows), len(columns)), bool)
    for one, other in np.concatenate([doubtful, doubtful[:, ::-1]]):
        mask[np.ix_(rows == one, columns == other)] = True
    return mask
