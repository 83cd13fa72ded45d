"""A short form of the accuracy benchmark, on people whom the shipped model never saw."""

import numpy as np
import pytest

from benchmarks.accuracy import IDENTIFY, VERIFY
from benchmarks.sets import photos_of
from benchmarks.trials import Scored, Trial
from edgeface.model.file import Model


@pytest.mark.parametrize(
    ("name", "least"), [("gatech", 0.99), ("orl", 0.98), ("lfw", 0.92), ("yale-b frontal", 0.95)]
)
def test_strangers_stay_out_and_members_get_in(data_dir, weights_dir, name, least):
    photos = photos_of(name)
    draws = [Scored(Trial(photos, photos, 3, seed), Model()) for seed in range(5)]
    each_rate = IDENTIFY / len(draws[0].trial.people)
    members = sum(len(draw.trial.members) for draw in draws)
    assert np.mean([draw.false_accepts(VERIFY).mean() for draw in draws]) <= VERIFY
    assert np.mean([draw.false_accepts(each_rate).any(axis=1).mean() for draw in draws]) <= IDENTIFY
    assert sum(draw.members_accepted("verify", VERIFY) for draw in draws) >= least * members
    assert sum(draw.members_accepted("identify", each_rate) for draw in draws) >= least * members
