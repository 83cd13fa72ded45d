"""The installed service under real systemd, with a real V4L2 device and libcamera. Needs root.

The tests are one story and run in order. The base system stays in ~/.cache/edgeface-tests, and each
run installs this checkout into a copy of it.
"""

import json
import os
import re
import secrets
import shutil
import time
from contextlib import closing
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

from edgeface import is_signed
from edgeface.mqtt.signing import signature
from tests.daemon.stage import framed
from tests.deploy.debian import CACHE, PROJECT, Debian, clone
from tests.deploy.vm import SITE_PACKAGES, Guest, base_system, write_disk

pytestmark = pytest.mark.timeout(3600)

INSTALL = "sudo edgeface/deploy/install.sh"
UNIT, CONFIG = "edgeface@front-door", "/etc/edgeface/front-door.toml"
# An emulated CPU takes seconds over a face. Every other setting is the default.
SLOW = "claim_timeout_s = 50\ndecision_valid_s = 60\n"
PATIENCE_S = 300
TUNING = "/var/cache/edgeface/prepared/tuning.json"
VIRTUAL_CAMERA = """%YAML 1.1
---
Virtual0:
  supported_formats:
  - {width: 1280, height: 720, frame_rates: [15]}
  frames: {path: /srv/pictures/Ada.jpg}
  model: imx219
"""


def add_pictures(system, people):
    """Photos to enrol from, and others as a webcam's raw frames, with a sensor's noise."""
    rng = np.random.default_rng(0)
    (pictures := system.path("/srv/pictures")).mkdir()
    cv2.imwrite(str(pictures / "Ada.jpg"), framed(people["Ada"][3], size=(1280, 720)))
    scenes = {name: framed(photos[3]) for name, photos in people.items()} | {"nobody": framed()}
    for name, scene in scenes.items():
        with (pictures / f"{name}.raw").open("wb") as file:
            for _ in range(7):
                file.write(cv2.add(scene, rng.integers(0, 4, scene.shape, np.uint8)).tobytes())
    for name, photos in people.items():
        (folder := system.path(f"/home/pi/{name}")).mkdir()
        for photo in photos[:3]:
            shutil.copy(photo, folder)


def build(folder, weights, people):
    with closing(Debian(base_system(), folder / "root")) as system:
        shutil.copytree(weights, clone(system) / "weights")
        add_pictures(system, people)
        system.run("chown -R pi: /home/pi && usermod -aG video pi")
        system.run(f"{INSTALL} --device front-door --source /dev/video0 --weights weights", "pi")
        system.run(f"cat >>{CONFIG}", input=SLOW)
        system.run(f"rm /usr/sbin/policy-rc.d {TUNING}")  # which was timed on the host's CPU
        write_disk(system, folder)


@pytest.fixture(scope="module")
def pi(liveness_weights, data_dir):
    people = {
        name: sorted((data_dir / "gatech" / subject).glob("*.jpg"))
        for name, subject in {"Ada": "s01", "Bob": "s02", "Eve": "s03"}.items()
    }
    (folder := CACHE / f"running-vm-{os.getpid()}").mkdir(parents=True)
    try:
        build(folder, liveness_weights, people)
        guest = Guest(folder)
        guest.boot()
        yield guest
        guest.cut_power()
    finally:
        shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def without_tracebacks(pi):
    """The journal also explains a failure."""
    yield
    said = pi.run(f"journalctl -q -o short-monotonic -u {UNIT} --cursor-file /root/cursor")
    assert "Traceback" not in said


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {PATIENCE_S} s"
        time.sleep(1)
    return value


def heard(pi, leaf, **wanted):
    """The payloads so far that have these fields."""
    _, lines = pi.attempt(f"grep -s '^edgeface/front-door/{leaf} ' /run/heard | cut -d' ' -f2-")
    return [got for got in map(json.loads, lines.splitlines()) if got.items() >= wanted.items()]


