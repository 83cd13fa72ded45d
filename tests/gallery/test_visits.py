from datetime import UTC, datetime, timedelta

import pytest

from edgeface.decision.records import Reason, VisitReport
from edgeface.errors import EdgefaceError
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.store import Gallery
from edgeface.gallery.upkeep import prune
from edgeface.gallery.visits import NoVisitError, VisitLog
from edgeface.settings import load_settings
from tests.gallery.samples import all_bytes, decision, enrol, face, template

A_WEEK = GalleryOptions(visit_pictures_days=7)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    for module in "visits", "log":
        monkeypatch.setattr(f"edgeface.gallery.{module}.clock_is_set", lambda: True)


def come(visits, label, person=None, days_ago=0, size=6000):
    report = VisitReport(
        visit=label,
        outcome="known" if person else "stranger",
        person=person and person.name,
        person_id=person and person.id,
        reason=Reason.MATCH if person else Reason.NO_MATCH,
        time=datetime.now(UTC) - timedelta(days_ago),
    )
    visits.record(report, "door", face(label, size), template(label), "model")


def is_on_disk(state_dir, label):
    left = all_bytes(state_dir)
    return face(label).crop[:16] in left or template(label)[:16] in left


def test_by_default_a_visit_is_kept_without_its_picture(state_dir):
    visits = VisitLog(state_dir, load_settings())
    assert visits.read() == []
    come(visits, "a")
    assert [(visit.id, visit.has_picture) for visit in visits.read()] == [("a", False)]
    assert not is_on_disk(state_dir, "a")
    with pytest.raises(NoVisitError, match="visit_pictures_days"):
        visits.face("a")


def test_pages_and_filters(state_dir):
    visits, ada = VisitLog(state_dir, A_WEEK), enrol(Gallery(state_dir), "Ada")
    for label, person in zip("abcc", (ada, None, ada, ada), strict=True):
        come(visits, label, person)
    for filters, ids in [
        ({}, "cba"),
        ({"limit": 1, "before": "c"}, "b"),
        ({"person_id": ada.id}, "ca"),
        ({"outcome": "stranger"}, "b"),
    ]:
        assert "".join(visit.id for visit in visits.read(**filters)) == ids
    assert visits.face("b") == face("b")
    assert visits.vectors("model", "b") == {"b": template("b")}
    assert visits.vectors("another model") == {}
    assert visits.get("a").as_dict(Gallery(state_dir).roster())["person"] == "Ada"
    visits.delete("b")
    assert not is_on_disk(state_dir, "b")
    with pytest.raises(NoVisitError, match="no visit"):
        visits.delete("b")


def test_an_idle_door_lets_pictures_visits_and_decisions_expire(state_dir):
    visits, log = VisitLog(state_dir, A_WEEK), DecisionLog(state_dir)
    for label, days_ago in ("ancient", 91), ("old", 8), ("new", 6):
        come(visits, label, days_ago=days_ago)
    log.append(decision(time=datetime.now(UTC) - timedelta(91)))
    assert not visits.get("old").has_picture
    prune(Gallery(state_dir), A_WEEK)
    assert [(v.id, is_on_disk(state_dir, v.id)) for v in visits.read()] == [
        ("new", True),
        ("old", False),
    ]
    assert list(log.read()) == []
    before = all_bytes(state_dir)
    prune(Gallery(state_dir), A_WEEK)
    assert all_bytes(state_dir) == before


def test_the_oldest_pictures_go_at_the_size_cap(state_dir):
    visits = VisitLog(state_dir, GalleryOptions(visit_pictures_days=7, visit_pictures_max_mb=1))
    for number in range(30):
        come(visits, str(number), size=100_000)
    assert [visit.has_picture for visit in visits.read()] == [True] * 9 + [False] * 21
    assert (state_dir / "log.db").stat().st_size < 1_200_000


def test_the_console_can_choose_unless_the_config_does(state_dir):
    visits = VisitLog(state_dir, load_settings())
    VisitLog(state_dir).choose_picture_days(3)
    come(visits, "a")
    assert (visits.picture_days(), is_on_disk(state_dir, "a")) == (3, True)
    configured = VisitLog(state_dir, load_settings(visit_pictures_days=0))
    assert configured.picture_days() == 0
    with pytest.raises(EdgefaceError, match="config"):
        configured.choose_picture_days(1)
    with pytest.raises(EdgefaceError, match="0 to 365"):
        visits.choose_picture_days(-1)
    visits.choose_picture_days(0)
    assert not is_on_disk(state_dir, "a")


def test_visits_are_erased_with_their_person(state_dir):
    visits, gallery = VisitLog(state_dir, A_WEEK), Gallery(state_dir)
    ada = enrol(gallery, "Ada")
    come(visits, "known", ada)
    for label in "assigned", "claimed", "stranger":
        come(visits, label)
    visits.assign("assigned", ada.id)
    DecisionLog(state_dir).append(decision(mode="verify", visit="claimed"), about=ada.id)
    gallery.remove("Ada")
    come(visits, "late", ada)
    assert [visit.id for visit in visits.read()] == ["stranger"]
    assert not any(is_on_disk(state_dir, x) for x in ("known", "assigned", "claimed", "late"))
