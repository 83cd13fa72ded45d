"""The change log, and those who follow it: readers here, and other doors."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from edgeface.gallery import reader as reader_module
from edgeface.gallery.reader import RosterReader, StaleError
from edgeface.gallery.store import FollowerError, Gallery
from tests.gallery.samples import all_bytes, enrol, face, template


@pytest.fixture
def gallery(state_dir):
    return Gallery(state_dir, "console")


@pytest.fixture
def follower(tmp_path):
    follower = Gallery(tmp_path / "follower")
    follower.follow("on front-door")
    return follower


def learned(gallery, person):
    return [v.vector for v in gallery.vectors("model", [person.id]) if v.kind == "learned"]


def test_the_history_is_ordered_and_nameless(gallery, state_dir):
    ada = enrol(gallery, "Adelaide")
    gallery.update("Adelaide", name="Lovelace", badges="badge-7", member_id="M-17", enabled=False)
    gallery.remove("Lovelace")
    history = gallery.history(ada.id)
    assert [(change.kind, change.detail) for change in history] == [
        ("added", ""),
        ("faces", "2 added"),
        ("changed", "name, member id, badges, disabled"),
        ("erased", ""),
    ]
    assert len({change.id for change in history}) == 4
    assert all(change.origin.startswith("console on ") for change in history)
    assert gallery.erased() == [ada.id]
    for word in b"delaide", b"ovelace", b"badge-7", b"M-17":
        assert word not in all_bytes(state_dir)


def test_an_update_names_only_those_who_changed(gallery):
    ada, bob, cy, _ = (enrol(gallery, name) for name in ("Ada", "Bob", "Cy", "Di"))
    revision = gallery.revision()
    ada = gallery.update("Ada", enabled=False)
    gallery.learn(bob.id, "model", b"seen")
    gallery.remove("Cy")
    update = gallery.changes_since(revision)
    assert update.people == {ada.id: ada, bob.id: bob, cy.id: None}
    assert (update.faces, update.whole) == ({bob.id, cy.id}, False)
    assert gallery.changes_since(update.revision).people == {}


def test_a_reader_follows_changes_and_a_swapped_file(gallery, state_dir, tmp_path):
    reader = RosterReader(Gallery(state_dir))
    ada = enrol(gallery, "Ada")
    assert (reader.refresh(), reader.refresh(), list(reader.roster)) == (True, False, [ada])
    bob = enrol(other := Gallery(tmp_path / "other"), "Bob")
    assert other.revision().number == gallery.revision().number
    shutil.copy(other.database.path, gallery.database.path)
    assert (reader.refresh(), list(reader.roster)) == (True, [bob])


def test_a_held_lock_makes_the_roster_stale_never_silently_old(gallery, state_dir, monkeypatch):
    enrol(gallery, "Ada")
    reader = RosterReader(gallery)
    gallery.update("Ada", enabled=False)
    with closing(sqlite3.connect(state_dir / "gallery.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(reader_module, "STALE_AFTER_S", 60)
        assert (reader.refresh(), reader.stale) == (False, False)
        monkeypatch.setattr(reader_module, "STALE_AFTER_S", 0.2)
        assert reader.stale
        with pytest.raises(StaleError, match="nobody is accepted"):
            reader.refresh()
    age_s = reader.age_s
    assert reader.refresh()
    assert reader.age_s < age_s
    assert not reader.roster.get("Ada").access.enabled


def test_learned_vectors_are_few_and_go_with_any_face(gallery, state_dir):
    ada = enrol(gallery, "Ada")
    ids = [gallery.learn(ada.id, "model", template(number), keep=3) for number in range(5)]
    assert learned(gallery, ada) == [template(2), template(3), template(4)]
    assert gallery.get("Ada").faces == 2
    gallery.remove_face(ids[3])
    assert learned(gallery, ada) == [template(2), template(4)]
    gallery.remove_face(gallery.face_ids(ada.id)[0])
    assert not any(template(number)[:16] in all_bytes(state_dir) for number in range(5))
    gallery.remove("Ada")
    assert gallery.learn(ada.id, "model", b"late") is None


def test_learning_does_not_grow_the_file(gallery, state_dir, monkeypatch):
    monkeypatch.setattr("edgeface.gallery.store._LEARNING_REMEMBERED", 5)
    ada, size = enrol(gallery, "Ada"), len(all_bytes(state_dir))
    for number in range(60):
        gallery.learn(ada.id, "model", template(number))
    assert len(all_bytes(state_dir)) == size


def test_a_follower_holds_vectors_but_no_picture_and_refuses_edits(gallery, follower):
    ada = enrol(gallery, "Ada")
    gallery.learn(ada.id, "model", b"learned at the source")
    follower.mirror(gallery.copies(), state={"number": "1"})
    assert list(follower.copies()) == list(gallery.copies())
    assert (follower.get("Ada"), follower.face_ids(ada.id)) == (ada, [])
    assert (learned(follower, ada), follower.site_state()["number"]) == ([], "1")
    assert face("Ada/0").crop[:16] not in all_bytes(follower.state_dir)
    for edit in (
        lambda: follower.update("Ada", enabled=False),
        lambda: follower.edit(lambda _: []),
        lambda: follower.remove("Ada"),
        lambda: follower.remove_face(gallery.face_ids(ada.id)[0]),
        lambda: enrol(follower, "Bob"),
    ):
        with pytest.raises(FollowerError, match="Make the change on front-door"):
            edit()


def test_a_follower_keeps_what_it_learned_until_a_face_or_the_person_goes(gallery, follower):
    ada = enrol(gallery, "Adelaide")
    follower.mirror(gallery.copies())
    follower.learn(ada.id, "model", b"here")
    revision = follower.revision()
    follower.mirror(replace(c, person=replace(c.person, faces=0)) for c in gallery.copies())
    assert follower.revision() == revision
    enrol(gallery, "Adelaide", count=3)
    follower.mirror(gallery.copies())
    assert (follower.get("Adelaide").faces, learned(follower, ada)) == (3, [b"here"])
    gallery.remove_face(gallery.face_ids(ada.id)[0])
    follower.mirror(gallery.copies())
    assert learned(follower, ada) == []
    follower.mirror([], gone=[ada.id])
    for trace in b"delaide", template("Adelaide/1")[:16]:
        assert trace not in all_bytes(follower.state_dir)
    follower.mirror(gallery.copies())
    assert (follower.person_ids(), follower.erased()) == ([ada.id], [])
