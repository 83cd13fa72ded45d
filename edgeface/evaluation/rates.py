"""Error rates as pure functions of scores. A score equal to the threshold is accepted."""

from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats, Indices


@dataclass(frozen=True)
class Roc:
    """The corners of the curve, from accepting everything to rejecting everything."""

    false_accepts: Floats  # falls from 1 to 0
    false_rejects: Floats  # rises from 0 to 1

    def equal_error_rate(self) -> float:
        """Where the line through the corners crosses the diagonal."""
        gaps = self.false_rejects - self.false_accepts
        return float(np.interp(0, gaps, self.false_rejects))

    def false_rejects_at(self, false_accept_rate: Floats | float) -> Floats:
        """The fewest false rejects of any threshold that keeps the rate."""
        allowed = np.asarray(false_accept_rate) * (1 + 1e-9)
        return self.false_rejects[np.searchsorted(-self.false_accepts, -allowed)]


def roc(genuine: Floats, impostor: Floats) -> Roc:
    levels = np.unique(genuine)
    size = 2 * len(levels) + 1
    return roc_from_counts(
        np.bincount(steps(genuine, levels), minlength=size),
        np.bincount(steps(impostor, levels), minlength=size),
    )


def steps(scores: Floats, levels: Floats) -> Indices:
    """2k + 1 for a score equal to the k-th level, and 2k for one between it and the level below.

    With the genuine scores as levels, this is all that the ROC needs to know of a score.
    """
    below = np.searchsorted(levels, scores)
    return 2 * below + (levels[np.minimum(below, len(levels) - 1)] == scores)


def roc_from_counts(genuine: Floats | Indices, impostor: Floats | Indices) -> Roc:
    """From the number, or the weight, of the scores on each step."""
    rejected = np.append(0, np.cumsum(genuine))
    accepted = np.append(np.cumsum(impostor[::-1])[::-1], 0)
    return Roc(accepted / accepted[0], rejected / rejected[-1])


def ranks(scores: Floats, mates: Indices) -> Indices:
    """The place of each probe's own person among its scores [M,P]. A tie counts against it."""
    own = scores[np.arange(len(scores)), mates]
    return (scores >= own[:, None]).sum(axis=1)


def right_across_folds(scores: Floats, same: np.ndarray, folds: Indices) -> np.ndarray:
    """LFW's measure: which pairs are judged rightly at the best threshold of the other folds."""
    right = np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        inside = folds == fold
        threshold = _most_accurate_threshold(scores[~inside], same[~inside])
        right[inside] = (scores[inside] >= threshold) == same[inside]
    return right


def _most_accurate_threshold(scores: Floats, same: np.ndarray) -> float:
    levels = np.unique(scores[np.isfinite(scores)]).astype(np.float64)
    thresholds = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    wrongly_rejected = np.searchsorted(np.sort(scores[same]), thresholds)
    rightly_rejected = np.searchsorted(np.sort(scores[~same]), thresholds)
    return float(thresholds[np.argmax(rightly_rejected - wrongly_rejected)])
