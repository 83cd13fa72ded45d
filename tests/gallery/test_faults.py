import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from edgeface.errors import EdgefaceError
from edgeface.gallery.database import DamagedError, StorageError
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from tests.gallery.samples import decision, enrol, face

ROOT = Path(__file__).parents[2]
NOBODY = 65534
PRELUDE = """
import os, resource, sys, pathlib, pytest
from edgeface.gallery.database import StorageError
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from tests.gallery.samples import decision, enrol
state = pathlib.Path(sys.argv[1])
"""
STILL_READS = """
gallery, log = Gallery(state), DecisionLog(state)
ada = gallery.get("Ada")
assert len(gallery.digests(ada.id)) == len(gallery.vectors("model")) == 2
with pytest.raises(StorageError, match="neither full nor read-only"):
    log.append(decision(ada))
with pytest.raises(StorageError, match="neither full nor read-only"):
    enrol(gallery, "Bob")
assert [entry["person"] for entry in log.read()] == ["Ada"]
assert [person.name for person in gallery.roster()] == ["Ada"]
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run(state, *parts):
    python("-c", "\n".join(map(textwrap.dedent, (PRELUDE, *parts))), state)


def fill(state):
    DecisionLog(state).append(decision(enrol(Gallery(state), "Ada")))


@pytest.fixture
def reachable_dir():
    """Unlike pytest's own folders, one that another user can be given."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_two_hundred_kills_damage_nothing_and_lose_nothing_confirmed(state_dir):
    counts = json.loads(python("-m", "tests.gallery.kills", state_dir, 200))
    assert counts["enrolled"] >= 180
    assert counts["mid_write"] > 0


def test_a_disk_that_takes_no_more_bytes_is_read_and_later_written(state_dir):
    fill(state_dir)
    run(
        state_dir,
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))",
        STILL_READS,
        """
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        log.append(decision(enrol(gallery, "Bob")))
        gallery.check()
        """,
    )


def test_a_disk_that_fills_in_mid_enrolment_leaves_no_half_person(state_dir):
    fill(state_dir)
    run(
        state_dir,
        """
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        with pytest.raises(StorageError):
            enrol(Gallery(state), "Bob", count=5, size=100_000)
        assert [person.name for person in Gallery(state).roster()] == ["Ada"]
        Gallery(state).check()
        """,
    )


def test_a_read_only_state_folder_is_still_read(reachable_dir):
    fill(reachable_dir)
    for path in [*reachable_dir.iterdir(), reachable_dir]:
        path.chmod(0o500 if path.is_dir() else 0o400)
        if os.geteuid() == 0:
            os.chown(path, NOBODY, NOBODY)
    run(reachable_dir, f"os.geteuid() or os.setuid({NOBODY})", STILL_READS)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act for another user")
def test_root_leaves_the_state_folder_usable_by_its_owner(reachable_dir):
    os.chown(reachable_dir, NOBODY, NOBODY)
    fill(reachable_dir)
    with Gallery(reachable_dir).writing() as connection:
        connection.execute("DELETE FROM changes")
        owners = {path.name: path.stat().st_uid for path in reachable_dir.iterdir()}
    assert owners == dict.fromkeys(["gallery.db", "gallery.db-journal", "log.db"], NOBODY)
    run(
        reachable_dir,
        f"os.setuid({NOBODY})",
        'DecisionLog(state).append(decision(enrol(Gallery(state), "Bob")))',
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"not a database" * 500,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: bytes(100) + whole[100:],
        lambda whole: whole[:8192] + b"\xff" * 8192 + whole[16384:],
        lambda whole: whole[:-8192] + b"\xff" * 8192,
    ],
    ids=["emptied", "replaced", "cut", "header", "middle", "end"],
)
def test_a_damaged_gallery_is_reported_and_never_overwritten(state_dir, damage):
    fill(state_dir)
    file = state_dir / "gallery.db"
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(DamagedError, match=r"gallery\.db is damaged.*restore"):
        enrol(Gallery(state_dir), "Bob")
    assert file.read_bytes() == damaged


def test_a_newer_format_is_refused(state_dir):
    fill(state_dir)
    with closing(sqlite3.connect(state_dir / "gallery.db")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(StorageError, match=r"format 3.*Upgrade"):
        Gallery(state_dir)


def test_a_gallery_deleted_under_a_reader_is_an_error(state_dir):
    gallery = Gallery(state_dir)
    (state_dir / "gallery.db").unlink()
    with pytest.raises(StorageError):
        gallery.revision()


def test_a_state_folder_that_is_a_file_is_explained(state_dir):
    state_dir.write_text("")
    with pytest.raises(StorageError, match="Cannot use the gallery"):
        Gallery(state_dir)


def test_processes_share_a_new_state_folder(state_dir):
    script = PRELUDE + textwrap.dedent("""
        for number in range(15):
            person = enrol(Gallery(state), f"{os.getpid()}-{number}")
            DecisionLog(state).append(decision(person))
    """)
    writers = [subprocess.Popen([sys.executable, "-c", script, state_dir], cwd=ROOT) for _ in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len({entry["person"] for entry in DecisionLog(state_dir).read()}) == 45


def test_damage_among_the_crops_stops_no_revocation(state_dir):
    gallery, file = Gallery(state_dir), state_dir / "gallery.db"
    for name in "Ada", "Bob", "Cy":
        enrol(gallery, name, size=20_000)
    whole = file.read_bytes()
    page = whole.index(face("Cy/1", 20_000).crop[9000:9016]) // 4096 * 4096
    file.write_bytes(whole[:page] + b"\xff" * 4096 + whole[page + 4096 :])
    gallery = Gallery(state_dir)
    assert [damage.person.name for damage in gallery.check()] == ["Cy"]
    gallery.update("Cy", enabled=False)
    gallery.remove("Bob")
    assert [person.name for person in gallery.roster() if person.access.enabled] == ["Ada"]


def test_a_flipped_bit_never_changes_who_may_come_in(state_dir):
    gallery, file = Gallery(state_dir), state_dir / "gallery.db"
    enrol(gallery, "Ada", size=100)
    ada = gallery.update("Ada", enabled=False, end="2027-03-31", badges="007")
    whole, chance = file.read_bytes(), random.Random(0)
    vectors = {each.vector for each in gallery.vectors("model")}
    for place in chance.sample([at for at, byte in enumerate(whole) if byte], 300):
        flipped = whole[place] ^ 1 << chance.randrange(8)
        file.write_bytes(whole[:place] + bytes([flipped]) + whole[place + 1 :])
        with suppress(EdgefaceError):
            assert all(replace(person, faces=2) == ada for person in gallery.roster())
            assert {each.vector for each in gallery.vectors("model")} <= vectors | {None}
            gallery.check()
