"""The console under the real daemon."""

import pickle
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.parse import unquote

import psutil
import pytest
import requests

from edgeface.console import SETUP_FILE
from edgeface.daemon.console import ConsoleSupervisor
from edgeface.settings import load_settings
from tests.brokers import wait_until
from tests.console.served import PASSWORD, Visitor, free_port, words

WEB_STACK = ("jinja2", "tornado")


@pytest.fixture
def enable(cli):
    def run(port, *flags, password=PASSWORD):
        flags = ("--password-stdin", f"--listen=127.0.0.1:{port}", *flags)
        return cli("console", "enable", *flags, input=password)

    return run


def status(visitor):
    with suppress(requests.ConnectionError):
        return visitor.get("/").status_code


def test_a_daemon_imports_no_web_stack():
    code = "import sys, edgeface.cli.main, edgeface.daemon.service; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(modules) & set(WEB_STACK)
    assert [name for name in modules if "edgeface.console." in name] == []


def test_a_running_daemon_follows_the_command_line(cli, enable, start, stage, faces, state_dir):
    daemon, port = start(stage.url, liveness="off").ready(), free_port()
    owner = Visitor(enable(port).stdout.strip())
    daemon.until(lambda: status(owner) == 303)
    owner.sign_in()

    stage.show(faces["Ada"][3])
    daemon.until(lambda: "clear%20enough" in owner.get("/live.jpg").headers["X-Hint"])
    daemon.until(lambda: "The face is upright." in owner.get("/health?have=nothing").text)
    review = owner.follow(owner.submit("/enrol/camera", name="Ada"))
    assert daemon.claim(person="Ada")["reason"] == "not_enrolled"
    person = owner.press(review, r"Enrol \d faces").url.rpartition("/")[2]
    daemon.until(lambda: daemon.claim(person="Ada")["reason"] == "match")

    assert daemon.claim(badge="04A1FF")["reason"] == "not_enrolled"
    link = daemon.until(lambda: re.search(r"/decisions/\w+/badge", owner.get("/visits").text))[0]
    owner.submit(link, person=person)
    daemon.until(lambda: daemon.claim(badge="04A1FF")["reason"] == "match")

    owner.submit("/visits", days=7)  # which the running daemon must follow
    stage.show(faces["Eve"][0])
    daemon.until(lambda: "This was…" in words(owner.get("/visits?outcome=stranger")))
    stage.show(faces["Ada"][3])

    assert "Warning" not in enable(port, password="battery staple").stderr
    daemon.until(lambda: status(owner) == 303)
    assert owner.try_password(PASSWORD).status_code == 401
    owner.sign_in("battery staple")

    cli("console", "disable")
    daemon.until(lambda: status(owner) is None)
    daemon.until(lambda: not psutil.Process(daemon.process.pid).children())
    daemon.until(lambda: daemon.claim(person="Ada")["reason"] == "match")
    for private in ("Ada", PASSWORD, "battery", "live.jpg", "04A1FF"):
        assert private not in daemon.journal


def test_the_pages_say_what_is_wrong_at_the_door(enable, start, stage, faces, recognizer, broker):
    def page(path):
        return words(owner.get(path, params={"have": "nothing"}))

    recognizer.enroll("Ada", faces["Ada"][:3])
    owner = Visitor(enable(free_port()).stdout.strip())
    daemon = start(stage.url, liveness="off")
    broker.stop()  # before the daemon is far enough to connect
    daemon.until(lambda: status(owner))
    assert owner.sign_in() and "Problem Broker" in page("/health")
    stage.show(faces["Ada"][3])
    daemon.until(lambda: "Not sent Ada" in page("/decisions"))
    assert "Accepted" not in page("/decisions")
    wrong = {"upside down": stage.picture[::-1, ::-1].copy(), "covered": stage.picture * 0 + 90}
    for said, stage.picture in wrong.items():
        daemon.until(lambda said=said: said in unquote(owner.get("/live.jpg").headers["X-Hint"]))
        assert said in page("/health")


def test_a_console_that_cannot_start_leaves_the_door_working(
    enable, start, stage, state_dir, certify
):
    certificate, key = certify()
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        done = enable(squatter.getsockname()[1], "--certificate", certificate, "--key", key)
        assert "already in use" in done.stderr
        daemon = start(stage.url, liveness="off").ready()
        daemon.until_health(lambda health: "Cannot listen" in health["problems"].get("console", ""))
        assert daemon.claim(person="Ada")["reason"] == "not_enrolled"

    def reachable():
        return status(Visitor(done.stdout.strip(), verify=str(certificate)))

    daemon.until(reachable)
    daemon.until_health(lambda health: health["ok"])
    certify()  # a renewal
    daemon.until(reachable)

    (state_dir / SETUP_FILE).write_text("{")
    daemon.until_health(lambda health: "is damaged" in health["problems"].get("console", ""))
    assert not reachable()
    assert daemon.claim(person="Ada")["reason"] == "not_enrolled"
    assert "Cannot listen" in daemon.journal


def test_a_crashed_console_is_started_again_and_none_outlives_its_daemon(enable, start, stage):
    owner = Visitor(enable(free_port()).stdout.strip())
    daemon = start(stage.url, liveness="off", mqtt_username="a", mqtt_password="hunter2").ready()
    daemon.until(lambda: status(owner))
    (console,) = psutil.Process(daemon.process.pid).children()
    assert "hunter2" not in str([console.environ(), console.cmdline()])
    console.kill()
    daemon.until_health(lambda health: "signal 9" in health["problems"].get("console", ""))
    assert daemon.claim(person="Ada")["reason"] == "not_enrolled"
    daemon.until(lambda: status(owner))
    daemon.until_health(lambda health: health["ok"])
    daemon.process.kill()
    wait_until(lambda: status(owner) is None)


def test_the_console_is_handed_no_password():
    secrets = {"source": "rtsp://a:hunter2@localhost/", "broker": "mqtt://a:hunter2@localhost"}
    settings = load_settings(mqtt_username="a", mqtt_password="hunter2", **secrets)
    assert b"hunter2" in pickle.dumps(settings)
    assert b"hunter2" not in pickle.dumps(ConsoleSupervisor(settings, "door").settings)


def test_of_doors_that_share_a_folder_only_one_serves(enable, weights_dir):
    owner = Visitor(enable(free_port()).stdout.strip())
    doors = [ConsoleSupervisor(load_settings(), device) for device in ("front", "back")]
    with ExitStack() as running:
        for door in doors:
            door.start()
            running.callback(door.stop)
            wait_until(lambda: status(owner), 120)
        assert "edgeface front" in words(owner.sign_in().get("/people"))
        enable(owner.url.rpartition(":")[2], "--device=back")
        wait_until(lambda: status(owner) == 303, 120)
        assert "edgeface back" in words(owner.sign_in().get("/people"))
        assert [door.problem for door in doors] == [None, None]


def test_a_missing_extra_is_named(enable, tmp_path, monkeypatch):
    enable(free_port())
    (tmp_path / "tornado.py").write_text("raise ModuleNotFoundError(name='tornado')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    supervisor = ConsoleSupervisor(load_settings(), "door")
    supervisor.start()
    try:
        assert "'console' extra" in wait_until(lambda: supervisor.problem, 120)
    finally:
        supervisor.stop()
