from contextlib import suppress
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.gallery.dates import (
    DateOrder,
    evident_order,
    parse_date,
    parse_date_cell,
    parse_moment,
)
from tests.gallery.samples import NOON


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-04",
        "2027/3/4",
        "20270304",
        "04.03.2027",
        "4.3.27",
        "4-Mar-27",
        "March 4th, 2027",
        "Thursday, 4 March 2027",
        "2027-03-04 00:00:00",
        "2027-03-04T00:00:00Z",
    ],
)
def test_clear_dates(text):
    assert parse_date_cell(text, None, is_end=True) == date(2027, 3, 4)


def test_a_time_of_day_is_kept_even_at_midnight():
    assert parse_date("4 Mar 2027 5:30 PM") == datetime(2027, 3, 4, 17, 30)
    assert parse_date("2027-03-04T00:00:00") == datetime(2027, 3, 4)
    assert parse_date_cell("2027-03-04 00:00", None, is_end=True) == datetime(2027, 3, 4)
    assert parse_date_cell("4.3.27 23:59", None, is_end=False) == datetime(2027, 3, 4, 23, 59)
    for text in "2027-03-04 5:30", "2027-03-04 24:00", "2027-03-04T17:30Z", "2027-03-04 13:00pm":
        with pytest.raises(EdgefaceError, match="no clear time of day"):
            parse_date(text)


@pytest.mark.parametrize(
    "text", ["04/03/2027", "27/03/04", "46450", "2027-02-30", "2027-03-04 15:00+02:00"]
)
def test_unclear_dates_are_refused(text):
    with pytest.raises(EdgefaceError, match="year-month-day"):
        parse_date(text)


def test_an_order_settles_slashed_dates():
    assert parse_date("4/3/27", DateOrder.DMY) == parse_date("3/4/2027", DateOrder.MDY)
    assert evident_order(["04/03/2027", "31/03/2027", "2027-01-01", ""]) == DateOrder.DMY
    assert evident_order(["03/31/2027", "31/03/2027"]) is None


@given(st.dates(date(1970, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%F"]))
def test_a_date_is_read_rightly_or_not_at_all(day, layout):
    with suppress(EdgefaceError):
        assert parse_date(day.strftime(layout)) == day


@given(st.text("0123456789-/.: TZ+marh", max_size=24))
def test_any_text_is_a_time_or_a_clear_error(text):
    with suppress(EdgefaceError):
        assert isinstance(parse_date(text), date | None)
    with suppress(EdgefaceError):
        assert parse_moment(text, NOON).tzinfo


def test_moments():
    assert parse_moment("2h", NOON) == NOON - timedelta(hours=2)
    assert parse_moment("2027-03-01T12:00:00Z", NOON) == NOON
    assert parse_moment("2027-03-01", NOON, day_end=True) == datetime(2027, 3, 2).astimezone()
