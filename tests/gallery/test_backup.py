import hashlib
import io
import stat
import threading
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.gallery import restoring
from edgeface.gallery.backup import open_backup, receive_backup, stream_backup, write_backup
from edgeface.gallery.faces import DamagedFaceError
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.restoring import plan_restore, restore
from edgeface.gallery.store import Gallery
from edgeface.gallery.upkeep import prune
from tests.gallery.samples import (
    all_bytes,
    decision,
    enrol,
    face,
    overwrite,
    restore_file,
    template,
)


def crops(gallery):
    return {v.face_id: gallery.face(v.face_id) for v in gallery.vectors("") if v.kind == "enrolled"}


@pytest.fixture
def gallery(state_dir):
    gallery = Gallery(state_dir)
    enrol(gallery, "Ada")
    enrol(gallery, "Bob")
    gallery.update("Ada", badges=["007"])
    return gallery


@pytest.fixture
def file(gallery, tmp_path):
    assert write_backup(gallery, tmp_path / "backup") == 2
    return tmp_path / "backup"


def test_a_backup_is_one_private_file_that_brings_up_another_device(gallery, file, tmp_path):
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "state"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    other = Gallery(tmp_path / "other")
    restore_file(other, file)
    assert list(other.roster()) == list(gallery.roster())
    assert crops(other) == crops(gallery)
    assert set(other.vectors("model")) == set(gallery.vectors("model"))
    assert {change.id for change in gallery.history()} < {change.id for change in other.history()}


def test_a_restore_names_whom_it_affects_and_erases_whom_it_drops(gallery, file, state_dir):
    gallery.remove("Bob")
    gallery.update("Ada", enabled=False)
    enrol(gallery, "Newcomer")
    revision = gallery.revision()
    found = restore_file(gallery, file, bring_back_erased=True)
    assert [person.name for person in found.brought_back + found.dropped] == ["Bob", "Newcomer"]
    assert [(now.access.enabled, then.access.enabled) for now, then in found.reverted] == [
        (False, True)
    ]
    assert gallery.revision() != revision
    assert [(p.name, p.faces) for p in gallery.roster()] == [("Ada", 2), ("Bob", 2)]
    for trace in b"Newcomer", face("Newcomer/0").crop[:32], template("Newcomer/0")[:32]:
        assert trace not in all_bytes(state_dir)
    gallery.check()


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-5000],
        lambda whole: whole.replace(b"007", b"008"),
        lambda whole: b"name,badges\n",
    ],
)
def test_a_damaged_backup_is_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(EdgefaceError, match="Use another backup"), open_backup(file):
        pass


def test_a_backup_made_during_enrolments_is_consistent(gallery, tmp_path):
    writer = threading.Thread(target=lambda: [enrol(gallery, f"p{n}") for n in range(30)])
    writer.start()
    for _ in range(10):
        people = write_backup(gallery, tmp_path / "backup")
        other = Gallery(tmp_path / "other")
        restore_file(other, tmp_path / "backup")
        assert [person.faces for person in other.roster()] == [2] * people
    writer.join()


def test_a_backup_overwrites_nothing_of_value(gallery, file, state_dir, tmp_path):
    (tmp_path / "people.csv").write_text("name")
    before = file.read_bytes()
    for source, target, message in [
        (gallery, tmp_path / "people.csv", "not a backup"),
        (gallery, tmp_path, "not a backup"),
        (gallery, state_dir / "gallery.db", "in the state folder"),
        (gallery, tmp_path / "missing" / "backup", "Cannot write"),
        (Gallery(tmp_path / "mistyped"), file, "is empty"),
    ]:
        with pytest.raises(EdgefaceError, match=message):
            write_backup(source, target)
    overwrite(state_dir / "gallery.db", b'"007"')
    with pytest.raises(EdgefaceError, match="damaged"):
        write_backup(gallery, file)
    assert file.read_bytes() == before


