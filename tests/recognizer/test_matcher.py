import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeface.decision.options import DecisionOptions
from edgeface.model.file import Model
from edgeface.model.scoring import unit
from edgeface.recognizer import matcher as module
from edgeface.recognizer.matcher import (
    Matcher,
    Rates,
    References,
    may_learn,
    same_face,
    same_person,
)
from edgeface.recognizer.operating_point import OperatingPoint
from tests.training.synthetic import crowded_strangers

MODEL = Model()
RATES = Rates(1e-4, 1e-3)


def photos(person, count=1, seed=0):
    centre = unit(np.random.default_rng(person).normal(size=128))
    noise = unit(np.random.default_rng([person, seed, 1]).normal(size=(count, 128)))
    return (13 * unit(centre + 0.5 * noise)).astype("f")


def references(person, enrolled, learned):
    return References(photos(person, enrolled), photos(person, learned, 1)) if enrolled else None


change = st.dictionaries(st.integers(0, 14), st.tuples(st.integers(0, 3), st.integers(0, 2)))


@settings(max_examples=25, deadline=None)
@given(st.lists(change, max_size=6))
def test_any_changes_give_what_a_fresh_matcher_would(changes):
    probes, matcher, state = np.concatenate([photos(n, 1, 2) for n in range(4)]), Matcher(MODEL), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "MOST_IN_BLOCK", 4)
        for step in changes:
            earlier, ids = matcher, matcher.ids
            people = {str(who): references(who, *counts) for who, counts in step.items()}
            matcher, state = matcher.changed(people), state | people
            assert len(earlier) == len(ids) and all(each in earlier for each in ids)
    assert sorted(matcher.ids) == sorted(who for who in state if state[who])
    fresh = Matcher(MODEL).changed({who: state[who] for who in matcher.ids}).compare(probes, 1e-4)
    for ours, theirs in zip(
        vars(matcher.compare(probes, 1e-4)).values(), vars(fresh).values(), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    for column, who in enumerate(matcher.ids):
        match = matcher.evidence(probes[0], RATES, who).claimed
        expected = fresh.scores[0, column], fresh.thresholds[0, column]
        assert (match.score, match.threshold) == pytest.approx(expected, abs=1e-3)


def test_the_daemon_shares_its_rates_among_tries_and_members():
    matcher = Matcher(MODEL).changed({str(n): References(photos(n)) for n in range(10)})
    rates, (probe,) = OperatingPoint(MODEL, DecisionOptions()).per_attempt, photos(0, 1, 5)
    evidence = matcher.evidence(probe, rates, "0")
    for match, rate in (evidence.claimed, 1e-4 / 2), (evidence.ranked[0], 1e-3 / 2 / 3 / 10):
        assert match.threshold == pytest.approx(matcher.compare(probe[None], rate).thresholds[0, 0])
        assert match.person_id == "0" and match.margin > 0


def test_faces_that_crowd_together_are_not_called_one_person():
    children = crowded_strangers(MODEL, 60)
    matcher = Matcher(MODEL).changed({str(n): References(children[n : n + 1]) for n in range(30)})
    assert (same_person(MODEL, children) & ~np.eye(60, dtype=bool)).mean() < 3e-3
    for child in children[30:]:
        assert not matcher.duplicates(child[None]) and not same_face(MODEL, children[:1], child)
        assert matcher.evidence(child, RATES).ranked[0].margin < 0


def test_one_person_is_found_again():
    matcher = Matcher(MODEL).changed({str(n): References(photos(n, 2)) for n in range(5)})
    again = photos(3, 3, 1)
    assert matcher.duplicates(again) == ["3"] and matcher.duplicates(again, but="3") == []
    assert same_person(MODEL, again).all() and same_face(MODEL, again[:2], again[2])


def test_only_something_new_that_matches_the_enrolled_photos_is_learned():
    held = References(photos(1), photos(2))
    assert may_learn(MODEL, held, photos(1, 1, 7)[0])
    assert not may_learn(MODEL, held, held.enrolled[0])
    assert not may_learn(MODEL, held, photos(2, 1, 7)[0])
    assert not may_learn(MODEL, held, np.full(128, np.nan, "f"))


def test_no_learned_vector_lets_in_someone_unlike_the_enrolled_photos():
    matcher = Matcher(MODEL).changed({"Ada": References(photos(1), photos(2, 4))})
    assert not matcher.compare(photos(2, 20, 1), 1e-4).accepted.any()
    assert matcher.evidence(photos(2)[0], RATES, "Ada").claimed.margin < 0