def health(pi, **wanted):
    """The newest report, once it has these fields."""

    def newest():
        return [got for got in heard(pi, "health")[-1:] if got.items() >= wanted.items()]

    return wait_for(newest)[0]


def forget(pi):
    pi.run(": >/run/heard")


def unit(pi, name):
    return pi.attempt(f"systemctl show --value -p {name} {UNIT}")[1].strip()


def journal(pi):
    return pi.run(f"journalctl -q -o cat _SYSTEMD_INVOCATION_ID={unit(pi, 'InvocationID')}")


def people(pi):
    return [person["name"] for person in json.loads(pi.run("edgeface gallery list --json"))]


def watched(pi, name, **wanted):
    """The decision on someone who walks up."""
    forget(pi)
    pi.run(f"webcam show {name}")
    return wait_for(lambda: heard(pi, "decision/identify", **wanted))[0]


def claim(pi, key=None, **fields):
    now = datetime.fromisoformat(pi.run("date -Is").strip())
    fields |= {"request": secrets.token_hex(8), "expires": str(now + timedelta(seconds=55))}
    if key:
        fields["signature"] = signature("claim", fields | {"device": "front-door"}, key)
    login = "-u front-door-reader -P $(cat /etc/mosquitto/edgeface-passwords/front-door-reader)"
    pi.run(f"mosquitto_pub {login} -t edgeface/front-door/claim -s", input=json.dumps(fields))
    return wait_for(lambda: heard(pi, "decision/verify", request=fields["request"]))[0]


def assert_lets_ada_in(pi):
    health(pi, camera="ok")
    assert claim(pi, person="Ada")["decision"] == "accept"


def restarted_after(pi, script):
    before = unit(pi, "MainPID")
    pi.run(script)
    wait_for(lambda: unit(pi, "MainPID") not in ("0", before) and unit(pi, "SubState") == "running")


def after_boot(pi):
    pi.run("systemctl is-system-running --wait")
    pi.run("webcam plug && webcam show Ada")


def test_it_boots_without_a_camera_and_takes_one_that_is_plugged_in_later(pi):
    pi.run("systemctl is-system-running --wait")
    assert pi.run("ls /sys/class/net") == "lo\n"
    pi.run("cmp /etc/systemd/system/edgeface@.service ~pi/edgeface/systemd/*")
    assert not unit(pi, "DropInPaths")
    assert "no such device" in str(health(pi, camera="down")["problems"])
    assert claim(pi, person="Ada")["decision"] == "reject"
    pi.run("webcam plug && webcam show nobody")
    health(pi, camera="ok")
    assert unit(pi, "NRestarts") == "0" and "group" not in journal(pi)


def test_a_member_is_accepted_and_a_stranger_rejected_by_watching_and_by_claim(pi):
    pi.run("sudo edgeface enroll Ada Ada && sudo edgeface gallery set Ada --badge 00417", "pi")
    key = pi.run("sudo edgeface key", "pi").strip()
    accept = watched(pi, "Ada", decision="accept")
    assert (accept["person"], accept["source"], accept["liveness"]) == ("Ada", "live", "passed")
    answer = claim(pi, key, badge="00417")
    assert (answer["decision"], answer["person"], answer["claim_signed"]) == ("accept", "Ada", True)
    assert is_signed(json.dumps(accept), key) and is_signed(json.dumps(answer), key)

    watched(pi, "Eve", reason="no_match")
    answer = claim(pi, badge="00417")
    assert (answer["reason"], answer["claim_signed"]) == ("no_match", False)
    assert not heard(pi, "decision/identify", decision="accept")
    pi.run("webcam show nobody")
    wait_for(lambda: heard(pi, "visit", outcome="stranger"))
    assert "Ada" not in journal(pi) and "00417" not in journal(pi)


def test_a_camera_that_is_unplugged_accepts_nobody_and_is_taken_back(pi):
    watched(pi, "Ada", decision="accept")
    pi.run("webcam unplug")
    health(pi, camera="down")
    assert claim(pi, person="Ada")["reason"] == "camera_down"
    pi.run("webcam plug && webcam show Ada")
    assert_lets_ada_in(pi)
    assert unit(pi, "NRestarts") == "0"


