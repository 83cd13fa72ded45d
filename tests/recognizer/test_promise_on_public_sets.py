"""A short form of the accuracy benchmark, on people whom the shipped model never saw."""

import numpy as np
import pytest

from benchmarks.own_model import adapted, site_of
from benchmarks.sets import groups_of, photos_of
from benchmarks.trials import IDENTIFY, VERIFY, Trial
from edgeface.model.file import Model


def rate(counts):
    return np.divide(*sum(counts))


@pytest.mark.parametrize(
    ("name", "most"), [("gatech", 0.01), ("orl", 0.02), ("lfw", 0.04), ("yale-b frontal", 0.03)]
)
def test_strangers_stay_out_and_members_get_in(data_dir, weights_dir, name, most):
    photos = photos_of(name)
    draws = [Trial(Model(), photos, photos, 3, seed) for seed in range(5)]
    assert rate(draw.false_claims() for draw in draws) <= VERIFY
    assert rate(draw.strangers_named() for draw in draws) <= IDENTIFY
    assert rate(draw.members_refused() for draw in draws) <= most


def test_children_are_not_taken_for_each_other(data_dir, weights_dir):
    groups = groups_of("int8")
    for children in groups["Age 0-2"], groups["Age 3-9"]:
        assert rate([Trial(Model(), children, children, 1).false_claims()]) <= VERIFY
        among_30 = Trial(Model(), children[:30], children[30:], 1)
        assert rate([among_30.strangers_named()]) <= IDENTIFY


def test_a_model_adapted_to_harsh_light_refuses_far_fewer(data_dir, weights_dir):
    old, new, false_claims = [], [], []
    for seed in range(5):  # one draw has too few comparisons to show the rate
        known, unseen, others = site_of(photos_of("yale-b"), seed)
        model = adapted(Model(), known)
        old.append(Trial(Model(), known, unseen, 3).members_refused())
        new.append(Trial(model, known, unseen, 3).members_refused())
        false_claims += [Trial(model, known, others, n).false_claims() for n in (1, 3, 8)]
    assert rate(new) <= 0.6 * rate(old)
    assert rate(false_claims) <= VERIFY
