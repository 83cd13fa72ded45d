"""The rates against scikit-learn's ROC functions, and the intervals against known truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve, top_k_accuracy_score

from edgeface.evaluation import bootstrap, trials
from edgeface.evaluation.baselines import Distance
from edgeface.evaluation.bootstrap import Estimate, estimate, person_weights, resample_roc
from edgeface.evaluation.rates import ranks, right_across_folds, roc
from edgeface.evaluation.trials import all_pairs

tied_scores = st.lists(st.integers(-8, 8), min_size=1, max_size=60).map(np.float32)
PLAIN = Distance(lambda vectors: vectors)


def by_scikit_learn(scores, same, rate, weights=None):
    accepts, hits, _ = roc_curve(same, scores, sample_weight=weights, drop_intermediate=False)
    equal_error_rate = np.interp(0, accepts + hits - 1, accepts)
    return equal_error_rate, 1 - hits[accepts <= rate + 1e-12].max()


def crowd(seed, people=30, photos=4):
    rng, owners = np.random.default_rng(seed), np.repeat(np.arange(people), photos)
    noise = rng.uniform(0.2, 1.2, (people, 1))[owners] * rng.normal(size=(len(owners), 6))
    return (rng.normal(size=(people, 6))[owners] + noise).astype("f"), owners


@given(tied_scores, tied_scores, st.sampled_from([0, 0.01, 0.1, 0.25, 0.5, 1]))
def test_rates_match_scikit_learn_ties_included(genuine, impostor, rate):
    same = np.repeat([True, False], [len(genuine), len(impostor)])
    curve = roc(genuine, impostor)
    expected = by_scikit_learn(np.append(genuine, impostor), same, rate)
    assert (curve.equal_error_rate(), curve.false_rejects_at(rate)) == pytest.approx(expected)


def test_a_constant_score_is_chance():
    assert roc(np.zeros(5), np.zeros(50)).equal_error_rate() == 0.5
    assert ranks(np.zeros((1, 4)), np.array([0])).tolist() == [4]


@pytest.mark.parametrize("k", [1, 5])
def test_ranks_match_scikit_learn(k):
    scores, mates = np.random.default_rng(0).normal(size=(200, 10)), np.arange(200) % 10
    assert np.mean(ranks(scores, mates) <= k) == top_k_accuracy_score(mates, scores, k=k)


def test_a_folds_threshold_comes_from_the_other_folds():
    scores, same = np.array([1.0, 3, 11, 13]), np.array([False, True, False, True])
    right = right_across_folds(scores, same, np.array([0, 0, 1, 1]))
    assert right.tolist() == [True, False, False, True]


def test_every_pair_is_scored_once_across_blocks(monkeypatch):
    monkeypatch.setattr(trials, "PHOTOS_PER_BLOCK", 50)
    vectors, owners = crowd(0)
    scored = all_pairs(PLAIN, vectors, owners, np.array([[7, 2]]))
    pairs = set(zip(scored.first, scored.second, strict=True))
    assert len(pairs) == len(scored.scores) == 120 * 119 // 2 - 16
    assert (8, 28) not in pairs
    expected = PLAIN.score(vectors[scored.first], vectors[scored.second])
    np.testing.assert_allclose(scored.scores, expected, atol=1e-4)


def test_past_the_limit_only_different_person_pairs_are_sampled(monkeypatch):
    monkeypatch.setattr(trials, "MAX_DIFFERENT_PAIRS", 1000)
    same = all_pairs(PLAIN, *crowd(0)).same
    assert same.sum() == 180 and 900 < (~same).sum() < 1100


@pytest.mark.parametrize(("kept", "tolerance"), [(50_000, 1e-9), (1000, 0.02)])
def test_a_resample_is_the_roc_weighted_by_people(monkeypatch, kept, tolerance):
    monkeypatch.setattr(bootstrap, "RESAMPLED_IMPOSTORS", kept)
    vectors, owners = crowd(1)
    scored, weights = all_pairs(PLAIN, vectors, owners), person_weights(30, 0)[:4]
    rows = resample_roc(scored, scored.roc(), owners, weights, {"a": 0.01, "b": 1e-4})
    for row, drawn in enumerate(weights):
        first, second = drawn[owners[scored.first]], drawn[owners[scored.second]]
        weight = np.where(scored.same, first, first * second)
        expected = by_scikit_learn(scored.scores, scored.same, 0.01, weight)
        assert (rows["eer"][row], rows["frr_at_a"][row]) == pytest.approx(expected, abs=tolerance)
    assert estimate([rows["frr_at_b"]], 30) == Estimate(None)


def test_intervals_cover_the_rate_of_the_whole_population():
    truth = all_pairs(PLAIN, *crowd(999, people=600)).roc().equal_error_rate()
    covered = 0
    for seed in range(20):
        vectors, owners = crowd(seed)
        scored = all_pairs(PLAIN, vectors, owners)
        rows = resample_roc(scored, scored.roc(), owners, person_weights(30, seed), {})
        interval = estimate([rows["eer"]], 30)
        assert interval.high - interval.low < 0.25
        covered += interval.low <= truth <= interval.high
    assert covered >= 17


def test_no_errors_is_not_reported_as_certainty():
    assert estimate([np.zeros(201)], 30) == Estimate(0, 0, 0.1)
    assert estimate([np.ones(201)], 30) == Estimate(1, 0.9, 1)
    assert estimate([np.zeros(201)], 3) == Estimate(0)
