"""The daemon at its default settings, on the public colour sets."""

import json
import shutil
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

from edgeface.vision.images import read_image
from tests.brokers import wait_until
from tests.daemon.stage import Stage, framed, write_video

pytestmark = pytest.mark.usefixtures("liveness_weights")

SIGNERS = {"again": "First", "help": "First", "yes": "First", "book": "Second", "walk": "Second"}


@pytest.fixture
def gatech(data_dir):
    return {p.name: sorted(p.glob("*.jpg")) for p in sorted((data_dir / "gatech").iterdir())}


def outcomes(decisions):
    """Per visit, in order: the accepted name, or None."""
    visits = dict.fromkeys(decision["visit"] for decision in decisions)
    visits |= {d["visit"]: d["person"] for d in decisions if d["person"]}
    return list(visits.values())


@pytest.mark.skipif(not shutil.which("mosquitto_sub"), reason="mosquitto_sub is not installed")
def test_ten_members_are_named_and_ten_strangers_rejected(
    start, broker, recognizer, gatech, tmp_path
):
    members = list(gatech)[::2]
    for name in members:
        recognizer.enroll(name, gatech[name][:3])
    shots = [s for photos in gatech.values() for s in ((framed(photos[3]), 1), (framed(), 0.5))]
    video = write_video(tmp_path / "door.avi", shots)
    broker.publish("edgeface/door/decision/ready", "{}", retain=True)
    listen = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(broker.port)]
    output = tmp_path / "heard"
    with (
        output.open("w") as file,
        subprocess.Popen([*listen, "-t", "edgeface/door/decision/#"], stdout=file) as subscriber,
    ):
        try:
            wait_until(output.read_text)
            published = start(video).finish()
            wait_until(lambda: output.read_text().count("\n") > len(published))
        finally:
            subscriber.terminate()
    heard = [json.loads(line) for line in output.read_text().splitlines()[1:]]
    assert outcomes(heard) == [name if name in members else None for name in gatech]
    assert {d["liveness"] for d in heard if d["person"]} == {"passed"}


def test_signers_enrolled_from_one_clip_get_in_with_their_others(cli, start, data_dir):
    def clip(word):
        return data_dir / f"video/signer-{word}.mkv"

    for word in ("again", "book"):
        assert cli("enroll", SIGNERS[word], clip(word)).returncode == 0
    for word in ("help", "yes", "walk", "thanks"):
        assert outcomes(start(clip(word)).finish()) == [SIGNERS.get(word)], word


@pytest.mark.parametrize("attack", ["attack-1", "attack-2"])
def test_a_picture_of_a_member_is_not_live_and_a_live_stranger_cannot_lend_it_life(
    start, recognizer, data_dir, gatech, attack
):
    picture = data_dir / f"liveness/{attack}.jpg"
    recognizer.enroll("Ada", [picture])
    with closing(Stage()) as stage:
        daemon = start(stage.url, lockout_failures=100).ready()
        stage.show(picture)
        assert daemon.identified()["reason"] == "not_live"
        answer = daemon.claim(person="Ada")
        assert (answer["reason"], answer["liveness"]) == ("not_live", "failed")
        for swapped in (gatech["s01"][0], picture) * 2:
            request = daemon.send(person="Ada")
            stage.show(swapped)
            daemon.answer(request)
    assert not any(d["person"] for d in daemon.verify.payloads + daemon.identify.payloads)


def test_a_face_swapped_without_a_gap_is_a_new_visit(start, recognizer, gatech, tmp_path):
    for name in ("s01", "s03"):
        recognizer.enroll(name, gatech[name][:3])
    shots = [(framed(gatech[name][3]), 2) for name in ("s01", "s02", "s03")]
    decisions = start(write_video(tmp_path / "swaps.avi", shots)).finish()
    assert outcomes(decisions) == ["s01", None, "s03"]


def test_a_night_camera_skips_liveness_for_grey_frames_alone(
    start, recognizer, faces, gatech, tmp_path
):
    recognizer.enroll("Grey", faces["Ada"][:3])
    recognizer.enroll("Colour", gatech["s01"][:3])
    shots = [(framed(faces["Ada"][3]), 1), (framed(), 1), (framed(gatech["s01"][3]), 1)]
    decisions = start(write_video(tmp_path / "dusk.avi", shots), liveness="colour-only").finish()
    assert {d["person"]: d["liveness"] for d in decisions} == {"Grey": "off", "Colour": "passed"}


def test_a_poster_does_not_take_the_claims_of_a_member_who_steps_in(start, recognizer, gatech):
    recognizer.enroll("Ada", gatech["s01"][:3])
    poster, wall = gatech["s02"][0], framed()
    with closing(Stage((1280, 480))) as stage:
        daemon = start(stage.url).ready()
        stage.show(poster, wall)
        daemon.until(lambda: len(daemon.identify.payloads) >= 3)
        for photo in gatech["s01"][3:6]:
            request = daemon.send(person="Ada")
            time.sleep(1)
            stage.show(poster, photo)
            assert daemon.answer(request)["reason"] == "match"
            stage.show(poster, wall)
            time.sleep(2)


def test_an_upside_down_camera_shows_in_health(start, gatech):
    with closing(Stage()) as stage:
        daemon = start(stage.url).ready()
        stage.show(np.rot90(read_image(gatech["s01"][3]), 2).copy())
        daemon.until_health(lambda health: "upside down" in health["problems"].get("camera", ""))
        stage.show(gatech["s01"][3])
        daemon.until_health(lambda health: health["ok"])


def test_the_door_learns_from_a_claim_and_never_from_watching(start, cli, recognizer, gatech):
    def kinds():
        person = recognizer.gallery.get("Ada")
        return sorted(face.kind for face in recognizer.gallery.face_records(person.id))

    recognizer.enroll("Ada", gatech["s01"][:1])
    with closing(Stage()) as stage:
        daemon = start(stage.url).ready()
        stage.show(gatech["s01"][3])
        daemon.identified(person="Ada")
        time.sleep(1)
        assert kinds() == ["enrolled"]
        assert daemon.claim(person="Ada")["reason"] == "match"
        daemon.until(lambda: kinds() == ["enrolled", "learned"])
