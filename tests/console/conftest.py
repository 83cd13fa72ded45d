import shutil
import subprocess
from contextlib import closing

import pytest

from edgeface.recognizer.engine import open_engine
from edgeface.settings import load_settings
from tests.console.served import Served, Visitor
from tests.daemon.conftest import faces, recognizer, stage, start  # noqa: F401


@pytest.fixture
def served(weights_dir):
    with closing(Served()) as console:
        yield console


@pytest.fixture
def stranger(served):
    with Visitor(served.url) as visitor:
        yield visitor


@pytest.fixture
def owner(served):
    with Visitor(served.url) as visitor:
        yield visitor.sign_in()


@pytest.fixture
def ada(recognizer, faces):  # noqa: F811
    return recognizer.enroll("Ada", faces["Ada"][:3]).person


@pytest.fixture(scope="session")
def extractor(weights_dir):
    return open_engine(load_settings(), download=False).extractor


@pytest.fixture
def certify(tmp_path):
    """Writes a new certificate for 127.0.0.1 and its key, and gives their paths."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")

    def write():
        certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            "-subj /CN=door -addext subjectAltName=IP:127.0.0.1"
        )
        files = ["-out", certificate, "-keyout", key]
        subprocess.run([*command.split(), *files], check=True, capture_output=True)
        return certificate, key

    return write
