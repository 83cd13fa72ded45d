"""Chunked training: a C-SVC over any number of pairs, in bounded memory.

Solve a batch, keep its support vectors, bring in the pairs that violate the margin, and repeat.
Once no pair outside the batch violates it, the solution is that of one solve over every pair.
"""

from collections.abc import Iterator

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.training.options import Say, TrainingOptions
from edgeface.training.pairs import Pairs
from edgeface.training.svm import SolverError, Svm, most_pairs, solve

MAX_ROUNDS = 40
MAX_RETRIES = 2
LISTED_PER_BLOCK = 50_000
PHOTOS_PER_BLOCK = 1000
# Pairs this close to the margin stay in the batch. Dropped, many would be back in the next round.
NEAR_MARGIN = 1.1


def solve_in_chunks(
    pairs: Pairs, options: TrainingOptions, rng: np.random.Generator, say: Say
) -> Svm:
    """Starts over from another random batch if the solver fails, a bounded number of times."""
    for _ in range(MAX_RETRIES):
        try:
            return _run_rounds(pairs, options, rng, say)
        except SolverError:
            say("The solver failed on this batch. Starting over from another.")
    return _run_rounds(pairs, options, rng, say)


def _run_rounds(pairs: Pairs, options: TrainingOptions, rng: np.random.Generator, say: Say) -> Svm:
    batch = pairs.sample(options.chunk_pairs // 2, options.chunk_pairs // 2, rng)
    for number in range(1, MAX_ROUNDS + 1):
        svm = solve(pairs.differences(batch), pairs.is_same(batch), options)
        near, violations = _nearest_outside(svm, pairs, batch)
        say(
            f"Round {number}: {len(svm.support_vectors):,} support vectors, "
            f"{violations:,} pairs still violate the margin."
        )
        if violations == 0:
            return svm
        keep = _margins(svm, pairs, batch) < NEAR_MARGIN
        keep[svm.support_pairs] = True
        room = most_pairs(options) - int(keep.sum())
        if room <= 0:
            break
        batch = np.concatenate([batch[keep], near[:room]])
    say("Training reached its limit before every pair was satisfied, and keeps the last solution.")
    return svm


def _nearest_outside(svm: Svm, pairs: Pairs, batch: Indices) -> tuple[Indices, int]:
    """A chunk of the worst pairs outside the batch, worst first, and the number of violations."""
    worst, worst_margins, violations = np.empty(0, np.int64), np.empty(0, np.float32), 0
    for ids, margins in _near_margin(svm, pairs):
        outside = ~np.isin(ids, batch)
        violations += int((margins[outside] < 1 - 2 * svm.options.tolerance).sum())
        worst = np.concatenate([worst, ids[outside]])
        worst_margins = np.concatenate([worst_margins, margins[outside]])
        order = np.argsort(worst_margins, kind="stable")[: svm.options.chunk_pairs]
        worst, worst_margins = worst[order], worst_margins[order]
    return worst, violations


def _near_margin(svm: Svm, pairs: Pairs) -> Iterator[tuple[Indices, Floats]]:
    """Block by block, the ids and margins of all the pairs that are near the margin or past it."""
    listed = pairs.same if pairs.different is None else np.append(pairs.same, pairs.different)
    for ids in np.array_split(listed, len(listed) // LISTED_PER_BLOCK + 1):
        margins = _margins(svm, pairs, ids)
        yield ids[margins < NEAR_MARGIN], margins[margins < NEAR_MARGIN]
    if pairs.different is None:
        yield from _every_different_near_margin(svm, pairs)


def _every_different_near_margin(svm: Svm, pairs: Pairs) -> Iterator[tuple[Indices, Floats]]:
    count, side = len(pairs.people), PHOTOS_PER_BLOCK
    for left in range(0, count, side):
        scorer = svm.scorer(pairs.features[left : left + side])
        for top in range(left, count, side):
            margins = -scorer(pairs.features[top : top + side])
            rows, columns = np.nonzero(margins < NEAR_MARGIN)
            first, second = columns + left, rows + top
            wanted = (first < second) & (pairs.people[first] != pairs.people[second])
            yield (first * count + second)[wanted], margins[rows, columns][wanted]


def _margins(svm: Svm, pairs: Pairs, ids: Indices) -> Floats:
    scores = svm.decide(pairs.differences(ids))
    return np.where(pairs.is_same(ids), scores, -scores)
