from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.decision.access import Window
from edgeface.errors import EdgefaceError
from edgeface.gallery.hours import format_hours, parse_hours


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Mon – Fri  8:00 – 18:00", "mon-fri 08:00-18:00"),
        ("Monday to Friday: 9am to 5:30 PM", "mon-fri 09:00-17:30"),
        ("22:00-6:00", "daily 22:00-06:00"),
        ("9am-5am", "daily 9:00am-5:00am"),
        ("12:30pm-11am", "daily 12:30pm-11:00am"),
        ("fri-mon 18-0", "mon,fri-sun 18:00-24:00"),
        (
            "mo, we 8-12, 13-17;sun 12am-12pm",
            "mon,wed 08:00-12:00; mon,wed 13:00-17:00; sun 00:00-12:00",
        ),
        ("weekends 00:00-24:00", "sat-sun 00:00-24:00"),
        ("always", ""),
        (" ", ""),
    ],
)
def test_hours_as_people_write_them(text, meaning):
    assert format_hours(parse_hours(text)) == meaning


@pytest.mark.parametrize(
    "text",
    [
        "9-5",
        "9:00-5:00",
        "1-5pm",
        "mon",
        "8:00-8:00",
        "25:00-26:00",
        "8:60-9",
        "moon 8-9",
        "never",
        "13pm-2pm",
        "8-9 sat",
        "8-9;" * 999,
    ],
)
def test_unclear_hours_are_refused(text):
    with pytest.raises(EdgefaceError, match="Write them like"):
        parse_hours(text)


@pytest.mark.parametrize(
    ("text", "by_day", "by_night"),
    [
        ("8:00-12:00, 1:00-5:00", "1:00pm-5:00pm", "1:00am-5:00am"),
        ("08:00-12:00, 01:00-05:00", "1:00pm-5:00pm", "1:00am-5:00am"),
        ("mon-fri 1-5", "1:00pm-5:00pm", "1:00am-5:00am"),
        ("09:00-05:00", "9:00am-5:00pm", "9:00am-5:00am"),
        ("13:00-05:00", "1:00pm-5:00pm", "1:00pm-5:00am"),
        ("12-6", "12:00pm-6:00pm", "12:00pm-6:00am"),
        ("6-9", "6:00pm-9:00pm", "6:00am-9:00am"),
        ("2:00-17:00", "2:00pm-5:00pm", "2:00am-5:00pm"),
        ("18:00-12:00", "6:00pm-12:00am", "6:00pm-12:00pm"),
    ],
)
def test_what_could_be_the_afternoon_is_refused_with_both_meanings(text, by_day, by_night):
    with pytest.raises(EdgefaceError, match=f"Write {by_day} for the one, or {by_night} for"):
        parse_hours(text)
    stored, [night], [day] = (
        parse_hours(text, stored=True)[-1],
        *map(parse_hours, (by_night, by_day)),
    )
    assert (stored.opens, stored.closes) == (night.opens, night.closes) != (day.opens, day.closes)


@pytest.mark.parametrize(
    "text",
    ["22:00-06:00", "19:00-08:00", "06:00-09:00", "05:00-23:00", "00:00-05:00", "08:00-12:00"],
)
def test_plain_24_hour_times_are_taken_as_written(text):
    assert format_hours(parse_hours(text)) == f"daily {text}"


days = st.frozensets(st.integers(0, 6), min_size=1)
windows = st.builds(Window, days, st.integers(0, 1439), st.integers(1, 1440))


@given(st.lists(windows.filter(lambda window: window.opens != window.closes), max_size=4))
def test_written_hours_read_back_the_same(hours):
    assert parse_hours(format_hours(tuple(hours))) == tuple(hours)
    assert parse_hours(format_hours(tuple(hours), stored=True), stored=True) == tuple(hours)


@given(st.lists(st.sampled_from([*"-:,; 0129", "mon", "pm", "12", "24", "daily"])).map("".join))
def test_whatever_is_accepted_can_be_stored(text):
    hours = ()
    with suppress(EdgefaceError):
        hours = parse_hours(text)
    assert parse_hours(format_hours(hours)) == hours
