"""The daemon's life cycle and faults, on ORL faces."""

import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from statistics import fmean

import pytest

from edgeface import load_settings
from edgeface.camera.socket import read_health, socket_path
from edgeface.daemon.service import Service
from edgeface.gallery.log import DecisionLog
from edgeface.recognizer.analysis import SceneFinder
from edgeface.recognizer.matcher import Matcher, Rates
from tests.brokers import wait_until
from tests.daemon.running import UNHURRIED
from tests.daemon.stage import framed, write_video

pytestmark = pytest.mark.usefixtures("ada_enrolled")


@pytest.fixture(autouse=True)
def grey_photos(monkeypatch):
    monkeypatch.setenv("EDGEFACE_LIVENESS", "off")


@pytest.fixture
def clip(tmp_path, faces):
    return write_video(tmp_path / "ada.avi", [(framed(faces["Ada"][3]), 2)])


def logged(state_dir):
    return list(DecisionLog(state_dir).read())


def test_a_replay_never_speaks_for_a_configured_door(cli, broker, clip):
    heard = broker.subscribe("edgeface/+/decision/#")
    result = cli("run", "--source", clip, "--broker", broker.url, env={"EDGEFACE_DEVICE": "front"})
    (message,) = heard.wait()
    assert result.returncode == 0
    assert (message.topic, message.json["source"]) == (
        "edgeface/replay/decision/identify",
        "replay",
    )


def test_a_replay_waits_for_the_broker_and_says_so(start, broker, clip, state_dir):
    daemon = start(clip)
    broker.stop()
    daemon.until(lambda: daemon.journal.count(f":{broker.port}") >= 2)
    time.sleep(2.5)
    assert (daemon.process.poll(), logged(state_dir)) == (None, [])
    broker.start()
    assert daemon.process.wait(60) == 0
    assert [entry["person"] for entry in logged(state_dir)] == ["Ada"]


def test_without_a_broker_it_logs_and_publishes_nothing_later(
    start, broker, stage, faces, state_dir
):
    daemon = start(stage.url).ready()
    broker.stop()
    daemon.until(lambda: "broker" in read_health(socket_path(state_dir, "door"))["problems"])
    stage.show(faces["Ada"][3])
    assert daemon.until(lambda: logged(state_dir))[0]["person"] == "Ada"
    broker.start()
    daemon.until_health(lambda health: health["counts"]["connections"] == 2)
    assert daemon.claim(person="Ada")["reason"] == "match"
    assert daemon.identify.messages == []


def test_sigterm_answers_the_pending_claim_and_tells_systemd(start, stage, state_dir):
    name = f"edgeface-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(120)
        stage.picture = None
        daemon = start(stage.url, env={"NOTIFY_SOCKET": f"@{name}"})
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    stage.show()
    pending = daemon.ready().send(person="Ada")
    assert daemon.claim(person="Ada")["reason"] == "busy"
    daemon.process.terminate()
    daemon.finish()
    assert daemon.answer(pending)["decision"] == "reject"
    assert len(logged(state_dir)) == 2
    assert not socket_path(state_dir, "door").exists()


def test_claims_that_cannot_be_heard_get_their_rejects(start, stage, broker):
    daemon = start(stage.url, "--no-watch", claim_timeout_s=1).ready()
    assert daemon.claim(person="Ada")["reason"] in ("no_face", "timeout")
    assert daemon.claim(person="Nobody")["reason"] == "not_enrolled"
    assert daemon.claim(badge=417)["reason"] == "bad_request"
    broker.publish("edgeface/door/claim", b"\xff{")
    assert daemon.answer(None)["reason"] == "bad_request"


def test_gallery_changes_reach_someone_who_is_standing_there(start, stage, faces, recognizer):
    daemon = start(stage.url, attempts_per_visit=1).ready()
    stage.show(faces["Bob"][3])
    daemon.identified(reason="no_match")
    recognizer.enroll("Bob", faces["Bob"][:3])
    daemon.identified(person="Bob")
    recognizer.gallery.update("Bob", enabled=False)
    time.sleep(1)
    assert daemon.claim(person="Bob")["reason"] == "not_allowed"
    recognizer.gallery.remove("Bob")
    daemon.until_health(lambda health: health["people"] == 1)
    assert daemon.claim(person="Bob")["reason"] == "not_enrolled"


def test_two_people_are_two_visits_and_share_a_claims_rate(start, stage, faces):
    daemon = start(stage.url).ready()
    stage.show(faces["Ada"][3], faces["Eve"][3])
    accept, reject = daemon.identified(person="Ada"), daemon.identified(reason="no_match")
    assert (accept["visit"] != reject["visit"], reject["faces"]) == (True, 2)
    answer = daemon.claim(person="Ada")
    assert (answer["reason"], answer["visit"]) == ("match", accept["visit"])


