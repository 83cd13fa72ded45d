import numpy as np
import pytest

from edgeface.training import chunks, svm
from edgeface.training.fit import with_defaults
from edgeface.training.options import TrainingOptions
from edgeface.training.pairs import choose_pairs


def problem(different=10**9, **choices):
    rng = np.random.default_rng(1)
    people = rng.permutation(np.repeat(np.arange(25), 4))
    features = (0.4 * rng.normal(size=(25, 6))[people] + 0.13 * rng.normal(size=(100, 6))).astype(
        "f"
    )
    choices = {"tolerance": 1e-5, "chunk_pairs": 60, "cost": 1} | choices
    options = with_defaults(TrainingOptions(face_space="pixels", **choices))
    return choose_pairs(features, people, 10**9, different, rng), options, rng


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"same_weight": 4.0},
        {"different": 2000},
        {"differences": "one-way"},
        {"kernel": "polynomial", "differences": "absolute"},
    ],
)
def test_chunks_reach_the_decision_function_of_one_full_solve(choices, monkeypatch):
    monkeypatch.setattr(chunks, "PHOTOS_PER_BLOCK", 32)
    pairs, options, rng = problem(**choices)
    every = pairs.sample(10**9, 10**9, rng)
    full = svm.solve(pairs.differences(every), pairs.is_same(every), options)
    said = []
    chunked = chunks.solve_in_chunks(pairs, options, rng, said.append)

    assert len(said) > 2 and " 0 pairs still violate" in said[-1]
    assert chunked.estimator.shape_fit_[0] < full.estimator.shape_fit_[0] / 2
    unseen = full.inputs(0.4 * rng.normal(size=(500, 6)))
    expected = full.estimator.decision_function(unseen)
    assert expected.std() > 0.1
    np.testing.assert_allclose(chunked.estimator.decision_function(unseen), expected, atol=2e-3)


def test_the_batch_never_outgrows_its_limit_and_training_says_that_it_stopped(monkeypatch):
    monkeypatch.setattr(svm, "MAX_PAIRS", 80)
    pairs, options, rng = problem()
    said = []
    result = chunks.solve_in_chunks(pairs, options, rng, said.append)
    assert result.estimator.shape_fit_[0] <= 2 * 80
    assert "reached its limit" in said[-1]


def test_a_failing_solver_is_retried_a_bounded_number_of_times(monkeypatch):
    monkeypatch.setattr(svm, "MAX_ITERATIONS", 1)
    pairs, options, rng = problem()
    said = []
    with pytest.raises(svm.SolverError, match="did not converge"):
        chunks.solve_in_chunks(pairs, options, rng, said.append)
    assert len(said) == chunks.MAX_RETRIES
