"""RTSP from mediamtx fed by ffmpeg, and MJPEG over HTTP. All on loopback."""

import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest

from edgeface.camera.stream import safe_address
from edgeface.demo.broker import HOST, free_port, wait_for_port
from tests.brokers import wait_until
from tests.camera.fakes import noisy, scene, shows_the_scene


class Rtsp:
    def __init__(self, folder, stack):
        self.port = free_port()
        self.url = f"rtsp://door:hunter2@{HOST}:{self.port}/door"
        self._folder, self._stack = folder, stack
        cv2.imwrite(str(folder / "scene.png"), scene())
        rights = [{"action": "publish"}, {"action": "read"}]
        config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "door", "pass": "hunter2", "permissions": rights}],
            "paths": {"door": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(config))

    def serve(self):
        self.server = self._run(["mediamtx", "mediamtx.yml"])
        wait_for_port(self.port, self.server)

    def feed(self, effect="noise=alls=8:allf=t"):
        self.feeder = self._run(
            f"ffmpeg -re -loop 1 -framerate 20 -i scene.png -vf format=yuv420p,{effect} "
            "-c:v libx264 -preset ultrafast -tune zerolatency -qp 20 -g 10 -threads 1 "
            f"-f rtsp -rtsp_transport tcp {self.url}".split()
        )

    def _run(self, command):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, **quiet))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def rtsp(tmp_path):
    if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
        pytest.skip("needs mediamtx and ffmpeg on PATH")
    with ExitStack() as stack:
        yield Rtsp(tmp_path, stack)


def becomes(camera, state):
    wait_until(lambda: camera.state == state, timeout=60)


def test_rtsp_absent_then_paused_then_killed(rtsp, start_camera, capfd, caplog):
    camera = start_camera(rtsp.url)
    assert f"rtsp://{HOST}:{rtsp.port}" in wait_until(lambda: camera.problem)
    rtsp.serve()
    rtsp.feed()
    becomes(camera, "ok")
    assert shows_the_scene(camera.newest(30).image)

    rtsp.server.send_signal(signal.SIGSTOP)
    becomes(camera, "down")
    rtsp.server.send_signal(signal.SIGCONT)
    becomes(camera, "ok")

    rtsp.feeder.send_signal(signal.SIGSTOP)
    becomes(camera, "down")
    rtsp.feeder.kill()
    rtsp.feed()
    becomes(camera, "ok")

    rtsp.server.kill()
    rtsp.feeder.kill()
    becomes(camera, "down")
    rtsp.serve()
    rtsp.feed()
    becomes(camera, "ok")
    assert "hunter2" not in "".join(capfd.readouterr()) + caplog.text


def test_rtsp_with_a_wrong_password_and_with_a_frozen_sensor(rtsp, start_camera, capfd):
    rtsp.serve()
    rtsp.feed(effect="null")
    becomes(start_camera(rtsp.url, frozen_after_s=1), "frozen")
    locked_out = start_camera(rtsp.url.replace("hunter2", "hunter3"))
    wait_until(lambda: "password" in (locked_out.problem or ""))
    assert "hunter" not in "".join(capfd.readouterr()) + locked_out.problem


class Mjpeg(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while self.server.picture:
                jpeg = cv2.imencode(".jpg", self.server.picture(scene()))[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % len(jpeg) + jpeg + b"\r\n")
                time.sleep(0.05)

    def log_message(self, *_): ...


def test_mjpeg_over_http_freezes_ends_and_returns(start_camera):
    with ThreadingHTTPServer((HOST, 0), Mjpeg) as server:
        server.picture = noisy
        threading.Thread(target=server.serve_forever, daemon=True).start()
        camera = start_camera(f"http://{HOST}:{server.server_port}/stream", frozen_after_s=1)
        becomes(camera, "ok")
        assert shows_the_scene(camera.newest(30).image)
        for picture, state in [(lambda image: image, "frozen"), (None, "down"), (noisy, "ok")]:
            server.picture = picture
            becomes(camera, state)
        camera.stop()
        server.shutdown()


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@camera:554/1",
        "rtsp://camera/user=admin&password=hunter2",
        "http://camera/video?token=hunter2",
        "rtsp://hunter2:1/x@camera/",
        "rtsp://admin:hunter2#@camera/",
        "rtsp://admin:[hunter2@camera/",
        "rtsp://admin:hunter2",
    ],
)
def test_no_part_of_a_url_that_can_hold_a_secret_is_shown(url):
    assert "hunter2" not in safe_address(url)
