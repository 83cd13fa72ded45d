import os
import random
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest

from edgeface.errors import EdgefaceError
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.people import NotEnrolledError, new_person
from edgeface.gallery.store import Gallery
from tests.gallery.samples import all_bytes, decision, enrol, face, template


@pytest.fixture
def gallery(state_dir):
    return Gallery(state_dir)


def test_faces_come_back_as_stored(gallery, state_dir):
    ada = enrol(gallery, "Ada")
    stored = [gallery.face(face_id) for face_id in Gallery(state_dir).face_ids(ada.id)]
    assert stored == [face("Ada/0"), face("Ada/1")]
    assert gallery.digests(ada.id) == {"digest-Ada/0", "digest-Ada/1"}


def test_enrolling_the_same_faces_again_changes_nothing(gallery, state_dir):
    ada, before = enrol(gallery, "Ada"), all_bytes(state_dir)
    assert gallery.add_faces(" ADA", [face("Ada/0")], {}, "model") == ada
    assert all_bytes(state_dir) == before


def test_vectors_are_cached_per_key_without_a_new_revision(gallery):
    ada, revision = enrol(gallery, "Ada"), gallery.revision()
    gallery.put_vectors("other", {gallery.face_ids(ada.id)[1]: b"two", "0" * 16: b"gone"})
    assert [each.vector for each in gallery.vectors("other")] == [None, b"two"]
    assert [v.vector for v in gallery.vectors("model")] == [template("Ada/0"), template("Ada/1")]
    assert gallery.revision() == revision


def test_every_change_is_seen_by_another_reader(gallery, state_dir):
    reader, seen = Gallery(state_dir), set()
    for change in (
        lambda: None,
        lambda: enrol(gallery, "Ada"),
        lambda: gallery.update("Ada", enabled=False),
        lambda: gallery.remove_face(gallery.vectors("model")[0].face_id),
        lambda: gallery.remove("Ada"),
    ):
        change()
        seen.add(reader.revision())
    assert len(seen) == 5


def test_an_id_survives_a_rename_and_is_not_reused(gallery):
    ada = enrol(gallery, "Ada")
    hours = parse_hours("sat 22:00-02:00")
    renamed = gallery.update("ada", name="Zoë", badges=["007"], end=date(2027, 1, 1), hours=hours)
    assert (renamed.id, renamed.faces) == (ada.id, 2)
    assert gallery.roster().by_badge("007") == gallery.get("ZOË") == renamed
    assert gallery.roster().by_badge("7") is None
    faces = set(gallery.face_ids(ada.id))
    gallery.remove("Zoë")
    assert enrol(gallery, "Ada").id != ada.id
    assert not faces & set(gallery.face_ids(gallery.get("Ada").id))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "ada"}, "already someone called"),
        ({"badges": ["007"]}, "cannot belong to both"),
        ({"name": " "}, "cannot be empty"),
        ({"start": date(2027, 2, 1), "end": date(2027, 1, 1)}, "before starting"),
    ],
)
def test_a_bad_change_is_refused_whole(gallery, changes, message):
    enrol(gallery, "Ada")
    gallery.update("Ada", badges=["007"])
    bob = enrol(gallery, "Bob")
    with pytest.raises(EdgefaceError, match=message):
        gallery.update("Bob", enabled=False, **changes)
    assert gallery.get("Bob") == bob


def test_an_unknown_name_gets_a_suggestion(gallery):
    enrol(gallery, "Ada Lovelace")
    with pytest.raises(NotEnrolledError, match="Did you mean 'Ada Lovelace'"):
        gallery.remove("Ada Lovlace")
    with pytest.raises(NotEnrolledError, match="gallery list"):
        gallery.get("\udcff\0")


@pytest.mark.parametrize("existing", [False, True])
def test_everything_is_owner_only_whatever_the_umask(state_dir, existing):
    umask = os.umask(0)
    try:
        if existing:
            state_dir.mkdir()
        gallery = Gallery(state_dir)
        DecisionLog(state_dir).append(decision(enrol(gallery, "Ada")))
        with gallery.writing() as connection:
            connection.execute("DELETE FROM people")
            modes = [stat.S_IMODE(p.stat().st_mode) for p in [state_dir, *state_dir.iterdir()]]
    finally:
        os.umask(umask)
    assert modes == [0o700, 0o600, 0o600, 0o600]


def test_a_folder_that_serves_other_purposes_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    Gallery(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_a_reader_writes_nothing(gallery, state_dir):
    def times():
        return {path: path.stat().st_ctime_ns for path in [state_dir, *state_dir.iterdir()]}

    enrol(gallery, "Ada")
    before = times()
    reader = Gallery(state_dir)
    for _ in range(20):
        reader.revision(), reader.roster(), reader.vectors("model")
    assert times() == before


def test_readers_go_on_while_a_writer_works(gallery, state_dir):
    enrol(gallery, "Ada")
    with closing(sqlite3.connect(state_dir / "gallery.db", isolation_level=None)) as writer:
        writer.executescript("BEGIN IMMEDIATE; DELETE FROM people")
        assert gallery.get("Ada").faces == 2


def test_threads_share_one_gallery(gallery):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: enrol(gallery, f"p{number % 10}"), range(20)))
    assert [person.faces for person in gallery.roster()] == [2] * 10


def test_erasure_leaves_no_byte_while_another_process_has_the_gallery_open(gallery, state_dir):
    chance = random.Random(1)
    sizes = {chance.randbytes(12).hex(): chance.randrange(200, 9000) for _ in range(150)}
    log = DecisionLog(state_dir)
    for name, size in sizes.items():
        enrol(gallery, name, size=size)
    erased = chance.sample(list(sizes), 50)
    for name in erased:
        person = gallery.update(name, name=f"Émile {name}", badges=[f"badge{name}"])
        log.append(decision(person, mode="verify", claimed=person.name))
    hold = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); "
    hold += "print(len(c.execute('SELECT * FROM people').fetchall()), flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, state_dir / "gallery.db"], **pipes) as other:
        assert int(other.stdout.readline()) == 150
        for name in erased:
            gallery.remove(f"Émile {name}")
        left = all_bytes(state_dir)

    def traces(name):
        blobs = [face(f"{name}/0", sizes[name]).crop, template(f"{name}/1")]
        pieces = [blob[at : at + 16] for blob in blobs for at in range(0, len(blob) - 16, 1000)]
        return [piece for piece in [name.encode(), *pieces] if piece in left]

    assert not any(map(traces, erased))
    assert all(map(traces, list(sizes.keys() - set(erased))[:5]))
    assert [(entry["person"], entry["claimed"]) for entry in log.read()] == [(None, None)] * 50
    gallery.check()


def test_erasure_also_removes_the_copies_that_sqlite_left_when_it_moved_rows(gallery, state_dir):
    chance = random.Random(2)  # with `secure_delete` alone, some of these names stay
    names = [chance.randbytes(chance.randrange(8, 90)).hex() for _ in range(200)]
    gallery.edit(lambda _: map(new_person, names))
    for name in chance.sample(names, len(names)):
        gallery.remove(name)
        assert name[:16].encode() not in all_bytes(state_dir)