def test_the_console_is_a_child_in_the_sandbox_with_a_certificate_of_its_own(pi):
    pi.run("webcam unplug")  # which leaves the CPU to the console
    enable = "sudo edgeface console enable --listen 0.0.0.0:8480 --password-stdin"
    assert "https://" in pi.run(enable, "pi", input="a long password\n")
    request = "GET / HTTP/1.0\r\nHost: localhost:8480\r\n\r\n"

    def answers():
        return "HTTP/1." in pi.attempt("openssl s_client -quiet 127.0.0.1:8480", input=request)[1]

    wait_for(answers)
    door = unit(pi, "MainPID")
    (child,) = pi.run(f"pgrep -P {door}").split()
    assert f"pid={child}," in pi.run("ss -ltnp sport 8480")
    assert UNIT in pi.run(f"cat /proc/{child}/cgroup")
    pi.run(f"kill -9 {child}")
    wait_for(answers)
    assert unit(pi, "MainPID") == door
    pi.run("sudo edgeface console disable && sudo webcam plug", "pi")


def test_kill_9_is_followed_by_a_restart(pi):
    restarted_after(pi, f"kill -9 {unit(pi, 'MainPID')} && webcam show Ada && : >/run/heard")
    assert_lets_ada_in(pi)


def test_the_watchdog_ends_a_daemon_that_stands_still(pi):
    restarted_after(pi, f"kill -STOP {unit(pi, 'MainPID')} && : >/run/heard")
    said = pi.run(f"journalctl -q -o cat -u {UNIT}")
    assert said.count("Watchdog timeout") == 1 and "code=dumped" not in said
    assert_lets_ada_in(pi)


def test_a_bad_config_is_reported_once_and_not_retried(pi):
    pi.run(f"cp -a {CONFIG} good.toml && echo 'rotation_degrees = 45' >>{CONFIG}")
    pi.run(f"systemctl restart {UNIT}; sleep 8; mv good.toml {CONFIG}")
    assert (unit(pi, "ActiveState"), unit(pi, "ExecMainStatus")) == ("failed", "2")
    assert pi.run(f"journalctl -q -o cat -u {UNIT}").count("rotation_degrees") == 1


def test_the_readmes_usb_command_publishes_an_accept(pi):
    (command,) = re.findall(
        r"^edgeface run --source /dev/video0.*", (PROJECT / "README.md").read_text(), re.MULTILINE
    )
    pi.run(f"systemctl stop {UNIT}")
    password = pi.run("cat /etc/edgeface/front-door.password").strip()
    variables = (
        "PATH=/opt/edgeface/current/bin:$PATH EDGEFACE_WEIGHTS_DIR=$PWD/weights "
        f"EDGEFACE_MQTT_PASSWORD={password} EDGEFACE_DECISION_VALID_S=60"
    )
    pi.run(f"export {variables} && edgeface enroll Bob Bob", "pi")
    running = pi.run(f"export {variables}; {command} &>run.log & echo $!", "pi").strip()
    try:
        assert watched(pi, "Bob", decision="accept")["person"] == "Bob"
    finally:
        pi.run(f"kill {running}; tail --pid {running} -f run.log", "pi")


