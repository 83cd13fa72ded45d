"""The installer's Python companions. check_installer.py runs the installer itself."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deploy.configure import configure, with_setting
from deploy.fetch_weights import fetch
from edgeface.errors import EdgefaceError

PROJECT = Path(__file__).parents[2]


def test_a_new_config_names_the_door_and_the_services_folders(tmp_path):
    configure(file := tmp_path / "back.toml", {"source": "picamera:1"})
    assert tomllib.loads(file.read_text()) == {
        "device": "back",
        "source": "picamera:1",
        "state_dir": "/var/lib/edgeface",
        "cache_dir": "/var/cache/edgeface",
        "weights_dir": "/opt/edgeface/current/weights",
    }
    assert "\n# rotation_degrees = 0\n" in file.read_text()
    assert not file.stat().st_mode & 0o007


def test_only_the_named_setting_changes(tmp_path):
    file = tmp_path / "door.toml"
    file.write_text('# source = "picamera"\nfps = 9 # mine\n source="/dev/video0"\n')
    configure(file, {"source": "/dev/video2"})
    assert file.read_text() == '# source = "picamera"\nfps = 9 # mine\nsource = "/dev/video2"\n'


def test_a_password_in_the_url_moves_to_its_own_file(tmp_path):
    configure(file := tmp_path / "door.toml", {"broker": "mqtt://me:p%40ss@hub:1884"})
    settings = tomllib.loads(file.read_text())
    assert (settings["broker"], settings["mqtt_username"]) == ("mqtt://hub:1884", "me")
    assert (tmp_path / "door.password").read_text() == "p@ss\n"
    assert not (tmp_path / "door.password").stat().st_mode & 0o077


@pytest.mark.parametrize(
    ("text", "broker"), [("fps = 9", "mqtt://me:hunter2@hub:port"), ("fps = ", "mqtt://hub")]
)
def test_a_bad_value_or_config_changes_nothing(tmp_path, text, broker):
    (file := tmp_path / "door.toml").write_text(text)
    with pytest.raises(EdgefaceError) as refused:
        configure(file, {"broker": broker})
    assert "hunter2" not in str(refused.value)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == text


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x7f")))
def test_any_text_stays_one_setting(value):
    changed = with_setting("# source =\nfps = 9\n", "source", value)
    assert tomllib.loads(changed) == {"source": value, "fps": 9}


def test_good_weights_win_over_damaged_ones(tmp_path, liveness_weights, monkeypatch):
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("a download was tried"))
    (damaged := tmp_path / "damaged").mkdir()
    (damaged / "MiniFASNetV2.onnx").write_text("cut short")
    fetch(tmp_path, [tmp_path / "absent", liveness_weights, damaged])
    copies = list((tmp_path / "weights").iterdir())
    assert len(copies) == 3
    assert all(copy.read_bytes() == (liveness_weights / copy.name).read_bytes() for copy in copies)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    scripts = ["deploy/install.sh", "deploy/local-broker.sh", "deploy/edgeface"]
    subprocess.run(["shellcheck", "-x", *scripts, "tests/deploy/arm.sh"], cwd=PROJECT, check=True)