def names(gallery):
    return [person.name for person in gallery.roster()]


def test_erased_people_and_faces_stay_erased(gallery, file, state_dir):
    gallery.remove("Bob")
    gallery.remove_face(gallery.face_ids(gallery.get("Ada").id)[0])
    assert [person.name for person in restore_file(gallery, file).left_erased] == ["Bob"]
    assert [(person.name, person.faces) for person in gallery.roster()] == [("Ada", 1)]
    for trace in b"Bob", face("Bob/0").crop[:16], face("Ada/0").crop[:16]:
        assert trace not in all_bytes(state_dir)
    restore_file(gallery, file, bring_back_erased=True)
    restore_file(gallery, file)
    assert ([person.faces for person in gallery.roster()], gallery.erased()) == ([2, 2], [])


def test_they_stay_erased_when_the_gallery_is_lost(gallery, file, state_dir, tmp_path):
    gallery.remove("Bob")
    write_backup(gallery, tmp_path / "later")
    (state_dir / "gallery.db").unlink()
    restore_file(afresh := Gallery(state_dir), file)
    restore_file(new_card := Gallery(tmp_path / "new"), tmp_path / "later")
    restore_file(new_card, file)
    assert names(afresh) == names(new_card) == ["Ada"]


def test_restoring_the_wrong_backup_can_be_undone(gallery, file, tmp_path):
    enrol(gallery, "Cy")
    enrol(gallery, "Ada", count=3)
    write_backup(gallery, tmp_path / "later")
    before = crops(gallery)
    restore_file(gallery, file)
    assert len(crops(gallery)) == 4
    restore_file(gallery, tmp_path / "later")
    assert crops(gallery) == before


def test_a_revocation_during_a_restore_gets_in_and_holds(gallery, file, state_dir):
    gallery.remove_face(gallery.face_ids(gallery.get("Bob").id)[0])
    with open_backup(file) as backup:
        material = backup.material

        def meanwhile(face_id):
            gallery.update("Ada", enabled=False)
            gallery.remove("Bob")
            return material(face_id)

        plan, backup.material = plan_restore(gallery, backup, bring_back_erased=True), meanwhile
        assert [p.name for p in restore(gallery, backup, plan).changed_meanwhile] == ["Ada"]
    assert [(person.name, person.access.enabled) for person in gallery.roster()] == [("Ada", False)]
    assert face("Bob/0").crop[:16] not in all_bytes(state_dir)


def test_a_backup_holds_no_lock_while_it_writes(gallery, tmp_path, monkeypatch):
    monkeypatch.setattr("edgeface.gallery.backup._FACES_AT_ONCE", 1)
    written = []

    class SlowPipe(io.BytesIO):
        def write(self, part):
            written.append(gallery.update("Ada", enabled=len(written) < 3))
            if len(written) == 3:
                gallery.remove("Bob")
            return super().write(part)

    pipe = SlowPipe()
    assert stream_backup(gallery, pipe) == 1
    with receive_backup(io.BytesIO(pipe.getvalue()), tmp_path) as backup:
        assert [(p.name, p.access.enabled, p.faces) for p in backup.people] == [("Ada", False, 2)]


@pytest.mark.parametrize("killed", [False, True])
def test_an_interrupted_restore_changes_nothing(file, tmp_path, monkeypatch, killed):
    def interrupt(*_):
        if killed:
            patch.setattr(restoring, "_sweep", lambda _: None)
        raise KeyboardInterrupt

    enrol(other := Gallery(tmp_path / "other"), "Cy")
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "_switch", interrupt)
        with pytest.raises(KeyboardInterrupt):
            restore_file(other, file)
    assert (names(other), len(other.vectors("model"))) == (["Cy"], 2)
    assert (face("Ada/0").crop[:16] in all_bytes(other.state_dir)) == killed
    prune(other, GalleryOptions())
    assert face("Ada/0").crop[:16] not in all_bytes(other.state_dir)


