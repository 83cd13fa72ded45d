from math import inf, nan
from pathlib import Path

import pytest
from pydantic import ValidationError

from edgeface.decision.issuer import Issuer
from edgeface.decision.options import DecisionOptions
from edgeface.decision.reasons import IN_WORDS
from edgeface.decision.records import Evidence, Match, Reason
from edgeface.decision.verdict import judge, prominent
from tests.decision.doubles import ADA, NOON, PHOTO_OF_ADA, STRANGER, look

both_modes = pytest.mark.parametrize("mode", ["verify", "identify"])


@both_modes
@pytest.mark.parametrize(
    ("looks", "reason"),
    [
        ([ADA], "match"),
        ([look(ada=1.0)], "match"),
        ([look(ada=0.999)], "no_match"),
        ([look(ada=50), STRANGER, STRANGER], "no_match"),
        ([look(ada=1.1), look(ada=1.1), look(ada=-1)], "no_match"),
        ([ADA, PHOTO_OF_ADA, ADA], "match"),
        ([PHOTO_OF_ADA] * 3, "not_live"),
        ([look(live=0.1)], "not_live"),
        ([PHOTO_OF_ADA, PHOTO_OF_ADA, ADA, look(ada=0.9), look(ada=0.9)], "not_live"),
        ([look(ada=9, live=0.1), *[look(ada=1.1)] * 3, look(ada=0)], "not_live"),
        ([Evidence((), None, 0.3)], "not_enrolled"),
        ([], "no_face"),
    ],
)
def test_the_ruling_on_a_run_of_looks(mode, looks, reason):
    assert judge(mode, looks).reason == reason


@both_modes
@pytest.mark.parametrize("number", [nan, inf, -inf])
@pytest.mark.parametrize("field", ["ada", "bob", "live"])
def test_a_number_that_is_not_finite_is_an_error(mode, number, field):
    assert judge(mode, [ADA, ADA, look(**{"ada": 2, field: number})]).reason == "error"


def test_a_sibling_can_badge_in_but_is_not_identified():
    close = [look(ada=1.5, bob=1.6)]
    assert judge("verify", close).reason == "match"
    assert judge("identify", close).reason == "ambiguous"


def test_a_claim_is_ambiguous_only_if_it_would_match_and_another_clearly_leads():
    assert judge("verify", [look(ada=1.2, bob=2)]).reason == "ambiguous"
    assert judge("verify", [look(ada=0, bob=2)]).reason == "no_match"


def test_looks_that_name_different_people_do_not_add_up():
    looks = [Evidence((Match(person, 3, 1),), None, 0.3) for person in ("ada", "bob")]
    assert judge("identify", looks).reason == "no_match"


def test_liveness_counts_as_passed_only_if_every_look_was_checked():
    assert judge("verify", [ADA, ADA]).liveness == "passed"
    assert judge("verify", [ADA, look(ada=2, live=None)]).liveness == "off"
    assert judge("verify", [PHOTO_OF_ADA]).liveness == "failed"


def test_a_match_that_skipped_the_access_check_is_no_accept():
    decision = Issuer("photo").decision("verify", judge("verify", [ADA]), NOON)
    assert (decision.decision, decision.reason) == ("reject", "error")


@pytest.mark.parametrize(
    ("widths", "nearest"), [([], None), ([50], 0), ([60, 100], 1), ([100, 90, 20], None)]
)
def test_the_prominent_face_is_clearly_the_largest(widths, nearest):
    assert prominent([(0, 0, width, width) for width in widths]) == nearest


@pytest.mark.parametrize("name", ["verify_false_accept_rate", "identify_false_accept_rate"])
def test_unsafe_rates_are_refused(name):
    with pytest.raises(ValidationError, match="allow_unsafe_rates"):
        DecisionOptions(**{name: 0.05})
    assert getattr(DecisionOptions(**{name: 0.05}, allow_unsafe_rates=True), name) == 0.05
    for rate in (0, -1, 0.6, nan):
        with pytest.raises(ValidationError):
            DecisionOptions(**{name: rate}, allow_unsafe_rates=True)


def test_every_reason_has_words():
    assert set(IN_WORDS) == set(Reason)


def test_the_docs_give_each_reason_in_the_same_words():
    page = (Path(__file__).parents[2] / "docs/decisions.md").read_text()
    assert [r for r, words in IN_WORDS.items() if f"| `{r}` | {words} |" not in page] == []
