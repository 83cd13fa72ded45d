"""The commands as a user types them, with real daemons."""

import json
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from edgeface import Recognizer, is_signed, load_settings
from edgeface.demo.orl import orl_people
from edgeface.errors import EdgefaceError
from edgeface.gallery.store import Gallery
from edgeface.mqtt.signing import read_key, signature
from edgeface.site import membership
from tests.brokers import needs_mosquitto, wait_until
from tests.daemon.running import EDGEFACE, Daemon
from tests.daemon.stage import Stage
from tests.gallery.samples import enrol


def test_setting_a_site_up_and_taking_it_down_needs_no_broker(cli, tmp_path):
    def on(door, *arguments, **more):
        return cli(*arguments, "--state-dir", tmp_path / door, **more)

    assert "site create" in on("front", "site", "invite", "back").stderr
    assert on("front", "site", "create", "The club", "--device", "front").returncode == 0
    token = on("front", "site", "invite", "back").stdout.split()[-1]
    enrol(Gallery(tmp_path / "back"), "Own")
    assert "--replace" in on("back", "site", "join", token).stderr
    assert on("back", "site", "join", "-", "--replace", input=token + "\n").returncode == 0
    assert not Gallery(tmp_path / "back").roster()
    assert "Nothing is publishing" in on("front", "site", "status").stdout
    assert json.loads(on("back", "site", "status", "--json").stdout)["role"] == "follower"
    assert "Nothing is publishing" in on("front", "site", "drop", "back").stdout
    assert [on(door, "site", "leave").returncode for door in ("back", "front")] == [0, 0]
    assert not Gallery(tmp_path / "back").site_state() | Gallery(tmp_path / "front").site_state()


def test_mistakes_are_refused_and_repeats_are_harmless(tmp_path):
    source, door, other = (Gallery(tmp_path / name) for name in "abc")
    membership.create(source, "club", "front"), membership.create(other, "gym", "front")
    token = membership.invite(source, "back")
    assert membership.invite(source, "back") == token
    membership.join(door, token, False), membership.join(door, token, False)
    for mistake, advice in [
        (lambda: membership.create(source, "again", "front"), "already is the source"),
        (lambda: membership.create(door, "mine", "back"), "already follows"),
        (lambda: membership.join(source, token, True), "already is the source"),
        (lambda: membership.join(door, membership.invite(other, "back"), True), "already follows"),
        (lambda: membership.invite(source, "Back Door"), "not a device id"),
        (lambda: membership.invite(source, "front"), "source itself"),
        (lambda: membership.invite(door, "side"), "on front"),
        (lambda: membership.drop(source, "bakc"), "Followers: back"),
        (lambda: membership.leave(source), "site drop"),
    ]:
        with pytest.raises(EdgefaceError, match=advice):
            mistake()
    enrol(source, "Ada")
    membership.leave(source, force=True)
    assert source.get("Ada") and not source.site_state()


@needs_mosquitto
def test_a_real_door_of_another_precision_follows_through_kills(cli, broker, tmp_path, weights_dir):
    front, back = tmp_path / "front", tmp_path / "back"
    photos = orl_people()["s5"]
    Recognizer(load_settings(state_dir=front, precision="float32")).enroll("Ada", photos[:3])

    def at_front(*arguments):
        result = cli(*arguments, "--state-dir", front)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start_door():
        settings = {"state_dir": back, "liveness": "off", "precision": "int8"}
        return closing(Daemon(broker, tmp_path, stage.url, "--no-watch", **settings))

    at_front("site", "create", "club")
    cli("site", "join", at_front("site", "invite", "door").split()[-1], "--state-dir", back)
    serve = [*EDGEFACE, "site", "serve", "--state-dir", front, "--broker", broker.url]
    with closing(Stage((320, 240))) as stage, subprocess.Popen(serve) as source:
        try:
            stage.show(photos[3])
            expires = (datetime.now(UTC) + timedelta(seconds=59)).isoformat()
            signed = {"request": "once", "person": "Ada", "expires": expires, "device": "door"}
            signed["signature"] = signature("claim", signed, read_key(back))
            with start_door() as door:
                door.ready().until_health(lambda health: health["ok"] and health["people"])
                answers = [door.claim(**signed)]
                assert (answers[0]["person"], answers[0]["claim_signed"]) == ("Ada", True)
                assert is_signed(door.verify.texts[0], read_key(back))
                assert "site" in cli("gallery", "remove", "Ada", "--state-dir", back).stderr
                wait_until(lambda: answers[0]["id"] in at_front("log", "--json"))
                assert "door" in at_front("gallery", "set", "Ada", "--doors", "front")
                wait_until(lambda: "current" in at_front("site", "status"))
                answers.append(door.claim(person="Ada"))
                assert answers[-1]["reason"] == "not_allowed"
                at_front("gallery", "set", "Ada", "--all-doors")
                wait_until(lambda: not Gallery(back).get("Ada").access.doors)

            assert "Not confirmed yet by door" in at_front("gallery", "set", "Ada", "--disable")
            with start_door() as door:
                door.until(lambda: door.status.texts[-1:] == ["online"])
                answers.append(door.claim(**signed))
                assert (answers[-1]["decision"], answers[-1]["claim_signed"]) == ("reject", False)
                wait_until(lambda: all(a["id"] in at_front("log", "--json") for a in answers))
                source.kill()
                health = door.until_health(lambda h: "not answer" in h["problems"].get("site", ""))
                assert health["site"]["age_s"] > 0
        finally:
            source.kill()
    assert "Nothing is publishing" in at_front("gallery", "remove", "Ada")