def test_picamera2_without_a_camera_leaks_nothing_and_with_one_gives_an_accept(pi):
    pi.run(f"webcam unplug && cp -a {CONFIG} good.toml && sed -i '/^source/d' {CONFIG}")
    try:
        pi.run(f": >/run/heard && systemctl restart {UNIT}")
        health(pi, camera="down")
        count = f"for _ in 1 2 3 4 5; do ls /proc/{unit(pi, 'MainPID')}/fd | wc -l; sleep .3; done"
        before, after = (min(map(int, pi.run(f"sleep {s}; {count}").split())) for s in (3, 15))
        assert after <= before

        folder = "/usr/share/libcamera/pipeline/virtual"
        pi.run(f"mkdir -p {folder} && cat >{folder}/virtual.yaml", input=VIRTUAL_CAMERA)
        pi.run(f": >/run/heard && systemctl restart {UNIT}")
        assert_lets_ada_in(pi)
        assert "dmabuf" in pi.run(f"ls -l /proc/{unit(pi, 'MainPID')}/fd")
        assert "Camera now open" not in journal(pi)  # one of picamera2's INFO lines
    finally:
        pi.run(f"mv good.toml {CONFIG}")


def test_it_comes_back_after_a_reboot(pi):
    pi.reboot()
    after_boot(pi)
    assert_lets_ada_in(pi)


def test_a_power_cut_in_mid_enrolment_loses_nobody_and_leaves_no_half(pi):
    hot = "/var/lib/edgeface/gallery.db-journal"
    hold = f"strace -f --seccomp-bpf -o held -P {hot} -e unlink -e inject=unlink:delay_enter=999s"
    pi.run(f"webcam show nobody; sync; {hold} edgeface enroll Bob ~pi/Bob &>/dev/null &")
    wait_for(lambda: pi.attempt(f"grep -q unlink held && test -s {hot}")[0] == 0)
    pi.cut_power()
    pi.boot()
    after_boot(pi)
    assert people(pi) == ["Ada"]
    assert_lets_ada_in(pi)
    pi.run("webcam show nobody && sudo edgeface enroll Bob ~pi/Bob")
    assert people(pi) == ["Ada", "Bob"]


def test_sudo_edgeface_follows_no_link_that_appears_while_it_runs(pi):
    """The command waits for its config while the link is made."""
    key, secret = "/var/lib/edgeface/signing.key", "5" * 64
    pi.run(f"echo {secret} >roots.key && chmod 600 roots.key && rm -f slow && mkfifo slow")
    pi.run(f"(exec 3>slow; mv {key} own.key; ln -s /root/roots.key {key}; cat {CONFIG} >&3) &")
    _, said = pi.attempt("edgeface key --config slow")
    pi.run(f"mv own.key {key}")
    assert secret not in said


def test_a_failed_upgrade_is_rolled_back(pi):
    pi.run("webcam unplug")  # which leaves the CPU to the installer
    # pip takes many minutes here, so from now on it finds the dependencies already installed.
    pi.run(
        "cp -al /opt/edgeface/current/lib/*/site-packages /opt/wheels && rm -r /opt/wheels/edge*"
    )
    pi.run(f"echo /opt/wheels >{SITE_PACKAGES}/wheels.pth")
    before = pi.run(f"readlink /opt/edgeface/current && md5sum {CONFIG}")
    pi.run(
        "cp -r edgeface bad && echo 'raise SystemExit(1)' >>bad/edgeface/daemon/service.py", "pi"
    )
    said = pi.run("sudo bad/deploy/install.sh --source /dev/video7", "pi", status=2)
    assert "old version and its settings are kept" in said
    assert pi.run(f"readlink /opt/edgeface/current && md5sum {CONFIG}") == before
    pi.run("webcam plug && webcam show Ada")
    assert_lets_ada_in(pi)


def test_a_first_install_under_systemd_finds_the_webcam_and_times_the_networks(pi):
    pi.run(f"webcam unplug && webcam plug && cd ~pi && {INSTALL} --purge && : >/run/heard")
    assert "USB camera" in pi.run(f"{INSTALL} --device front-door --weights weights", "pi")
    assert "/dev/v4l/by-id/usb-vivid-video-index0" in pi.run(f"grep ^source {CONFIG}")
    pi.run("webcam show nobody")
    health(pi, camera="ok")
    sandbox = f"nsenter -t {unit(pi, 'MainPID')} --mount setpriv --reuid edgeface"
    assert json.loads(pi.run(f"{sandbox} cat {TUNING}"))["precision"]
