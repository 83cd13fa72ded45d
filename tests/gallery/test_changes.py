from contextlib import suppress
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import (
    ConflictError,
    as_record,
    as_text,
    changed,
    from_record,
    takes_access_away,
    why_not_allowed,
)
from edgeface.gallery.people import NotEnrolledError, new_person
from edgeface.gallery.store import Gallery
from tests.gallery.samples import enrol

TYPED = {
    "badges": "00124; 00125",
    "member_id": "M-1",
    "start": "2027-03-05 18:00",
    "end": "2027-03-31",
    "hours": "tue 09:00-13:00",
    "doors": "front,back",
}
ADA = changed(new_person("Ada"), TYPED)


@pytest.fixture
def gallery(state_dir):
    gallery = Gallery(state_dir)
    enrol(gallery, "Ada")
    gallery.update("Ada", **TYPED)
    return gallery


def form(person, **edits):
    return {c: cell for c, cell in as_text(person).items() if c not in ("id", "faces")} | edits


def test_update_takes_the_text_of_the_command_line(gallery):
    ada = gallery.get("Ada")
    assert (ada.badges, ada.access.doors) == (("00124", "00125"), ("back", "front"))
    assert (ada.access.start, ada.access.end) == (datetime(2027, 3, 5, 18), date(2027, 3, 31))
    assert changed(ada, form(ada)) == ada
    lifted = gallery.update(
        "Ada", hours="always", doors="all", start=None, end="none", enabled="no"
    )
    assert (as_text(lifted)["hours"], lifted.access.doors, lifted.access.enabled) == ("", (), False)


@pytest.mark.parametrize(
    "changes",
    [{"doors": ","}, {"doors": "front door"}, {"enabled": "maybe"}, {"end": "2027-03-05 18:00"}],
)
def test_doubtful_text_is_refused(changes):
    with pytest.raises(EdgefaceError):
        changed(ADA, changes)


def test_a_stale_form_changes_only_what_was_edited(gallery):
    drawn = gallery.get("Ada")
    gallery.update("Ada", badges="00124", enabled=False)
    edits = form(drawn, hours="wed 9am-1pm", badges="00125;00124", enabled=True)
    _, after = gallery.update_by_id(drawn.id, edits, seen=as_text(drawn))
    assert (after.badges, after.access.enabled) == (("00124",), False)
    assert as_text(after)["hours"] == "wed 09:00-13:00"


def test_a_stale_form_shows_a_conflict(gallery):
    drawn = gallery.get("Ada")
    now = gallery.update("Ada", badges="00124")
    with pytest.raises(ConflictError, match=r"badges.*now '00124'"):
        gallery.update_by_id(drawn.id, form(drawn, badges="00124; 00125; 9"), as_text(drawn))
    assert gallery.get("Ada") == now
    gallery.remove("Ada")
    with pytest.raises(NotEnrolledError):
        gallery.update_by_id(drawn.id, form(drawn), as_text(drawn))


@pytest.mark.parametrize(
    ("changes", "moment", "clock_set", "door", "words"),
    [
        ({}, "2027-03-09 10:00", True, None, None),
        ({"enabled": False}, "2027-03-09 10:00", True, None, "They are disabled."),
        ({}, "2027-03-09 10:00", True, "side", "They may not use side, only back, front."),
        ({}, "2027-03-09 10:00", False, "front", "clock is not set"),
        ({}, "2027-03-02 10:00", True, "front", "Their access starts at 2027-03-05 18:00."),
        ({}, "2027-04-06 10:00", True, "front", "Their last day was 2027-03-31."),
        ({}, "2027-03-09 13:00", True, "front", "their hours, which are tue 09:00-13:00."),
    ],
)
def test_why_someone_is_not_allowed(changes, moment, clock_set, door, words):
    now = datetime.fromisoformat(moment).astimezone(UTC)
    why = why_not_allowed(changed(ADA, changes), now, clock_set, door)
    assert words in why if words else why is None


@pytest.mark.parametrize(
    "changes",
    [{"enabled": False}, {"badges": "00124"}, {"doors": "front"}, {"end": "2027-03-31 12:00"}],
)
def test_what_takes_access_away(changes):
    assert takes_access_away(ADA, changed(ADA, changes))
    assert not takes_access_away(changed(ADA, changes), ADA)


values = st.none() | st.booleans() | st.integers() | st.text(max_size=20)


@given(st.sampled_from([*as_record(ADA), "curfew"]), values | st.lists(values, max_size=2))
def test_a_record_is_read_exactly_or_refused(field, value):
    assert from_record(as_record(ADA)) == ADA
    record = as_record(ADA) | {field: value}
    with suppress(EdgefaceError):
        assert as_record(from_record(record)) == record
