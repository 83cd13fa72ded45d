from contextlib import ExitStack, closing

import pytest

from edgeface.demo.orl import orl_people
from edgeface.recognizer.api import Recognizer
from tests.daemon.running import Daemon
from tests.daemon.stage import Stage


@pytest.fixture
def start(broker, tmp_path, weights_dir):
    with ExitStack() as daemons:
        yield lambda *flags, **settings: daemons.enter_context(
            closing(Daemon(broker, tmp_path, *flags, **settings))
        )


@pytest.fixture
def stage():
    with closing(Stage((320, 240))) as camera:
        yield camera


@pytest.fixture
def recognizer(weights_dir):
    return Recognizer()


@pytest.fixture(scope="session")
def faces():
    """ORL photos by the names that the tests give them."""
    people = orl_people()
    return {"Ada": people["s5"], "Bob": people["s6"], "Eve": people["s11"]}


@pytest.fixture
def ada_enrolled(recognizer, faces):
    recognizer.enroll("Ada", faces["Ada"][:3])
    recognizer.gallery.update("Ada", badges=("00417",))
