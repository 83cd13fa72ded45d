"""MJPEG streams and snapshot URLs, from a server on loopback."""

import itertools
import shutil
import ssl
import subprocess
import time

import cv2
import numpy as np
import psutil
import pytest

from edgeface.demo.broker import HOST, free_port
from edgeface.errors import EdgefaceError
from tests.brokers import wait_until
from tests.camera.fakes import jpeg, noisy, scene, shows_the_scene
from tests.camera.servers import HttpCamera, becomes, says


def with_login(url, password="hunter2"):
    return url.replace("//", f"//door:{password}@")


def test_a_stream_freezes_ends_and_returns(web, start_camera):
    live = web.picture
    camera = start_camera(f"{web.url}/stream", frozen_after_s=1)
    assert shows_the_scene(camera.newest(30).image)
    for picture, state in [(lambda: jpeg(scene()), "frozen"), (None, "down"), (live, "ok")]:
        web.picture = picture
        becomes(camera, state)


def test_a_repeated_picture_keeps_its_first_time_even_if_nobody_took_it(web, start_camera):
    camera, sent = start_camera(f"{web.url}/stream", frozen_after_s=600), []
    assert camera.newest(30)
    web.picture = lambda: sent.append(time.monotonic()) or jpeg(scene()[::-1])
    wait_until(lambda: len(sent) > 6)
    frame = wait_until(
        lambda: (frame := camera.latest()) and not shows_the_scene(frame.image) and frame
    )
    assert frame.captured < sent[5]


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
@pytest.mark.parametrize("path", ["stream", "snapshot"])
def test_the_first_fifth_of_each_jpeg_is_no_frame(web, start_camera, monkeypatch, path, ending):
    monkeypatch.setattr("edgeface.camera.live.SILENT_AFTER_S", 1)
    camera, whole = start_camera(f"{web.url}/{path}"), web.picture
    becomes(camera, "ok")
    web.picture = lambda: (data := jpeg(noisy(scene()[::-1])))[: len(data) // 5] + ending
    deadline = time.monotonic() + 60
    while "incomplete" not in (camera.problem or ""):
        frame = camera.newest(0.1)
        assert time.monotonic() < deadline and (frame is None or shows_the_scene(frame.image))
    assert camera.down and camera.latest() is None
    web.picture = whole
    becomes(camera, "ok")


def test_a_frame_that_nobody_takes_is_not_decoded(web, start_camera, monkeypatch):
    decoded, sent = [], []
    monkeypatch.setattr("edgeface.camera.jpeg._develop", lambda *_: decoded.append(1))
    web.picture = lambda whole=web.picture: sent.append(1) or whole()
    started = time.monotonic()
    start_camera(f"{web.url}/stream")
    wait_until(lambda: len(sent) > 25)
    assert 1 <= len(decoded) <= 1 + 2 * (time.monotonic() - started)


def test_a_snapshot_is_never_dated_after_its_picture_was_taken(web, start_camera):
    """This camera renews its cache twice a second, and the picture's width says when."""
    started = time.monotonic()
    cache = [jpeg(noisy(scene(200 + tick))) for tick in range(130)]
    web.picture = lambda: cache[int((time.monotonic() - started) * 2)]
    camera = start_camera(f"{web.url}/snapshot")
    frames = [camera.newest(20) for _ in range(3)]
    assert all(frame.captured <= started + (frame.size[0] - 200) / 2 for frame in frames)
    assert len({frame.size for frame in frames}) == 3 and camera.state == "ok"
    assert web.requests[-1]["Cache-Control"] == "no-cache"


@pytest.mark.parametrize("cache", ["one picture", "a new comment each time", "a proxy"])
def test_a_cached_snapshot_is_no_frame(web, start_camera, cache):
    old, count = jpeg(noisy(scene())), itertools.count()
    if cache == "a proxy":
        web.snapshot_headers = {"Age": "60"}
    elif cache == "one picture":
        web.picture = lambda: old
    else:
        web.picture = lambda: old[:2] + b"\xff\xfe\0\6%04d" % next(count) + old[2:]
    camera = start_camera(f"{web.url}/snapshot", frozen_after_s=1)
    assert camera.newest(1) is None
    becomes(camera, "frozen")
    assert camera.latest() is None and "old picture" in camera.problem


@pytest.mark.parametrize("login", ["Basic", "MD5", "SHA-256"])
def test_logins(web, start_camera, login, caplog):
    web.login = login
    assert start_camera(with_login(web.url, "hunter%32") + "/stream").newest(30)
    assert start_camera(with_login(web.url) + "/snapshot").newest(30)
    says(start_camera(with_login(web.url, "hunter3") + "/stream"), "refused the login")
    sent = {request.get("Authorization", "none").split()[0] for request in web.requests}
    assert sent == {"none", "Basic" if login == "Basic" else "Digest"}
    assert "hunter" not in caplog.text


def test_each_cause_has_its_own_message_and_no_retry_leaks(web, start_camera):
    with HttpCamera() as other:
        other.login = "SHA-512-256"
        web.pages = {
            "/": (200, {"Content-Type": "text/html"}, b"<p>Log in"),
            "/png": (200, {"Content-Type": "image/png"}, b"PNG"),
            "/away": (302, {"Location": f"http://localhost:{other.server_port}/away"}),
            "/busy": (503, {}),
            "/junk": (200, {"Content-Type": "video/x-flv"}, b"junk"),
        }
        causes = {
            f"http://{HOST}:{free_port()}/": "refused the connection",
            f"{web.url}/nothing": "no picture at this path",
            f"{web.url}/": "a web page",
            f"{web.url}/png": "image/png",
            f"{web.url}/away": "redirects to http://localhost",
            f"{web.url}/busy": "status 503",
            f"{web.url}/junk": "edgeface lacks",
            f"{other.url}/stream": "wants a login.",
            with_login(other.url): "SHA-512-256 digest",
            web.url.replace("http", "https"): "does not speak TLS",
        }
        for camera, words in [(start_camera(url), words) for url, words in causes.items()]:
            says(camera, words)
        before, asked = psutil.Process().num_fds(), len(web.requests)
        wait_until(lambda: len(web.requests) > asked + 100)
        wait_until(lambda: psutil.Process().num_fds() <= before + 5)
        assert not any("localhost" in request["Host"] for request in other.requests)


def test_a_redirect_on_the_camera_is_followed_and_a_proxy_is_not(web, start_camera, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{HOST}:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    web.pages = {"/": (302, {"Location": "/stream"})}
    assert start_camera(web.url).newest(30)


def test_https_trusts_an_authority_or_the_cameras_own_certificate(
    start_camera, tmp_path, monkeypatch
):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    for name, address in (("own", "DNS:IPCAM"), ("other", f"IP:{HOST}")):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera "
            f"-addext subjectAltName={address} -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)

    def serving(name):
        web, tls = HttpCamera(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
        web.socket = tls.wrap_socket(web.socket, server_side=True)
        web.url = web.url.replace("http", "https") + "/stream"
        return web

    with serving("own") as own, serving("other") as other:
        says(start_camera(other.url), "set camera_certificate")
        says(
            start_camera(other.url, camera_certificate=tmp_path / "own.pem"), "another certificate"
        )
        assert not other.requests
        assert start_camera(own.url, camera_certificate=tmp_path / "own.pem").newest(30)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        says(start_camera(own.url), "not trusted")  # it is for another name
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
        assert start_camera(other.url).newest(30)
    for file in ("own.key", "missing.pem"):
        with pytest.raises(EdgefaceError, match=file):
            start_camera(own.url, camera_certificate=tmp_path / file)


def test_video_over_http(ffmpeg, start_camera, tmp_path):
    cv2.imwrite(str(tmp_path / "scene.png"), scene())
    url = f"http://{HOST}:{free_port()}/door"
    command = (
        "ffmpeg -v quiet -nostdin -re -loop 1 -i scene.png -vf format=yuv420p,noise=alls=8:allf=t "
        "-c:v libx264 -preset ultrafast -tune zerolatency -g 10 "
        f"-f flv -content_type video/x-flv -listen 1 {url}"
    )
    with subprocess.Popen(command.split(), cwd=tmp_path) as server:
        try:
            assert shows_the_scene(wait_until(start_camera(url).latest, 60).image)
        finally:
            server.kill()


def test_a_huge_picture_is_refused_before_it_is_decoded(web, start_camera):
    huge = jpeg(np.zeros((5000, 5000), np.uint8))
    web.picture = lambda: huge
    says(start_camera(f"{web.url}/stream"), "5000×5000")
