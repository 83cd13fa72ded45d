import json
from contextlib import closing

import pytest

from edgeface.demo.orl import orl_people
from edgeface.doctor.checks import check_installation, check_running
from edgeface.doctor.speed import precision_advice
from edgeface.recognizer.api import Recognizer
from edgeface.recognizer.engine import open_engine
from edgeface.settings import load_settings
from edgeface.vision.weights import SFACE
from tests.brokers import Broker, needs_mosquitto
from tests.daemon.running import Daemon
from tests.daemon.stage import Stage, framed

ADA = orl_people()["s5"]
HEALTHY = {
    "problems": {},
    "camera": "ok",
    "fps": 15,
    "uptime_s": 9,
    "versions": {"edgeface": "0"},
}
pytestmark = pytest.mark.usefixtures("liveness_weights")


@pytest.fixture
def stage():
    with closing(Stage((320, 240))) as camera:
        camera.show(ADA[3])
        yield camera


def examine(health=HEALTHY, **settings):
    """The problems, by topic."""
    settings = load_settings(**settings)
    findings = check_installation(settings) + check_running(settings, health)
    assert all(bool(finding.fix) == (finding.level != "ok") for finding in findings)
    return {finding.topic: finding for finding in findings if finding.level == "problem"}


def topics(done, level):
    return {finding["topic"] for finding in json.loads(done.stdout) if finding["level"] == level}


def test_a_sound_set_up_without_a_daemon_exits_0(cli, broker, stage):
    Recognizer().enroll("Ada", ADA[:2])
    done = cli("doctor", "--json", "--source", stage.url, "--broker", broker.url)
    assert done.returncode == 0 and "Ada" not in done.stdout
    assert "daemon" in topics(done, "warning")
    checked = {"config", "model", "weights", "gallery", "broker", "rotation", "light", "clock"}
    assert topics(done, "ok") >= checked


def test_a_running_daemon_lends_its_camera_and_its_health(cli, broker, stage, tmp_path):
    with closing(Daemon(broker, tmp_path, stage.url)) as daemon:
        daemon.ready()
        flags = ("--device", "door", "--broker", broker.url, "--source", tmp_path / "absent")
        assert topics(cli("doctor", "--json", *flags), "ok") >= {"daemon", "broker", "rotation"}
        stage.picture = None
        assert daemon.until_health(lambda h: h["camera"] == "down")["counts"]["connections"] == 1
        assert topics(cli("doctor", "--json", *flags), "problem") == {"camera"}


@needs_mosquitto
def test_every_problem_is_shown_at_once_without_secrets(cli, tmp_path):
    with Broker(tmp_path, "allow_anonymous false") as broker:
        url = broker.url.replace("//", "//me:hunter2@")
        done = cli("doctor", "--broker", url, "--source", tmp_path / "\x1b[2J", "--model", tmp_path)
    problems = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("PROBLEM")]
    assert (done.returncode, problems) == (1, ["model", "broker", "camera"])
    assert "hunter2" not in done.stdout + done.stderr and "\x1b" not in done.stdout


def test_a_bad_config_is_a_finding(cli):
    done = cli("doctor", "--json", env={"EDGEFACE_FPS": "fast"})
    assert (done.returncode, topics(done, "problem")) == (1, {"config"})


def test_missing_weights_are_named_and_not_downloaded(tmp_path):
    found = examine(weights_dir=tmp_path, cache_dir=tmp_path)
    assert list(found) == ["weights"] and "MiniFASNetV2.onnx (missing)" in found["weights"].text


def test_a_rate_that_the_model_cannot_support_is_a_problem():
    assert list(examine(verify_false_accept_rate=1e-12)) == ["model"]


def test_a_damaged_gallery_is_reported_and_left_alone(state_dir):
    state_dir.mkdir()
    (state_dir / "gallery.db").write_text("rubbish" * 999)
    assert "restore" in examine()["gallery"].fix
    assert (state_dir / "gallery.db").read_text() == "rubbish" * 999


def test_an_unset_clock_is_a_problem(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1000.0)
    assert list(examine()) == ["clock"]


def test_inside_the_console_it_opens_no_connection_and_loads_no_network(monkeypatch):
    engine = open_engine(load_settings())
    assert engine.extractor.detector
    for name in ("socket.socket", "onnxruntime.InferenceSession", "cv2.VideoCapture"):
        monkeypatch.setattr(name, lambda *_, **__: pytest.fail("something was opened"))
    health = HEALTHY | {"problems": {"twin": "Two of us.", "broker": "Wrong password."}}
    findings = check_installation(load_settings(), engine, framed(ADA[0]))
    findings += check_running(load_settings(), health)
    problems = [finding.text for finding in findings if finding.level == "problem"]
    assert problems == ["Two of us.", "Wrong password."]
    assert "rotation" in [finding.topic for finding in findings]


def test_speed_times_both_precisions_without_a_camera(cli):
    speed = json.loads(cli("doctor", "--speed", "--json").stdout)
    assert {"face network, float32", "face network, int8", "liveness"} <= speed["stages_ms"].keys()
    assert min(speed["stages_ms"].values()) > 0 and speed["advice"]["topic"] == "precision"


def test_speed_advises_a_change_only_to_a_clearly_faster_precision():
    stages = {"face network, float32": 20, "face network, int8": 10}
    assert 'precision = "int8"' in precision_advice(stages, "float32").fix
    assert precision_advice(stages, "int8").fix is None
    assert precision_advice(stages | {"face network, int8": 19}, "float32").fix is None


def test_a_fix_that_changes_a_setting_names_the_file_and_the_restart(tmp_path):
    config = tmp_path / "door.toml"
    config.write_text('liveness = "colour-only"')
    fixes = {each.topic: each.fix for each in check_installation(load_settings(config))}
    assert f"Edit {config}, then restart" in fixes["config"]
    assert "Edit" not in fixes["gallery"]


def test_a_flipped_bit_in_a_prepared_network_is_found_and_mended(tmp_path):
    settings = load_settings(cache_dir=tmp_path, liveness="off")
    networks = open_engine(settings).networks
    file = networks.path(SFACE)
    whole = file.read_bytes()
    middle = len(whole) // 2
    file.write_bytes(whole[:middle] + bytes([whole[middle] ^ 64]) + whole[middle + 1 :])
    found = {each.topic: each for each in check_installation(settings)}
    assert "was damaged" in found["weights"].text and file.read_bytes() == whole