def test_a_damaged_crop_costs_that_face_names_its_owner_and_spares_the_backup(gallery, file):
    before, (sound, damaged) = file.read_bytes(), gallery.face_ids(gallery.get("Bob").id)
    for repair in lambda: restore_file(gallery, file), lambda: enrol(gallery, "Bob"):
        overwrite(gallery.database.path, face("Bob/1").crop[-100:-84])
        with pytest.raises(DamagedFaceError):
            gallery.face(damaged)
        assert gallery.face(sound) == face("Bob/0")
        assert gallery.digests(gallery.get("Bob").id) == {"digest-Bob/0"}
        assert [(d.person.name, d.face_id, d.lost) for d in gallery.check()] == [
            ("Bob", damaged, True)
        ]
        with pytest.raises(EdgefaceError, match=f"'Bob' is damaged.*drop-face {damaged}"):
            write_backup(gallery, file)
        assert file.read_bytes() == before
        revision = gallery.revision()
        repair()
        assert gallery.check() == []
        assert gallery.changes_since(revision).faces == {gallery.get("Bob").id}


def test_a_damaged_vector_is_missing_and_reaches_no_backup(gallery, file):
    overwrite(gallery.database.path, template("Bob/1")[100:116])
    [missing] = [each.face_id for each in gallery.vectors("model") if each.vector is None]
    assert [(d.person.name, d.lost) for d in gallery.check()] == [("Bob", False)]
    write_backup(gallery, file)
    with open_backup(file) as backup:
        assert backup.material(missing) == (face("Bob/1"), {})
    gallery.put_vectors("model", {missing: template("Bob/1")})
    assert gallery.check() == []


def test_a_backup_can_carry_the_log_and_always_carries_the_site(gallery, file, state_dir, tmp_path):
    for name in "Ada", "Bob":
        DecisionLog(state_dir).append(decision(gallery.get(name), request=f"from {name}"))
    gallery.set_site_state({"doors": "front back"})
    write_backup(gallery, file, with_log=True)
    other = Gallery(tmp_path / "other")
    for _ in range(2):
        restore_file(other, file)
    assert list(DecisionLog(other.state_dir).read()) == list(DecisionLog(state_dir).read())
    assert other.site_state() == {"doors": "front back"}
    gallery.set_site_state({"doors": "front"})
    gallery.remove("Bob")
    (state_dir / "log.db").unlink()
    restore_file(gallery, file)
    assert gallery.site_state() == {"doors": "front"}
    assert [entry["request"] for entry in DecisionLog(state_dir).read()] == ["from Ada", None]


def test_the_next_backup_removes_what_a_killed_one_left(gallery, file, tmp_path):
    (tmp_path / "backup.k3x_9abc.part").write_bytes(file.read_bytes()[:100])
    write_backup(gallery, file)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "state"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.integers(0, 1500), st.sampled_from([b"", b"0", b"-1", b'"', b"[", b"null", b"\n"]))
def test_a_malformed_backup_with_a_right_checksum_is_a_clear_error(file, tmp_path, place, junk):
    body = file.read_bytes()[:-32]
    body = body[: -place - 1] + junk + body[len(body) - place :]
    stream = io.BytesIO(body + hashlib.sha256(body).digest())
    with suppress(EdgefaceError), receive_backup(stream, tmp_path) as backup:
        assert len(backup.roster()) <= 2


def test_a_badge_given_away_during_a_restore_is_not_shared(gallery, file):
    gallery.update("Ada", badges="")
    with open_backup(file) as backup:
        plan = plan_restore(gallery, backup)
        gallery.update("Bob", badges="007")
        with pytest.raises(EdgefaceError, match=r"Nothing was restored.*'007'"):
            restore(gallery, backup, plan)
    assert [person.badges for person in gallery.roster()] == [(), ("007",)]
