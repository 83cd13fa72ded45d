import json
import re

import cv2
import pytest

from edgeface.gallery.store import Gallery
from edgeface.vision.images import read_image
from tests.daemon.stage import framed, write_video
from tests.recognizer.conftest import people  # noqa: F401
from tests.recognizer.damage import drop_cached_vectors, overwrite


@pytest.fixture
def photos(people, weights_dir, cli):  # noqa: F811
    ada, eve = people[:2]
    result = cli("enroll", "Ada", *ada[:3])
    assert (result.returncode, result.stdout.count("added")) == (0, 3)
    return ada, eve


def test_the_exit_status_tells_accepts_rejects_and_errors_apart(cli, photos):
    ada, eve = photos
    assert cli("verify", "Ada", ada[3], ada[4]).returncode == 0
    assert cli("verify", "Ada", ada[3], eve[0]).returncode == 1
    assert cli("verify", "Ada", "nowhere.jpg").returncode == 2
    assert cli("enroll", "Ada").returncode == 2


def test_json_has_a_line_per_photo_and_a_bad_file_stops_nothing(cli, photos, tmp_path):
    ada, eve = photos
    (tmp_path / "cut\x1b.jpg").write_bytes(b"\xff\xd8\xff")
    result = cli("identify", tmp_path / "cut\x1b.jpg", ada[3], eve[0], "--json", "--top", 1)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["reason"], line["person"]) for line in lines] == [
        ("error", None),
        ("match", "Ada"),
        ("no_match", None),
    ]
    assert lines[1]["file"] == str(ada[3])
    assert [each["person"] for each in lines[2]["candidates"]] == ["Ada"]
    assert result.returncode == 1
    assert "cut\\x1b.jpg" in result.stderr


def test_a_refusal_says_how_to_overrule_it(cli, photos):
    refused = cli("enroll", "Ada", photos[1][0])
    assert refused.returncode == 1
    assert "--allow mismatch" in refused.stdout
    assert cli("enroll", "Ada", photos[1][0], "--allow", "mismatch").returncode == 0


def test_the_camera_guides_and_enrols(cli, photos, tmp_path):
    eve = photos[1]
    far = framed(cv2.resize(read_image(eve[0]), None, fx=0.45, fy=0.45))
    video = write_video(
        tmp_path / "eve.avi", [(far, 1), *((framed(each), 0.6) for each in eve[:4])]
    )
    result = cli("enroll", "Eve", "--camera", "--source", video)
    assert result.returncode == 0
    assert "come closer" in result.stderr
    assert cli("verify", "Eve", eve[5]).returncode == 0


def test_a_wrong_first_photo_is_offered_for_replacement(cli, photos, people):  # noqa: F811
    eve = photos[1]
    assert cli("enroll", "Eve", people[2][0]).returncode == 0
    refused = cli("enroll", "Eve", *eve[:3])
    assert (refused.returncode, "--replace-odd" in refused.stdout) == (1, True)
    (odd,) = re.findall("odd +enrolled face ([0-9a-f]+)", refused.stdout)
    mended = cli("enroll", "Eve", *eve[:3], "--replace-odd")
    assert (mended.returncode, f"dropped    enrolled face {odd}" in mended.stdout) == (0, True)


def test_verify_works_past_damage_and_says_whose_it_is(cli, photos, state_dir):
    gallery = Gallery(state_dir)
    face_ids = gallery.face_ids(gallery.get("Ada").id)
    overwrite(gallery, gallery.face(face_ids[0]).crop)
    drop_cached_vectors(gallery, face_ids)
    result = cli("verify", "Ada", photos[0][4])
    assert (result.returncode, f"{face_ids[0]} of 'Ada'" in result.stderr) == (0, True)
