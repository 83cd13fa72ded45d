import json
import random
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeface.decision.records import Reason
from edgeface.gallery.database import DamagedError
from edgeface.gallery.log import DecisionLog, LogFilter
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.store import Gallery
from tests.gallery.samples import NOON, all_bytes, decision, enrol


@pytest.fixture
def log(state_dir):
    return DecisionLog(state_dir, GalleryOptions(log_max_rows=100, log_max_days=30))


def ids(log, **filters):
    return [entry["id"] for entry in log.read(LogFilter(**filters))]


def test_an_entry_is_the_published_decision_and_the_file_holds_no_name(log, state_dir):
    ada = enrol(Gallery(state_dir), "Ada Lovelace")
    accept = decision(ada, mode="verify", claimed=ada.name, request="7f3a", threshold=1.1)
    reject = decision(mode="verify", claimed=ada.name)
    log.append(accept, ada.id)
    log.append(reject, ada.id)
    about = {"about": ada.name, "about_id": ada.id, "signature": None}
    about |= {"published": None, "matched": None, "matched_id": None}
    entries = [entry | {"signature": None} for entry in log.read()]
    assert entries == [accept.as_dict() | about, reject.as_dict() | about]
    assert b"Lovelace" not in (state_dir / "log.db").read_bytes()
    Gallery(state_dir).update(ada.name, name="Ada King")
    assert next(log.read())["person"] == "Ada King"


def test_filters(log, state_dir):
    ada, hour = enrol(Gallery(state_dir), "Ada"), timedelta(hours=1)
    log.append(decision(ada, id="a"))
    log.append(decision(id="b", time=NOON + hour, device="back"), ada.id)
    log.append(decision(id="c", time=NOON + 2 * hour, reason=Reason.NO_FACE))
    assert ids(log, person_id=ada.id) == ["a", "b"]
    assert ids(log, since=NOON + hour, until=NOON + 2 * hour) == ids(log, device="back") == ["b"]
    assert ids(log, decision="reject") == ids(log, limit=2) == ["b", "c"]
    assert ids(log, reason=Reason.NO_FACE) == ids(log, decision="reject", limit=1) == ["c"]


def test_a_flood_of_claims_pushes_out_no_history(log):
    log.append(decision(id="stranger"))
    log.append(decision(id="outage", reason=Reason.CAMERA_DOWN))
    for reason in [Reason.BAD_REQUEST, Reason.NOT_ENROLLED, Reason.BUSY] * 40:
        log.append(decision(reason=reason, request="\ud800" * 100_000))
    assert ids(log)[:2] == ["stranger", "outage"]
    for _ in range(110):
        log.append(decision(reason=Reason.LOCKED_OUT))
    assert ids(log)[0] == "stranger"
    assert len(ids(log)) == 21


def test_the_oldest_go_when_the_log_is_full_or_they_are_old(log, monkeypatch):
    monkeypatch.setattr("edgeface.gallery.log.clock_is_set", lambda: True)
    for number in range(85):
        log.append(decision(id=str(number)))
    assert ids(log) == [str(number) for number in range(5, 85)]
    log.append(decision(id="later", time=NOON + timedelta(31)))
    assert ids(log) == ["later"]


def test_an_unset_clock_ages_nothing(log, monkeypatch):
    monkeypatch.setattr("edgeface.gallery.log.clock_is_set", lambda: False)
    log.append(decision(id="a"))
    log.append(decision(id="b", time=NOON + timedelta(9999)))
    assert ids(log) == ["a", "b"]


def test_a_slow_reader_does_not_hold_up_a_writer(log):
    log.append(decision(id="a"))
    log.append(decision(id="b"))
    reading = log.read()
    next(reading)
    log.append(decision(id="c"))
    assert ids(log) == ["a", "b", "c"]


