"""deploy/install.sh, run for real in a debootstrapped Debian 12 root. Needs root.

The tests are one story and run in order. systemd is not process 1 there: see systemctl.py.
Downloads stay in ~/.cache/edgeface-tests. DEBIAN_SUITE=trixie tries Debian 13.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest

from edgeface.demo.orl import orl_people
from tests.brokers import wait_until
from tests.deploy.debian import (
    CACHE,
    INSIDE,
    PROJECT,
    TOOLS,
    VERSIONS,
    Debian,
    bootstrap,
    clone,
    fetch,
)

pytestmark = pytest.mark.timeout(1800)

SUITE = os.environ.get("DEBIAN_SUITE", "bookworm")
PYTHON, NUMPY, OPENCV = VERSIONS[SUITE]
INSTALL = "sudo edgeface/deploy/install.sh"
ADA, BOB = orl_people()["s5"], orl_people()["s6"]
HOME_ASSISTANT = "-u homeassistant -P $(cat /etc/mosquitto/edgeface-passwords/homeassistant)"
SECRET = "p@ss w'rd\"#$é"
CONVERT = (
    "import sqlite3; "
    "sqlite3.connect('/var/lib/edgeface/gallery.db').execute('PRAGMA user_version = 99')"
)


@pytest.fixture(scope="module")
def pi(liveness_weights):
    base = bootstrap(CACHE / SUITE, SUITE, f"--include={TOOLS}")
    fetch(base, SUITE)
    with closing(Debian(base, CACHE / f"running-{os.getpid()}")) as system:
        system.stand_in_for_systemd()
        home = clone(system)
        shutil.copytree(liveness_weights, home / "weights")
        for name, photos in {"Ada's photos": ADA, "bob": BOB}.items():
            (home / name).mkdir()
            for photo in photos[:3]:
                shutil.copy(photo, home / name)
        system.run("ip link set lo up && chown -R pi: /home/pi")
        yield system


@pytest.fixture(scope="module")
def camera(pi):
    command = [*pi.enter("--net"), sys.executable, "-m", "tests.deploy.camera"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=PROJECT, **pipes) as process:
        process.url = process.stdout.readline().strip()
        yield process
        process.kill()


def pid(pi, door="front-door"):
    number = pi.path(f"/run/stand-in/edgeface@{door}.pid").read_text()
    assert "edgeface" in pi.run(f"cat /proc/{number}/cmdline")
    return number


def people(pi):
    return [person["name"] for person in json.loads(pi.run("sudo edgeface gallery list --json"))]


def installed(pi):
    files = "/etc/edgeface /etc/systemd/system /usr/local/bin -type f"
    links = "find /opt/edgeface /etc/systemd/system -maxdepth 2 -printf '%p %l\\n'"
    return sorted(pi.run(f"find {files} -exec md5sum {{}} + && {links}").splitlines())


def first_message(pi, topic, login=HOME_ASSISTANT, then=lambda: None):
    listen = f"mosquitto_sub -d -h 127.0.0.1 {login} -t '{topic}' -C 1 -W 120"
    command = pi.command(f"stdbuf -oL {listen}")
    with subprocess.Popen(command, env=INSIDE, stdout=subprocess.PIPE, text=True) as listener:
        assert any(line.startswith("Subscribed") for line in listener.stdout)
        then()
        return json.loads(next(line for line in listener.stdout if line.startswith("{")))


def test_a_32_bit_system_on_a_64_bit_kernel_is_refused():
    base = bootstrap(CACHE / "bookworm-i386", "bookworm", "--arch=i386", "--include=sudo")
    with closing(Debian(base, CACHE / f"running-i386-{os.getpid()}")) as system:
        clone(system)
        assert "64" in system.run("uname -m")
        assert "needs 64-bit Raspberry Pi OS" in system.run(INSTALL, "pi", status=2)
        assert not system.path("/opt/edgeface").exists()


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (INSTALL.removeprefix("sudo "), "with sudo"),
        (f"{INSTALL} --device 'Front Door'", "a-z"),
        (f"{INSTALL} --device ../x", "a-z"),
        (f"{INSTALL} --broker", "needs a value"),
        (f"{INSTALL} --broker hub.local", "mqtt://host:port"),
        (f"{INSTALL} --brokr=mqtt://me:hunter2@localhost", "no option --brokr."),
        (f"{INSTALL} --user me", "give --broker"),
        (f"{INSTALL} --broker mqtt://localhost --user me", "--password-stdin"),
        (f"{INSTALL} --weights nowhere", "no folder"),
        (f"{INSTALL} --site efsite1.abc", "give --broker"),
        (f"{INSTALL} --add-login back", "did not set up a Mosquitto"),
    ],
)
def test_a_mistake_is_refused_before_anything_changes(pi, command, advice):
    assert advice in pi.run(command, "pi", status=2)
    assert not pi.path("/usr/bin/python3").exists()


def test_of_two_usb_cameras_it_asks_which(pi):
    pi.run("mkdir -p /dev/v4l/by-id && touch /dev/v4l/by-id/usb-{a,b}-video-index{0,1}")
    said = pi.run(INSTALL, "pi", status=2)
    pi.run("rm -r /dev/v4l")
    assert "--source" in said and "usb-b-video-index0" in said and "index1" not in said


def test_without_weights_it_says_where_to_get_them(pi):
    said = pi.run(INSTALL, "pi", status=2)
    assert "MiniFASNetV2.onnx" in said and "--weights FOLDER" in said
    assert "Traceback" not in said
    assert not list(pi.path("/opt/edgeface/releases").iterdir())


def test_two_commands_take_photos_to_an_event_for_home_assistant(pi, camera):
    flags = f"--device front-door --source {camera.url} --weights weights"
    pi.run(f"umask 077; {INSTALL} {flags}", "pi")
    pi.run('sudo edgeface enroll Ada "Ada\'s photos"', "pi")
    time.sleep(1)  # the service has this long to notice
    assert first_message(pi, "homeassistant/device/+/config")["cmps"]
    event = first_message(
        pi,
        "edgeface/front-door/decision/identify",
        then=lambda: print(ADA[3], file=camera.stdin, flush=True),
    )
    # A grey photo on a plain wall may well fail the liveness check, but it must match.
    assert event["reason"] in ("match", "not_live") and event["score"] > event["threshold"]
    assert "edgeface" in pi.run(f"stat -c %U /proc/{pid(pi)}")
    pi.run("systemctl is-enabled edgeface@front-door mosquitto")
    assert not pi.run("systemd-analyze verify edgeface@front-door.service")


def test_the_venv_keeps_the_systems_numpy_and_has_the_console(pi):
    script = "import cv2, numpy, tornado; print(numpy.__file__, numpy.__version__, cv2.__version__)"
    said = pi.run(f"/opt/edgeface/current/bin/python -I -c '{script}'")
    assert said.startswith(f"/usr/lib/python3/dist-packages/numpy/__init__.py {NUMPY} {OPENCV}.")


def test_the_local_broker_refuses_anonymous_clients(pi):
    said = pi.run("mosquitto_sub -h 127.0.0.1 -t '#' -W 5", status=5)
    assert "not authorised" in said


def test_sudo_edgeface_uses_the_services_socket_and_secrets(pi):
    findings = json.loads(pi.run("sudo edgeface doctor --json 2>/dev/null", "pi"))
    fine = {finding["topic"] for finding in findings if finding["level"] == "ok"}
    assert fine >= {"daemon", "broker", "camera", "gallery", "disk", "rotation"}
    assert "identify" in pi.run("sudo edgeface log", "pi")
    assert "sudo" in pi.run("edgeface enroll Bob bob", "pi", status=2)
    assert "Usage" in pi.run("edgeface enroll --help", "pi")


def test_sudo_edgeface_leaves_everything_to_the_service(pi):
    pi.run("sudo edgeface gallery backup copy.db && head -c 1 copy.db", "pi")
    pi.run("sudo edgeface gallery restore copy.db --yes", "pi")
    pi.run("sudo edgeface doctor --speed", "pi")
    pi.run("sudo edgeface console enable --password-stdin", "pi", input="a long password\n")
    wait_until(lambda: ":8480" in pi.run("ss -ltn"))
    assert not pi.run("find /var/lib/edgeface /var/cache/edgeface ! -user edgeface")
    for secret in ("/var/lib/edgeface/gallery.db", "/etc/edgeface/front-door.toml"):
        pi.run(f"cat {secret}", "pi", status=1)
    pi.run("cat /etc/edgeface/front-door.password", "edgeface", status=1)


def test_sudo_edgeface_runs_no_code_that_the_service_could_write(pi):
    plant = "import os; os.write(1, b'PLANTED')"
    for folder in (".", f".local/lib/python{PYTHON}/site-packages"):
        for file in ("planted.pth", "usercustomize.py", "typer.py", "sqlite3.py"):
            script = f"mkdir -p {folder} && cat >{folder}/{file}"
            pi.run(script, "edgeface", input=plant)
    assert "PLANTED" in pi.run("HOME=$PWD /opt/edgeface/current/bin/python -c ''", "edgeface")
    assert "PLANTED" not in pi.run("cd /var/lib/edgeface && edgeface gallery list")
    pi.run("rm -r .local *.py *.pth", "edgeface")


def test_sudo_edgeface_follows_no_link_that_the_service_could_make(pi):
    pi.run("edgeface key >roots-own && chmod 600 roots-own")
    pi.run("mv signing.key own.key && ln -s /root/roots-own signing.key", "edgeface")
    assert "holds a link" in pi.run("sudo edgeface key", "pi", status=2)
    pi.run("mv own.key signing.key", "edgeface")


def test_only_a_backup_can_write_outside_the_services_folders(pi):
    assert "denied" in pi.run("sudo edgeface key --state-dir /etc/elsewhere", "pi", status=2)


def test_a_second_run_upgrades_and_keeps_config_and_gallery(pi):
    config = pi.path("/etc/edgeface/front-door.toml")
    config.write_text(config.read_text().replace("# lockout_s = 30", "lockout_s = 45 # mine"))
    kept = "md5sum /etc/edgeface/* /etc/mosquitto/edgeface.passwd /var/lib/edgeface/signing.key"
    rules = "grep ^topic /etc/mosquitto/edgeface.acl | sort"
    pi.run("sed -i '/topic read homeassistant.status/s/^/# /' /etc/mosquitto/edgeface.acl")
    before, running = pi.run(f"{kept}; {rules}"), pid(pi)
    pi.run("sed -i '/visit\\|site/d' /etc/mosquitto/edgeface.acl")  # as an older version left it
    pi.run("sed -i 's/^__version__.*/__version__ = \"9.0\"/' edgeface/edgeface/__init__.py", "pi")
    assert "edgeface 9.0 is installed" in pi.run(INSTALL, "pi")
    assert pi.run(f"{kept}; {rules}") == before
    assert "# mine" in config.read_text() and people(pi) == ["Ada"] and pid(pi) != running
    assert len(list(pi.path("/opt/edgeface/releases").iterdir())) == 1
    topic = "edgeface/front-door/health"
    wait_until(lambda: first_message(pi, topic)["versions"]["edgeface"] == "9.0")


@pytest.mark.parametrize(
    ("sabotage", "restarted"),
    [
        ('sed -i \'s/"typer>=[^"]*"/"typer>=999"/\' pyproject.toml', False),
        (f'echo "{CONVERT}; raise SystemExit(1)" >> edgeface/daemon/service.py', True),
    ],
    ids=["does not install", "converts the gallery and does not start"],
)
def test_a_failed_upgrade_leaves_the_old_version_running(pi, sabotage, restarted):
    before, running = installed(pi), pid(pi)
    pi.run(f"cp -r edgeface bad && cd bad && echo '#' >> systemd/*.service && {sabotage}", "pi")
    said = pi.run("sudo bad/deploy/install.sh --source /dev/video7", "pi", status=2)
    pi.run("rm -r bad", "pi")
    assert "old version and its settings are kept" in said
    assert installed(pi) == before and (pid(pi) != running) == restarted
    assert people(pi) == ["Ada"]


def test_a_second_door_shares_the_gallery_and_logs_in_to_a_broker_of_ones_own(pi, camera):
    pi.write("/root/users", f"me:{SECRET}\n")
    pi.write(
        "/root/own.conf",
        "user root\nlistener 8883 127.0.0.1\npassword_file /root/users\nrequire_certificate true\n"
        "cafile /home/pi/own.pem\ncertfile /home/pi/own.pem\nkeyfile /home/pi/own.key\n",
    )
    pi.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout own.key "
        "-addext subjectAltName=DNS:localhost -out own.pem 2>/dev/null",
        "pi",
    )
    pi.run("mosquitto_passwd -U users && mosquitto -d -c own.conf >/dev/null 2>&1")
    assert "--source" in pi.run(f"{INSTALL} --device back", "pi", status=2)
    flags = f"--source {camera.url} --broker mqtts://localhost --user me"
    flags += " --ca own.pem --cert own.pem --key own.key"
    on_a_terminal = f"script -qec 'edgeface/deploy/install.sh --device back {flags}' /dev/null"
    said = pi.run(f"cd ~pi && {on_a_terminal}", input="mistyped\n")
    assert "Password of me" in said and "WARNING" in said
    assert pi.path("/etc/edgeface/back.password").read_text() == "mistyped\n"
    said = pi.run(f"{INSTALL} --device back --password-stdin", "pi", input=f"{SECRET}\n")
    assert "WARNING" not in said
    assert SECRET not in said + pi.run("cat /etc/edgeface/*.toml /run/stand-in/*.log")
    pi.run("sudo edgeface enroll Bob bob", "pi")
    for door in ("back", "front-door"):
        said = pi.run(f"sudo edgeface doctor --config /etc/edgeface/{door}.toml", "pi")
        assert f"device {door} " in said and "People: 2" in said and pid(pi, door)
        assert "It has been running" in said


def test_a_token_makes_a_door_follow_through_the_shipped_acl(pi, camera):
    assert "--user annex" in pi.run(f"{INSTALL} --add-login annex", "pi")
    password = pi.run("cat /etc/mosquitto/edgeface-passwords/annex")
    token = pi.run("edgeface site create club && edgeface site invite annex 2>/dev/null").split()[
        -1
    ]
    with_own_gallery = 'device = "annex"\nstate_dir = "/var/lib/edgeface/annex"\n'
    folders = "grep -E '^(cache|weights)_dir' /etc/edgeface/front-door.toml"
    pi.run(f"cat - <({folders}) >/etc/edgeface/annex.toml", input=with_own_gallery)
    flags = f"--site - --source {camera.url} --broker mqtt://localhost --password-stdin"
    said = pi.run(f"{INSTALL} {flags}", "pi", input=f"{token}\n{password}")
    assert token not in said and "WARNING" not in said
    follower = "edgeface gallery list --config /etc/edgeface/annex.toml"
    wait_until(lambda: "Bob" in pi.run(follower), timeout=120)
    pi.run("systemctl stop edgeface@annex && systemctl disable edgeface@annex")
    pi.run("rm /etc/edgeface/annex.* && edgeface site invite shed >shed.token")


def test_uninstall_keeps_the_gallery_and_purge_deletes_it(pi):
    running = [pid(pi, door) for door in ("back", "front-door")]
    pi.run(f"{INSTALL} --uninstall", "pi")
    assert not pi.run(f"cat /proc/{{{','.join(running)}}}/cmdline 2>/dev/null || true")
    assert not pi.run("find /opt /usr/local/bin /etc/systemd/system -name '*edgeface*' ! -type d")
    pi.run("rmdir /run/systemd/system")  # as when a card's image is being built
    assert "next boot" in pi.run(f"{INSTALL} --weights weights", "pi")
    pi.run("mkdir /run/systemd/system && systemctl is-enabled edgeface@back")
    pi.run("systemctl restart edgeface@front-door")
    assert people(pi) == ["Ada", "Bob"]
    pi.run(f"{INSTALL} --purge", "pi")
    assert not pi.run(
        "find /etc /opt /var /usr/local -name '*edgeface*' ! -path '/etc/mosquitto/*'"
    )
    pi.run("id edgeface", status=1)


def test_a_first_install_takes_the_doors_id_from_a_token(pi, camera):
    flags = f"--broker mqtt://localhost --source {camera.url} --weights weights --site"
    assert "token" in pi.run(f"{INSTALL} {flags} efsite1.mistyped", "pi", status=2)
    assert not pi.run("find /etc/edgeface /opt/edgeface/releases -mindepth 1")
    pi.run(f"{INSTALL} {flags} {pi.run('cat shed.token').split()[-1]}", "pi")
    status = json.loads(pi.run("edgeface site status --json || true"))
    assert (status["role"], status["doors"][0]["device"]) == ("follower", "shed")
    assert pid(pi, "shed")
