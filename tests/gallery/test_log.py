from datetime import timedelta

import pytest

from edgeface.decision.records import Reason
from edgeface.gallery.database import DamagedError
from edgeface.gallery.log import DecisionLog, LogFilter
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.store import Gallery
from tests.gallery.samples import NOON, decision, enrol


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
