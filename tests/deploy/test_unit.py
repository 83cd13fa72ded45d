"""The unit as systemd reads it, and its ExecStart run by hand."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "systemd/edgeface@.service"
PROGRAM = "/opt/edgeface/current/bin/edgeface"
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def values(key):
    return " ".join(re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)).split()


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def start(folder, config):
    """The unit's command line and environment, with its paths moved into `folder`."""
    (folder / "door.toml").write_text(config)
    (folder / "mqtt-password").touch()
    arguments = [
        word.replace("/etc/edgeface/%i", f"{folder}/door") for word in values("ExecStart")[1:]
    ]
    variables = dict(pair.replace("%d", str(folder)).split("=") for pair in values("Environment"))
    return subprocess.run(
        [sys.executable, "-m", "edgeface", *arguments],
        env=os.environ | variables | {"NOTIFY_SOCKET": str(folder / "notify")},
        capture_output=True,
        text=True,
        timeout=240,
    )


@needs_systemd
def test_its_exposure_is_at_most_two_and_a_half():
    said = analyze("security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level .*: (\d+\.\d)", said)[1]) <= 2.5


@needs_systemd
def test_systemd_has_no_complaint(tmp_path):
    copy = tmp_path / UNIT.name
    copy.write_text(UNIT.read_text().replace(PROGRAM, sys.executable))
    assert "edgeface" not in analyze("verify", copy)


def test_the_sandbox_leaves_what_the_camera_and_onnx_runtime_need():
    assert {"char-video4linux", "char-media", "char-dma_heap"} <= set(values("DeviceAllow"))
    assert "video" in values("SupplementaryGroups")
    assert "AF_NETLINK" in values("RestrictAddressFamilies")
    assert not values("PrivateDevices") + values("ProcSubset") + values("PrivateUsers")


def test_a_bad_config_ends_with_the_status_that_is_not_restarted(tmp_path):
    done = start(tmp_path, "rotation_degrees = 45")
    assert [str(done.returncode)] == values("RestartPreventExitStatus")
    assert done.stderr.count("rotation_degrees") == 1 and "Traceback" not in done.stderr


def test_a_damaged_gallery_is_tried_again_for_ever(
    tmp_path, state_dir, broker, orl_dir, weights_dir
):
    state_dir.mkdir()
    (state_dir / "gallery.db").write_text("not a database, " * 100)
    done = start(tmp_path, f'source = "{orl_dir}/s5"\nbroker = "{broker.url}"')
    assert "damaged" in done.stderr
    assert str(done.returncode) not in values("RestartPreventExitStatus")
    assert values("Restart") + values("StartLimitIntervalSec") == ["always", "0"]
