"""The template reader under the real daemon."""

import time
from dataclasses import replace

import pytest

from edgeface import load_settings
from edgeface.gallery.store import Addition
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.offers import offers_from_photos
from tests.daemon.conftest import ada_enrolled, faces, stage, start  # noqa: F401
from tests.recognizer.damage import drop_cached_vectors, overwrite

# ruff: noqa: F811

pytestmark = pytest.mark.usefixtures("ada_enrolled")


@pytest.fixture
def door(start, stage, faces):
    stage.show(faces["Ada"][3])
    daemon = start(stage.url, "--no-watch", liveness="off").ready()
    assert daemon.claim(person="Ada")["decision"] == "accept"
    return daemon


def test_an_erasure_holds_while_a_restored_thousand_are_derived(door, cli, faces, tmp_path):
    engine = open_engine(load_settings())
    (eve,) = offers_from_photos(engine.extractor, faces["Eve"][:1])
    crops = [replace(eve.face, digest=digest) for digest in "abc"]
    cli("gallery", "backup", tmp_path / "ada")
    cli("gallery", "restore", tmp_path / "ada", "--state-dir", tmp_path / "other")
    other = open_engine(load_settings(state_dir=tmp_path / "other")).gallery
    other.add((Addition(crops, {}, f"person {number}") for number in range(1000)), "another key")
    cli("gallery", "backup", tmp_path / "all", "--state-dir", tmp_path / "other")
    assert cli("gallery", "restore", tmp_path / "all").returncode == 0
    door.until_health(lambda health: "not matched" in health["problems"].get("faces", ""))
    engine.gallery.remove("Ada")
    time.sleep(1)  # the promise
    assert door.claim(person="Ada")["reason"] == "not_enrolled"
    assert any(face.vector is None for face in engine.gallery.vectors(engine.extractor.key))


def test_damage_stops_nobody_and_health_says_whose_it_is(door, recognizer, faces):
    gallery, key = recognizer.gallery, open_engine(load_settings()).extractor.key
    ada = gallery.get("Ada").id
    first, second = [each for each in gallery.vectors(key) if each.kind == "enrolled"][:2]
    overwrite(gallery, first.vector)
    overwrite(gallery, gallery.face(second.face_id).crop)
    drop_cached_vectors(gallery, [second.face_id])
    recognizer.enroll("Ada", faces["Ada"][4])
    health = door.until_health(lambda health: "Damaged" in health["problems"].get("faces", ""))
    assert ada in health["problems"]["faces"]
    assert door.claim(person="Ada")["decision"] == "accept"