def test_a_damaged_log_is_reported_and_starts_again_once_moved(log, state_dir):
    assert ids(log) == []
    log.append(decision())
    (state_dir / "log.db").write_bytes(b"junk" * 2000)
    with pytest.raises(DamagedError, match="Move it"):
        log.append(decision())
    (state_dir / "log.db").unlink()
    log.append(decision(id="fresh"))
    assert ids(log) == ["fresh"]


def test_a_refusal_is_listed_under_the_member_whom_the_face_matched(log, state_dir):
    ada, bob = (enrol(Gallery(state_dir), name) for name in ("Ada", "Bob"))
    log.append(decision(id="photo", reason=Reason.NOT_LIVE), matched=ada.id, published=False)
    log.append(decision(id="borrowed", mode="verify"), about=bob.id, matched=ada.id)
    assert (ids(log, person_id=ada.id), log.count(bob.id)) == (["photo", "borrowed"], 1)
    assert [(e["about"], e["matched"], e["published"]) for e in log.read()] == [
        ("Ada", None, False),
        ("Bob", "Ada", None),
    ]


def test_pages_miss_and_repeat_nothing_while_rows_arrive(log):
    for number in range(7):
        log.append(decision(id=str(number), time=NOON + timedelta(seconds=number // 3)))
    seen, older = [], None
    for _ in range(3):
        page = log.page(LogFilter(before=older), size=3)
        seen, older = seen + [entry["id"] for entry in page.entries], page.older
        log.append(decision(time=NOON + timedelta(hours=1)))
    assert ("".join(seen), older) == ("6543210", None)


def test_erasure_reaches_the_text_of_claims(state_dir):
    gallery, log, chance = Gallery(state_dir), DecisionLog(state_dir), random.Random(0)
    ada, bob = enrol(gallery, "Ada"), enrol(gallery, "Bob")
    small = DecisionLog(state_dir, GalleryOptions(log_max_rows=100))
    for _ in range(200):
        person = chance.choice([ada, bob])
        small.append(decision(person, request=f"for-{person.name}-" * chance.randrange(1, 20)))
    log.append(decision(reason=Reason.NOT_ENROLLED, request="card 04a2f1"))
    gallery.update("Ada", badges="04A2F1")
    gallery.remove("Ada")
    log.append(decision(ada, request="for-Ada, written late"))
    left = all_bytes(state_dir)
    assert (b"for-Ada" in left, b"04a2f1" in left, b"for-Bob" in left) == (False, False, True)


def test_other_doors_rows_are_merged_once_and_in_order_of_time(log, tmp_path):
    back = DecisionLog(tmp_path / "back")
    for name, minutes in ("a", 0), ("c", 2):
        back.append(decision(id=name, time=NOON + timedelta(minutes=minutes), request=name))
    log.append(decision(id="b", time=NOON + timedelta(minutes=1)))
    rows = json.loads(json.dumps(back.rows_after(log.merged_up_to("back"))))
    assert (log.merge(rows[:1], "back"), log.merge(rows, "back")) == (1, 1)
    assert (ids(log), ids(log, device="back")) == (["a", "b", "c"], ["a", "c"])
    assert back.rows_after(log.merged_up_to("back")) == []
    assert [row["id"] for row in log.rows_after("unknown")] == ["b"]
    assert log.devices() == ["back", "door"]


def test_one_door_cannot_push_out_the_rows_of_another(log):
    log.append(decision(id="ours"))
    [row] = log.rows_after(None)
    log.merge([row | {"id": f"flood{number}"} for number in range(300)], "back")
    assert (ids(log)[0], len(ids(log))) == ("ours", 80)


values = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=30)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*decision().as_dict(), "about", "matched"]), values | st.lists(values))
def test_whatever_a_door_sends_leaves_the_log_readable(log, field, value):
    log.merge([decision().as_dict() | {field: value}, value], "back")
    for entry in log.read(LogFilter(limit=1)):
        assert json.loads(json.dumps(entry, allow_nan=False))["device"] == "back"
