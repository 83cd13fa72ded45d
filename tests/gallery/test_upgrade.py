import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeface.decision.access import Window
from edgeface.errors import EdgefaceError
from edgeface.gallery import tables
from edgeface.gallery.backup import receive_backup
from edgeface.gallery.changes import as_dict, as_text
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from tests.gallery import format_1
from tests.gallery.format_1 import ADA, BOB, GONE, png
from tests.gallery.samples import all_bytes, enrol, restore_file


@pytest.fixture(autouse=True)
def old(state_dir):
    format_1.write(state_dir)


@pytest.fixture
def released(data_dir):
    if not (folders := sorted((data_dir.parent / "released").glob("*/"))):
        pytest.skip("needs a released gallery, with faces, in ../released beside the data")
    return folders[0]


def crops(gallery, person_id):
    return [gallery.face(face_id).crop for face_id in gallery.face_ids(person_id)]


def test_everything_carries_over_and_night_hours_keep_their_meaning(state_dir):
    gallery = Gallery(state_dir)
    ada, bob = gallery.roster()
    assert (ada.id, ada.name, ada.badges, ada.faces) == (ADA, "Adélaïde", ("007",), 2)
    assert ada.access.hours == (Window(frozenset(range(7)), 9 * 60, 5 * 60),)
    assert [as_text(bob)[c] for c in ("enabled", "start", "end")] == [
        "no",
        "2027-01-01",
        "2027-12-31",
    ]
    assert (crops(gallery, ADA), crops(gallery, BOB)) == ([png(1), png(2)], [png(3)])
    assert gallery.update(ada.name, hours=as_text(ada)["hours"]) == ada
    assert gallery.update(ada.name, hours=as_dict(ada)["hours"]) == ada
    assert [(e["person"], e["request"]) for e in DecisionLog(state_dir).read()] == [
        (ada.name, f"asked-{ADA}"),
        (None, f"asked-{GONE}"),
    ]
    assert enrol(gallery, "Cy").faces == 2
    assert gallery.check() == []


def test_erasure_after_the_upgrade_leaves_nothing_of_the_old_tables(state_dir):
    Gallery(state_dir).remove("Adélaïde")
    for trace in "délaïde".encode(), png(1)[100:116], b"old vector", f"asked-{ADA}".encode():
        assert trace not in all_bytes(state_dir)


def test_an_upgrade_that_fails_half_way_changes_nothing(state_dir, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    before = all_bytes(state_dir)
    with monkeypatch.context() as patch:
        patch.setattr(tables, "log_changes", full_disk)
        with pytest.raises(EdgefaceError, match="No space"):
            Gallery(state_dir)
    assert all_bytes(state_dir) == before
    assert len(Gallery(state_dir).roster()) == 2


def test_several_may_open_it_at_once(state_dir):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: Gallery(state_dir).revision(), range(4)))) == 1


def test_an_old_backup_is_restored_unchanged_and_respects_later_erasures(state_dir, tmp_path):
    file = format_1.backup(state_dir, tmp_path / "backup")
    before, gallery = file.read_bytes(), Gallery(state_dir)
    gallery.remove("Bob")
    gallery.remove_face(gallery.face_ids(ADA)[0])
    restore_file(gallery, file)
    assert (gallery.person_ids(), crops(gallery, ADA)) == ([ADA], [png(2)])
    restore_file(other := Gallery(tmp_path / "other"), file)
    assert (crops(other, ADA), crops(other, BOB)) == ([png(1), png(2)], [png(3)])
    assert file.read_bytes() == before
    with receive_backup(io.BytesIO(before), state_dir) as piped:
        assert piped.face(piped.face_ids(BOB)[0]).crop == png(3)
        assert all(".db" in path.name for path in state_dir.iterdir())


def test_damage_from_before_the_upgrade_is_found(state_dir, tmp_path):
    file = state_dir / "gallery.db"
    file.write_bytes(file.read_bytes().replace(png(3)[-500:-484], bytes(16)))
    restore_file(other := Gallery(tmp_path / "other"), format_1.backup(state_dir, tmp_path / "b"))
    assert [person.faces for person in other.roster()] == [2, 0]
    assert [(damage.person.id, damage.lost) for damage in Gallery(state_dir).check()] == [
        (BOB, True)
    ]


def test_the_released_files_open_whole(released, tmp_path):
    (state := tmp_path / "released").mkdir()
    for name in "gallery.db", "log.db", "gallery.backup":
        shutil.copyfile(released / name, (tmp_path if "backup" in name else state) / name)
    restore_file(restored := Gallery(tmp_path / "restored"), tmp_path / "gallery.backup")
    people = json.loads((released / "gallery.json").read_text())
    for gallery in Gallery(state), restored:
        added = {"member_id": None, "doors": []}
        assert [as_dict(person) for person in gallery.roster()] == [p | added for p in people]
        assert gallery.check() == []
    lines = (released / "log.jsonl").read_text().splitlines()
    for line, entry in zip(lines, DecisionLog(state).read(), strict=True):
        assert json.loads(line).items() <= entry.items()
