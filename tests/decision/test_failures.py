import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.decision.failures import DAY_S, HOUR_S, WATCHING, Failures
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason
from tests.decision.doubles import ADA, STRANGER, Scenario, face

bursts = st.lists(
    st.tuples(st.sampled_from([0.05, 2, 59, 600, 3500, 40_000]), st.integers(1, 150)), max_size=5
)


def most_in_a_window(tries, window_s):
    return max(
        (
            sum(share for at, share in tries if 0 <= at - start < window_s)
            for start, _ in tries[::7]
        ),
        default=0,
    )


@given(bursts)
def test_no_pace_of_tries_beats_the_stated_bounds(bursts):
    failures, now, claims, attempts = Failures(DecisionOptions()), 0, [], []
    for pause_s, count in bursts:
        for _ in range(count):
            now += pause_s
            claims.append((now, failures.claim_share("ada", now)))
            attempts.append((now, failures.watching_share(now, 0) / 3))  # in visits
            failures.count("ada", now)
            failures.count(WATCHING, now)
    assert most_in_a_window(claims, HOUR_S) < 25
    assert most_in_a_window(claims, DAY_S) < 100
    assert most_in_a_window(attempts, HOUR_S) < 10
    assert most_in_a_window(attempts, DAY_S) < 30


def test_stepping_in_and_out_does_not_pay_and_a_member_is_still_tried():
    door = Scenario()
    for track in range(1, 200):
        door.show(face(STRANGER, track), frames=6)
        door.show(lost=(track,), frames=14)
    per_attempt = {request.track: request.identify_share for request in door.requests}
    assert len(door.decisions) == 199
    assert sum(per_attempt.values()) < 10 * 3
    door.show(face(ADA, 999), frames=2)
    assert door.reasons[-1] == "match"
    door.wait(DAY_S + 60)
    door.show(face(ADA, 1000), lost=(999,))
    assert door.requests[-1].identify_share == 1


def test_one_persons_failures_cost_nobody_else():
    failures = Failures(DecisionOptions())
    for _ in range(50):
        failures.count("ada", 0)
    assert (failures.claim_share("bob", 1), failures.watching_share(1, 0)) == (1, 1)


@pytest.mark.parametrize(
    ("later", "clock_set", "locked", "eased"),
    [
        (timedelta(seconds=10), True, True, False),
        (timedelta(days=-400), True, True, False),
        (timedelta(days=400), False, True, False),
        (timedelta(days=2), True, False, True),
    ],
)
def test_failures_outlive_a_restart_whatever_the_clock_says(later, clock_set, locked, eased):
    before, after = Failures(DecisionOptions()), Failures(DecisionOptions())
    then = Scenario().moment
    for _ in range(10):
        before.count("ada", then.monotonic)
        before.follow_run("ada", Reason.NO_MATCH, then.monotonic)
    now = replace(then, monotonic=3, wall=then.wall + later, clock_set=clock_set)
    after.restore(json.loads(json.dumps(before.saved(then))), now)
    assert after.locks_out("ada", 3) == locked
    assert after.claim_share("ada", 3) == (
        1 if eased else before.claim_share("ada", then.monotonic)
    )
