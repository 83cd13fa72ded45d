import stat
import threading

import pytest

from edgeface.errors import EdgefaceError
from edgeface.gallery.backup import differences, open_backup, restore, write_backup
from edgeface.gallery.store import Gallery
from tests.gallery.samples import all_bytes, enrol, face, template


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
    restore(other, open_backup(file))
    assert list(other.roster()) == list(gallery.roster())
    assert other.faces(other.get("Bob").id) == gallery.faces(gallery.get("Bob").id)
    assert other.templates("model") == gallery.templates("model")


def test_a_restore_names_whom_it_affects_and_erases_whom_it_drops(gallery, file, state_dir):
    gallery.remove("Bob")
    gallery.update("Ada", enabled=False)
    enrol(gallery, "Newcomer")
    found, revision = differences(gallery, open_backup(file)), gallery.revision()
    assert [person.name for person in found.brought_back + found.dropped] == ["Bob", "Newcomer"]
    assert [(now.access.enabled, then.access.enabled) for now, then in found.reverted] == [
        (False, True)
    ]
    restore(gallery, open_backup(file))
    assert gallery.revision() != revision
    assert min(row[0] for row in gallery.templates("model")) > 6
    for trace in b"Newcomer", face("Newcomer/0").crop_png[:32], template("Newcomer/0")[:32]:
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
    with pytest.raises(EdgefaceError, match="Use another backup"):
        open_backup(file)


def test_a_restore_that_fails_half_way_changes_nothing(gallery, file):
    backup, whole = open_backup(file), file.read_bytes()
    file.write_bytes(whole.replace(b"templates", b"templatez"))
    enrol(gallery, "Newcomer")
    with pytest.raises(EdgefaceError):
        restore(gallery, backup)
    assert [person.faces for person in gallery.roster()] == [2, 2, 2]


def test_a_backup_made_during_enrolments_is_consistent(gallery, tmp_path):
    writer = threading.Thread(target=lambda: [enrol(gallery, f"p{n}") for n in range(30)])
    writer.start()
    for _ in range(10):
        people = write_backup(gallery, tmp_path / "backup")
        other = Gallery(tmp_path / "other")
        restore(other, open_backup(tmp_path / "backup"))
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
