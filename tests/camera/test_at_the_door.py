"""What a camera withholds, the real daemon cannot accept."""

from contextlib import closing

import pytest

from edgeface.demo.orl import orl_people
from edgeface.recognizer.api import Recognizer
from tests.camera.fakes import jpeg, noisy
from tests.daemon.running import Daemon
from tests.daemon.stage import framed


@pytest.mark.parametrize("path", ["stream", "snapshot"])
def test_a_member_who_has_left_is_not_accepted(web, broker, tmp_path, weights_dir, path):
    photos = orl_people()["s5"]
    Recognizer().enroll("Ada", photos[:3])
    there, gone = framed(photos[3], size=(320, 240)), framed(size=(320, 240))
    web.picture = lambda: jpeg(noisy(there))
    with closing(Daemon(broker, tmp_path, f"{web.url}/{path}", liveness="off")) as daemon:
        assert daemon.ready().claim(person="Ada")["decision"] == "accept"
        cut, cached = jpeg(noisy(gone)), web.picture()
        web.picture = lambda: cut[: len(cut) // 5] if path == "stream" else cached
        asked = len(web.requests)
        daemon.until(lambda: path == "stream" or len(web.requests) > asked + 2)
        assert daemon.claim(person="Ada")["reason"] == "camera_down"
