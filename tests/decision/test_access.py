import time
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.decision.access import Access, Window
from edgeface.decision.records import Reason

FRIDAY_NIGHT = (Window(frozenset({4}), 22 * 60, 2 * 60),)


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def allowed(access, moment):
    return access.refusal(datetime.fromisoformat(moment), clock_set=True) is None


def test_both_dates_are_inclusive_and_local(berlin):
    access = Access(start=date(2027, 3, 1), end=date(2027, 3, 5))
    assert not allowed(access, "2027-02-28T22:59:59Z")
    assert allowed(access, "2027-02-28T23:00:00Z")
    assert allowed(access, "2027-03-05T22:59:59Z")
    assert not allowed(access, "2027-03-05T23:00:00Z")


def test_hours_cross_midnight_and_follow_summer_time(berlin):
    access = Access(hours=FRIDAY_NIGHT)
    assert not allowed(access, "2027-03-05T01:00+01:00")
    assert not allowed(access, "2027-03-05T20:30Z")
    assert allowed(access, "2027-07-02T20:30Z")
    assert allowed(access, "2027-03-06T01:59+01:00")
    assert not allowed(access, "2027-03-06T02:00+01:00")
    assert not allowed(access, "2027-03-06T23:00+01:00")


@pytest.mark.parametrize(
    ("access", "refusal"),
    [
        (Access(), None),
        (Access(enabled=False), Reason.NOT_ALLOWED),
        (Access(start=date.min), Reason.CLOCK_UNSET),
        (Access(end=date.max), Reason.CLOCK_UNSET),
        (Access(hours=FRIDAY_NIGHT), Reason.CLOCK_UNSET),
    ],
)
def test_dates_and_hours_fail_closed_without_a_clock(access, refusal):
    assert access.refusal(datetime(2027, 3, 5, 23, tzinfo=UTC), clock_set=False) == refusal


@given(st.integers(0, 6), st.integers(0, 47), st.integers(1, 47))
def test_a_window_is_open_from_its_start_for_its_length(day, start, length):
    window = Window(frozenset({day}), start * 30, (start + length) * 30 % 1440 or 1440)
    opening = datetime(2027, 3, 1) + timedelta(days=day, minutes=start * 30)
    week = [window.holds(opening + timedelta(minutes=30 * step)) for step in range(7 * 48)]
    assert week == [True] * length + [False] * (7 * 48 - length)


def test_a_weekend_guest_starts_and_ends_at_a_time_of_day(berlin):
    access = Access(start=datetime(2027, 3, 5, 18), end=datetime(2027, 3, 7, 11))
    times = ["05T17:59", "05T18:00", "07T10:59", "07T11:00"]
    assert [allowed(access, f"2027-03-{at}+01:00") for at in times] == [False, True, True, False]


def test_access_that_has_ended_does_not_return_when_the_clocks_go_back(berlin):
    access = Access(end=datetime(2027, 10, 31, 2, 30))
    assert allowed(access, "2027-10-31T02:15+02:00")
    assert not allowed(access, "2027-10-31T02:15+01:00")


def test_someone_with_doors_passes_no_other():
    now, access = datetime.now(UTC), Access(doors=("front",))
    refusals = [access.refusal(now, False, door) for door in ("front", "back", None)]
    assert refusals == [None, Reason.NOT_ALLOWED, Reason.NOT_ALLOWED]
    assert Access().refusal(now, False, "back") is None


def test_hours_follow_a_new_time_zone_without_a_restart(berlin, monkeypatch):
    access = Access(hours=FRIDAY_NIGHT)
    assert allowed(access, "2027-03-05T22:00Z")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        assert not allowed(access, "2027-03-05T22:00Z")
