"""The console inside the real daemon."""

import socket
import subprocess
import sys
from contextlib import suppress

import pytest
import requests

from edgeface.console import SETUP_FILE
from tests.console.served import PASSWORD, Visitor, free_port

WEB_STACK = ("flask", "werkzeug", "jinja2", "tornado")


@pytest.fixture
def enable(cli):
    def run(port, *flags, password=PASSWORD):
        flags = ("--password-stdin", f"--listen=127.0.0.1:{port}", *flags)
        return cli("console", "enable", *flags, input=password)

    return run


def status(visitor):
    with suppress(requests.ConnectionError):
        return visitor.get("/").status_code


def test_a_daemon_imports_no_web_stack_until_it_is_on():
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
    assert "The face is upright." in owner.get("/health").text
    assert ">Added<" in owner.submit("/enrol/camera", name="Ada").text
    daemon.until(lambda: daemon.claim(person="Ada")["reason"] == "match")

    assert "Warning" not in enable(port, password="battery staple").stderr
    daemon.until(lambda: status(owner) == 303)
    assert owner.try_password(PASSWORD).status_code == 401
    owner.sign_in("battery staple")

    cli("console", "disable")
    daemon.until(lambda: status(owner) is None)
    assert daemon.claim(person="Ada")["reason"] == "match"
    assert {file.name for file in state_dir.iterdir()} <= {
        "gallery.db",
        "log.db",
        "log.db-journal",
        "door.sock",
        "console.lock",
    }
    for private in ("Ada", PASSWORD, "battery", "live.jpg"):
        assert private not in daemon.journal


def test_a_console_that_cannot_start_leaves_the_door_working(
    enable, start, stage, state_dir, certify
):
    certificate, key = certify()
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        done = enable(squatter.getsockname()[1], "--certificate", certificate, "--key", key)
        assert "already in use" in done.stderr
        daemon = start(stage.url, liveness="off").ready()
        daemon.until(lambda: "Cannot listen" in daemon.journal)
        assert daemon.claim(person="Ada")["reason"] == "not_enrolled"

    def reachable():
        return status(Visitor(done.stdout.strip(), verify=str(certificate)))

    daemon.until(reachable)
    certify()  # a renewal
    daemon.until(reachable)

    (state_dir / SETUP_FILE).write_text("{")
    daemon.until(lambda: "is damaged" in daemon.journal)
    assert not reachable()
    assert daemon.claim(person="Ada")["reason"] == "not_enrolled"
    assert daemon.journal.count("Cannot listen") == 1


def test_a_missing_extra_is_named_and_leaves_the_door_working(enable, start, stage):
    enable(free_port())
    code = "import sys; sys.modules['tornado'] = None; from edgeface.cli.main import main; main()"
    daemon = start(stage.url, liveness="off", command=(sys.executable, "-c", code)).ready()
    daemon.until(lambda: "'console' extra" in daemon.journal)
    assert daemon.claim(person="Ada")["reason"] == "not_enrolled"
