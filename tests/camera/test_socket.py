import socket
import stat
import time

import numpy as np
import pytest

from edgeface.camera.frame import Frame
from edgeface.camera.options import CameraOptions
from edgeface.camera.socket import (
    FrameServer,
    open_shared_camera,
    read_badge,
    read_health,
    read_seen,
    socket_path,
)
from edgeface.decision.records import Observation, Reason, Scene
from tests.brokers import wait_until
from tests.camera.fakes import scene, shows_the_scene


def server(folder, device="door", frame=lambda: Frame(scene(), time.monotonic())):
    return FrameServer(socket_path(folder, device), frame, lambda: {"device": device})


@pytest.mark.parametrize("depth", [0, 20])
def test_health_is_offered_to_the_owner_at_any_depth(tmp_path, depth):
    folder = tmp_path.joinpath(*["a-long-name"] * depth)
    folder.mkdir(parents=True, exist_ok=True)
    path = socket_path(folder, "d" * 64)
    with server(folder, "d" * 64):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert read_health(path) == {"device": "d" * 64}
    assert read_health(path) is None and not path.exists()


def test_the_daemons_frame_arrives_exactly_and_is_not_turned_twice(tmp_path):
    sent = Frame(scene(1280, 720), 12.5).cropped((10, 20, 100, 200))
    options = CameraOptions(rotation_degrees=90, stream_delay_s=1)
    with (
        server(tmp_path, frame=lambda: sent),
        open_shared_camera(options, tmp_path, "door") as camera,
    ):
        got = camera.newest(30)
        assert camera.newest(0.2) is None
    assert np.array_equal(got.whole, sent.whole) and np.array_equal(got.image, sent.image)
    assert (got.region, got.captured) == (sent.region, 12.5)


def test_faces_come_with_the_frame_that_they_were_seen_in_and_badges_by_decision(tmp_path):
    frame, path = Frame(scene(), 12.5), socket_path(tmp_path, "door")
    face = Observation(0, tuple(np.float32([1, 2, 30, 40])), Reason.BLURRED)
    seen = frame, Scene(12.5, (face,))
    with FrameServer(path, lambda: None, dict, lambda: seen, {"a1": "00417"}.get):
        got, faces = read_seen(path)
        assert np.array_equal(got.image, frame.image) and faces == [face]
        assert read_seen(path, have=12.5) is None
        assert [read_badge(path, each) for each in ("a1", "b2")] == ["00417", None]


def test_a_shared_camera_follows_the_daemon_down_and_up(tmp_path):
    with server(tmp_path):
        camera = open_shared_camera(CameraOptions(), tmp_path, "another-id")
    with camera:
        wait_until(lambda: "No daemon" in (camera.problem or ""))
        with server(tmp_path, frame=lambda: None):
            wait_until(lambda: "no picture" in camera.problem)
        with server(tmp_path):
            wait_until(lambda: camera.state == "ok")


def test_without_a_daemon_the_camera_itself_is_opened(tmp_path, hardware):
    with open_shared_camera(CameraOptions(), tmp_path, "door") as camera:
        assert shows_the_scene(camera.newest(30).image)
        assert hardware.open_handles == 1


def test_a_dead_socket_is_replaced_and_a_live_one_is_not(tmp_path_factory, caplog):
    folder = tmp_path_factory.mktemp("s")
    path = socket_path(folder, "door")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with server(folder):
        with server(folder):
            assert "Another daemon" in caplog.text
        for junk in (b"", b"\xff\n", b"[]\n", b"[" * 5000):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                client.send(junk)
        assert read_health(path) == {"device": "door"}


def test_a_folder_that_cannot_hold_the_socket_is_only_a_warning(tmp_path, caplog):
    with server(tmp_path / "missing"):
        assert "cannot share" in caplog.text
