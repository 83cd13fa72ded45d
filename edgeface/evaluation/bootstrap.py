"""Error rates with confidence intervals from resampling people.

Photos of one person are not independent, so the bootstrap draws people, and a comparison counts
as often as its people were drawn. Row 0 of the weights is all ones, and gives the figure itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.evaluation.rates import Roc, roc_from_counts, steps
from edgeface.evaluation.trials import Trials

FALSE_ACCEPT_RATES = {"1e-2": 1e-2, "1e-3": 1e-3, "1e-4": 1e-4, "1e-5": 1e-5}
RESAMPLES = 200
MIN_PEOPLE_FOR_INTERVAL = 5
MIN_FALSE_ACCEPTS = 10
RESAMPLED_IMPOSTORS = 50_000
CHANCE = 0.45  # an equal error rate that is no better than a coin
CANNOT_SEPARATE = "This SVM and kernel cannot separate these faces: they do no better than chance."


@dataclass(frozen=True)
class Estimate:
    """A share, with its 95% interval. None where the data is too small."""

    value: float | None
    low: float | None = None
    high: float | None = None


def supports(impostors: int, rate: float) -> bool:
    return bool(impostors * rate >= MIN_FALSE_ACCEPTS)


def person_weights(people: int, seed: int) -> Floats:
    """[1 + RESAMPLES, people]: ones, and then how often each person is drawn in each resample."""
    draws = np.random.default_rng(seed).multinomial(people, np.full(people, 1 / people), RESAMPLES)
    return np.vstack([np.ones(people), draws])


def resample_roc(
    trials: Trials, curve: Roc, people: Indices, weights: Floats, rates: Mapping[str, float]
) -> dict[str, Floats]:
    """The EER, and the false rejects at each rate as `frr_at_<name>`, under each row of weights."""
    impostors = int((~trials.same).sum())
    kept, stands_for = _thinned(trials)
    first, second = people[kept.first], people[kept.second]
    levels = np.unique(kept.scores[kept.same])
    size = 2 * len(levels) + 1
    cells = steps(kept.scores, levels) + size * ~kept.same

    def measure(each: Roc) -> list[float]:
        return [each.equal_error_rate(), *each.false_rejects_at(np.array([*rates.values()]))]

    rows = np.full((len(weights), 1 + len(rates)), np.nan)
    rows[0] = measure(curve)
    for row, drawn in enumerate(weights[1:], 1):
        weight = stands_for * drawn[first] * np.where(first == second, 1, drawn[second])
        genuine, impostor = np.bincount(cells, weight, 2 * size).reshape(2, size)
        if genuine.any() and impostor.any():
            rows[row] = measure(roc_from_counts(genuine, impostor))
    rows[:, [False, *(not supports(impostors, rate) for rate in rates.values())]] = np.nan
    return dict(zip(["eer", *(f"frr_at_{name}" for name in rates)], rows.T, strict=True))


def resample_share(hits: np.ndarray, owners: Indices, weights: Floats) -> Floats:
    """The share of `hits` [n], whose people are `owners` [n], under each row of weights."""
    size = weights.shape[1]
    totals = weights @ np.bincount(owners, minlength=size)
    return weights @ np.bincount(owners, hits, size) / np.where(totals > 0, totals, np.nan)


def estimate(splits: Sequence[Floats], people: int) -> Estimate:
    """The mean over splits of one resampled figure, in which `people` were tested."""
    rows = np.ma.masked_invalid(splits)
    if np.ma.is_masked(rows[:, 0]):
        return Estimate(None)
    means = rows.mean(axis=0).compressed()
    value = float(means[0])
    if people < MIN_PEOPLE_FOR_INTERVAL or len(means) == 1:
        return Estimate(value)
    low, high = np.percentile(means[1:], [2.5, 97.5])
    # Resampling cannot show an error that never happened. The rule of three bounds it.
    high = 3 / people if value == 0 else max(high, value)
    low = 1 - 3 / people if value == 1 else min(low, value)
    return Estimate(value, float(low), float(high))


def _thinned(trials: Trials) -> tuple[Trials, Floats]:
    """All genuine trials, the highest impostors and a sample of the rest, with what each counts."""
    impostors = trials.scores[~trials.same]
    if len(impostors) <= 2 * RESAMPLED_IMPOSTORS:
        return trials, np.ones(len(trials.scores))
    cut = np.partition(impostors, -RESAMPLED_IMPOSTORS)[-RESAMPLED_IMPOSTORS]
    whole = trials.same | (trials.scores > cut)
    share = RESAMPLED_IMPOSTORS / (~whole).sum()
    keep = whole | (np.random.default_rng(0).random(len(whole), np.float32) < share)
    return trials.subset(keep), np.where(whole[keep], 1, 1 / share)
