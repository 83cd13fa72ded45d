import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from edgeface.demo.orl import orl_people

pytest_plugins = ["tests.brokers"]

CACHE = Path(__file__).parent.parent / ".cache"
DATA = os.environ.get("EDGEFACE_DATA_DIR")
# `make test` leaves the face weights in the cache when no folder is named.
WEIGHTS = Path(os.environ.get("EDGEFACE_WEIGHTS_DIR", CACHE / "weights")).absolute()

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["EDGEFACE_WEIGHTS_DIR"] = str(WEIGHTS)  # no test may reach a publisher
os.environ["EDGEFACE_CACHE_DIR"] = str(CACHE / "tests")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    if not DATA:
        pytest.skip("needs the public face sets in EDGEFACE_DATA_DIR")
    return Path(DATA).absolute()


@pytest.fixture(scope="session")
def weights_dir():
    if not any(WEIGHTS.glob("face_recognition_sface*")):
        pytest.skip("needs the YuNet and SFace weights in EDGEFACE_WEIGHTS_DIR")
    return WEIGHTS


@pytest.fixture(scope="session")
def liveness_weights(weights_dir):
    if not (weights_dir / "MiniFASNetV2.onnx").exists():
        pytest.skip("needs MiniFASNetV2.onnx in EDGEFACE_WEIGHTS_DIR")
    return weights_dir


@pytest.fixture(scope="session")
def orl_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orl")
    for name, files in orl_people().items():
        (folder / name).mkdir()
        for file in files:
            shutil.copy(file, folder / name)
    return folder


@pytest.fixture(autouse=True)
def state_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEFACE_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.delenv("EDGEFACE_CONFIG", raising=False)
    return tmp_path / "state"


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, input="", env=None, timeout=300):
        result = subprocess.run(
            [sys.executable, "-m", "edgeface", *map(str, arguments)],
            input=input,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
