import stat
import threading

import pytest

from edgeface.errors import EdgefaceError
from edgeface.gallery.backup import open_backup, write_backup
from edgeface.gallery.restoring import plan_restore, restore
from edgeface.gallery.store import Gallery
from tests.gallery.samples import all_bytes, enrol, face, template


def restore_file(gallery, file, **flags):
    with open_backup(file) as backup:
        plan = plan_restore(gallery, backup, **flags)
        restore(gallery, backup, plan)
    return plan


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
    with (state_dir / "gallery.db").open("r+b") as live:
        live.seek(-8192, 2)
        live.write(b"\xff" * 8192)
    with pytest.raises(EdgefaceError, match="damaged"):
        write_backup(gallery, file)
    assert file.read_bytes() == before
