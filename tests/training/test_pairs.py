from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeface.training.pairs import count_different, sample_different, sample_same
from edgeface.training.people import hold_out, person_folds

owners = st.lists(st.integers(0, 6), min_size=1, max_size=25).map(np.array)


@given(owners, st.integers(1, 400))
def test_samples_are_distinct_pairs_of_the_right_kind(people, limit):
    count, rng = len(people), np.random.default_rng(0)
    every = {i * count + j: people[i] == people[j] for i, j in combinations(range(count), 2)}
    for sample, kind in ((sample_same, True), (sample_different, False)):
        wanted = {pair for pair, same in every.items() if same == kind}
        drawn = sample(people, limit, rng)
        assert len(set(drawn)) == len(drawn) == min(limit, len(wanted))
        assert set(drawn) <= wanted
    assert count_different(people) == len(wanted)


def test_someone_with_many_photos_does_not_crowd_out_the_others():
    people = np.repeat([0, 1, 2], [100, 5, 5])
    first = sample_same(people, 30, np.random.default_rng(0)) // len(people)
    assert np.bincount(people[first]).tolist() == [10, 10, 10]


@given(st.lists(st.integers(1, 4), max_size=20), st.floats(0.01, 0.99))
def test_nobody_is_on_both_sides_and_each_side_can_form_pairs(counts, share):
    counts = [2, 2, 3, 3, *counts]
    people = np.repeat(np.arange(len(counts)), counts)
    held = hold_out(people, share, np.random.default_rng(0))
    assert not set(people[held]) & set(people[~held])
    assert all((np.bincount(people[side]) >= 2).sum() >= 2 for side in (held, ~held))


@given(owners)
def test_each_person_is_in_exactly_one_fold(people):
    folds = person_folds(people, 3, np.random.default_rng(0))
    assert (np.sum(folds, axis=0) == 1).all()
    assert sum(len(set(people[fold])) for fold in folds) == len(set(people))