def test_a_stalled_camera_fails_claims_until_it_is_back(start, stage, faces):
    daemon = start(stage.url, "--no-watch").ready()
    stage.picture = None
    assert daemon.claim(person="Ada")["reason"] == "camera_down"
    daemon.until_health(lambda health: "camera" in health["problems"])
    stage.show(faces["Ada"][3])
    assert daemon.ready().claim(person="Ada")["reason"] == "match"


def test_two_daemons_with_one_id_accept_nobody_until_one_leaves(start, stage, faces):
    first = start(stage.url).ready()
    second = start(stage.url)
    second.until(lambda: all("Another daemon uses" in d.journal for d in (first, second)))
    stage.show(faces["Ada"][3])
    assert first.claim(person="Ada")["reason"] == "error"
    assert first.identify.messages == []
    second.process.terminate()
    first.identified(person="Ada")


def test_a_locked_log_delays_no_decision_and_loses_none(start, stage, faces, state_dir):
    daemon = start(stage.url, "--no-watch").ready()
    stage.show(faces["Ada"][3])
    daemon.claim(person="Ada")
    daemon.until(lambda: logged(state_dir))
    with closing(sqlite3.connect(state_dir / "log.db", 30)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert [daemon.claim(person="Ada")["reason"] for _ in range(3)] == ["match"] * 3
        daemon.until_health(lambda health: "disk" in health["problems"])
    daemon.until_health(lambda health: health["ok"])
    daemon.until(lambda: len(logged(state_dir)) == 4)


def test_a_gallery_damaged_in_mid_run_fails_closed(start, stage, faces, state_dir):
    daemon = start(stage.url, "--no-watch").ready()
    stage.show(faces["Ada"][3])
    gallery = state_dir / "gallery.db"
    whole = gallery.read_bytes()
    gallery.write_bytes(b"junk" * 4096)
    daemon.until_health(lambda health: "damaged" in health["problems"].get("gallery", ""))
    assert daemon.claim(person="Ada")["reason"] == "error"
    assert gallery.read_bytes() == b"junk" * 4096
    gallery.write_bytes(whole)
    daemon.until_health(lambda health: health["ok"])
    assert daemon.claim(person="Ada")["reason"] == "match"


@pytest.mark.parametrize(("supervisor", "status"), [("", 2), ("@edgeface-test-nobody", 1)])
def test_a_damaged_gallery_stops_the_start_and_systemd_tries_again(
    cli, broker, clip, state_dir, supervisor, status
):
    (state_dir / "gallery.db").write_bytes(b"junk" * 4096)
    result = cli("run", "--source", clip, "--broker", broker.url, env={"NOTIFY_SOCKET": supervisor})
    assert (result.returncode, "damaged" in result.stderr) == (status, True)


def test_a_gallery_that_stays_locked_is_a_fault(start, stage, faces, recognizer, state_dir):
    daemon = start(stage.url, "--no-watch").ready()
    stage.show(faces["Ada"][3])
    recognizer.gallery.update("Ada", enabled=False)
    with closing(sqlite3.connect(state_dir / "gallery.db", 30)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        daemon.until_health(lambda health: "gallery" in health["problems"])
        assert daemon.claim(person="Ada")["decision"] == "reject"
    daemon.until_health(lambda health: health["ok"])
    assert daemon.claim(person="Ada")["reason"] == "not_allowed"


def test_a_person_is_refused_at_a_door_that_is_not_theirs(start, stage, faces, recognizer):
    recognizer.gallery.update("Ada", doors="back")
    daemon = start(stage.url).ready()
    stage.show(faces["Ada"][3])
    daemon.identified(reason="not_allowed")
    assert daemon.claim(person="Ada")["reason"] == "not_allowed"
    recognizer.gallery.update("Ada", doors="back,door")
    daemon.identified(person="Ada")


def test_failed_claims_raise_the_threshold_and_a_restart_forgets_none(
    start, stage, faces, state_dir
):
    def fail():
        answer = daemon.claim(person="Ada")
        assert answer["reason"] == "no_match"
        return answer["threshold"]

    stage.show(faces["Eve"][3])
    settings = {"lockout_failures": 8, "lockout_s": 3600}
    daemon = start(stage.url, "--no-watch", **settings).ready()
    thresholds = [fail() for _ in range(7)]
    daemon.process.terminate()
    daemon.finish()
    daemon = start(stage.url, "--no-watch", **settings).ready()
    assert fail() > thresholds[0] + 0.01
    daemon.until(lambda: '"in_a_row": {}' in (state_dir / "door.failures.json").read_text())
    daemon.process.kill()
    daemon.process.wait()
    daemon = start(stage.url, "--no-watch", **settings)
    daemon.until(lambda: "Connected" in daemon.journal)
    assert daemon.claim(person="Ada")["reason"] == "locked_out"


@pytest.fixture
def in_process(broker, stage):
    """Starts the real service on a thread, where a test can watch or break its parts."""
    settings = load_settings(source=stage.url, broker=broker.url, device="door", **UNHURRIED)
    service = Service(settings, "replay")
    thread = threading.Thread(target=service.run)
    yield thread.start
    service.stopping = True
    thread.join()


def test_the_daemon_judges_at_an_attempts_share_of_the_default_rates(
    in_process, broker, stage, faces, monkeypatch
):
    """A half of a claim's rate, since an attempt can end early, and a sixth of a visit's."""
    evidence, wanted = Matcher.evidence, []

    def watched(matcher, vector, rates, claimed=None):
        wanted.append(evidence(matcher, vector, Rates(1e-4 / 2, 1e-3 / 6), claimed))
        return evidence(matcher, vector, rates, claimed)

    monkeypatch.setattr(Matcher, "evidence", watched)
    monkeypatch.setattr("edgeface.decision.visit.STANDING_S", 600)  # however slow the machine
    heard = broker.subscribe("edgeface/door/decision/#")
    stage.show(faces["Ada"][3])
    in_process()
    identified = heard.wait(1, 120)[0].json["threshold"]
    assert identified == pytest.approx(fmean(e.ranked[0].threshold for e in wanted), abs=1e-4)
    broker.publish("edgeface/door/claim", {"request": "1", "person": "Ada"})
    verified = wait_until(lambda: [d for d in heard.payloads if d["request"]], 120)[0]["threshold"]
    claimed = [each.claimed.threshold for each in wanted if each.claimed]
    assert verified == pytest.approx(fmean(claimed), abs=1e-4)


def test_each_visit_is_published_once_and_no_picture_by_default(start, stage, faces, broker):
    pictures = broker.subscribe("edgeface/door/visit/picture")
    daemon = start(stage.url).ready()
    for count, name in enumerate(("Ada", "Eve"), 1):
        stage.show(faces[name][3])
        daemon.visits.wait(count, 120)
    daemon.process.terminate()
    daemon.finish()
    told = [(visit["outcome"], visit["person"]) for visit in daemon.visits.payloads]
    assert (told, pictures.messages) == ([("known", "Ada"), ("stranger", None)], [])


def test_a_visits_picture_is_kept_and_published_when_asked_for(start, stage, faces, broker, cli):
    pictures = broker.subscribe("edgeface/door/visit/picture")
    daemon = start(stage.url, visit_pictures_days=1, publish_pictures=True).ready()
    stage.show(faces["Bob"][3])
    assert pictures.wait(1, 120)[0].payload.startswith(b"\xff\xd8")
    visit = daemon.visits.wait(1)[0].json["visit"]
    daemon.until(lambda: cli("visits", "assign", visit, "Bob").returncode == 0)
    daemon.identified(person="Bob")


def test_an_exception_while_looking_rejects_and_the_loop_goes_on(
    in_process, broker, stage, faces, monkeypatch
):
    answers = broker.subscribe("edgeface/door/decision/verify")
    health = broker.subscribe("edgeface/door/health")
    stage.show(faces["Ada"][3])
    with monkeypatch.context() as broken:
        broken.setattr(SceneFinder, "find", lambda *_, **__: 1 / 0)
        in_process()
        wait_until(lambda: any("recognizer" in h["problems"] for h in health.payloads), 60)
        broker.publish("edgeface/door/claim", {"request": "1", "person": "Ada"})
        answers.wait(1)
    wait_until(lambda: health.payloads[-1]["ok"], 60)
    broker.publish("edgeface/door/claim", {"request": "2", "person": "Ada"})
    assert [answer.json["reason"] for answer in answers.wait(2)] == ["error", "match"]


def test_an_idle_daemon_writes_nothing(start, stage, state_dir):
    def written():
        times = {path: path.stat().st_mtime_ns for path in (state_dir, *state_dir.iterdir())}
        return times, daemon.journal

    daemon = start(stage.url).ready()
    time.sleep(1)
    before = written()
    time.sleep(2)
    assert written() == before


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"EDGEFACE_VERIFY_FALSE_ACCEPT_RATE": "0.1"}, "allow_unsafe_rates"),
        ({"EDGEFACE_VERIFY_FALSE_ACCEPT_RATE": "1e-30"}, "rate"),
        ({"EDGEFACE_WACTH": "false"}, "EDGEFACE_WATCH"),
        ({"EDGEFACE_SOURCE": "no-such.mp4"}, "no-such.mp4"),
        ({"EDGEFACE_WEIGHTS_DIR": "nowhere", "EDGEFACE_CACHE_DIR": "{tmp}"}, "face_detection"),
    ],
)
def test_a_bad_set_up_stops_the_start_with_advice(cli, broker, clip, tmp_path, settings, advice):
    env = {"EDGEFACE_SOURCE": str(clip)} | {k: v.format(tmp=tmp_path) for k, v in settings.items()}
    result = cli("run", "--broker", broker.url, env=env)
    assert result.returncode == 2
    assert advice in result.stderr


def test_a_prepared_daemon_imports_nothing_that_it_does_not_need(broker, clip):
    run = ["-m", "edgeface", "run", "--source", clip, "--broker", broker.url]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *run], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"rich", "PIL", "onnx", "tornado", "pooch", "sklearn", "scipy"}
