"""RTSP from mediamtx, and whole frames from video that has lost some of its data."""

import random
import re
import signal
import subprocess
import time
from pathlib import Path

import av
import pytest

from edgeface.camera.address import safe_address
from edgeface.camera.frame import Shot
from edgeface.camera.options import CameraOptions
from edgeface.camera.video import file_shots
from edgeface.demo.broker import HOST, free_port
from edgeface.errors import EdgefaceError
from tests.brokers import wait_until
from tests.camera.fakes import shows_the_scene
from tests.camera.servers import FaultyLink, Rtsp, becomes, encode, says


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
    says(locked_out, "refused the login")
    assert "hunter" not in "".join(capfd.readouterr()) + locked_out.problem


def test_each_cause_has_its_own_message(rtsp, web, start_camera):
    rtsp.serve()

    def sha(line):
        return re.sub(rb"(WWW-Authenticate:).*", rb"\1 Digest algorithm=SHA-3\r", line)

    with FaultyLink(rtsp, rewrite=sha) as link:
        causes = {
            f"rtsp://{HOST}:{free_port()}/door": "refused the connection",
            f"rtsp://{HOST}:{rtsp.port}/door": "wants a login",
            rtsp.url + "bell": "Check the URL's path",
            web.url.replace("http", "rtsp"): "does not answer in RTSP",
            link.url.replace("hunter2", "x"): "SHA-3 digest",
        }
        for camera, words in [(start_camera(url), words) for url, words in causes.items()]:
            says(camera, words)


@pytest.mark.parametrize("answer", ["refuses", "answers with UDP"])
def test_a_camera_that_sends_only_udp(rtsp, start_camera, answer):
    if answer == "refuses":
        rtsp.config["rtspTransports"] = ["udp"]
    rtsp.serve()
    rtsp.feed(transport="udp")
    udp = b"Transport: RTP/AVP;unicast;client_port=5000-5001;server_port=6970-6971\r"
    with FaultyLink(
        rtsp, rewrite=lambda line: re.sub(rb"Transport: RTP/AVP/TCP.*", udp, line)
    ) as link:
        assert shows_the_scene(wait_until(start_camera(link.url).latest, 60).image)


def restream_of(url, name, rtsp, folder):
    (folder / "restream").mkdir()
    restream = Rtsp(folder / "restream", rtsp.stack)
    restream.config["authInternalUsers"] = [{"user": "any", "permissions": [{"action": "read"}]}]
    restream.config["paths"] = {
        name: {"source": url, "sourceOnDemand": True, "rtspTransport": "tcp"}
    }
    restream.serve()
    return restream


def test_the_restream_in_the_docs(rtsp, start_camera, tmp_path):
    """A second server takes the camera's stream, and shares it with two readers."""
    page = (Path(__file__).parents[2] / "docs/cameras.md").read_text()
    source = re.search(r'source = "(rtsp://127.0.0.1:8554/(\w+))"', page)
    rtsp.serve()
    rtsp.feed()
    restream = restream_of(rtsp.url, source[2], rtsp, tmp_path)
    readers = [start_camera(source[1].replace("8554", str(restream.port))) for _ in range(2)]
    assert all(shows_the_scene(wait_until(each.latest, 60).image) for each in readers)


def pictures(video):
    with av.open(str(video)) as container:
        return [each.to_ndarray(format="bgr24").tobytes() for each in container.decode()]


def gives_only_what_was_sent(camera, video, link):
    sent, seen, deadline = set(pictures(video)), 0, time.monotonic() + 90
    while seen < 30 or link.lost < 8:
        assert time.monotonic() < deadline
        if frame := camera.newest(1):
            seen += 1
            assert frame.image.tobytes() in sent


def in_every_17th_frame(packet):
    return int.from_bytes(packet[4:8]) // 4500 % 17 == 0


@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.parametrize("loss", ["packets", "frames behind a relay"])
def test_no_frame_is_built_on_a_loss(rtsp, start_camera, tmp_path, codec, loss):
    video = encode(tmp_path / "moving.mp4", codec)
    chance = random.Random(0)
    rtsp.serve()
    rtsp.play(video)
    loses = (lambda _: chance.random() < 0.01) if loss == "packets" else in_every_17th_frame
    with FaultyLink(rtsp, loses, renumbers=loss != "packets") as link:
        gives_only_what_was_sent(start_camera(link.url, fps=30), video, link)


def test_a_restream_passes_on_its_cameras_losses(rtsp, start_camera, tmp_path):
    video, chance = encode(tmp_path / "moving.mp4", "h265"), random.Random(0)
    rtsp.serve()
    rtsp.play(video)
    with FaultyLink(rtsp, lambda _: chance.random() < 0.01) as link:
        restream = restream_of(link.url, "door", rtsp, tmp_path)
        gives_only_what_was_sent(start_camera(f"rtsp://{HOST}:{restream.port}/door"), video, link)


def test_a_stream_that_always_loses_packets_is_down(rtsp, start_camera, tmp_path):
    rtsp.serve()
    rtsp.play(encode(tmp_path / "moving.mp4", "h264"))
    with FaultyLink(rtsp) as link:
        camera = start_camera(link.url)
        becomes(camera, "ok")
        link.loses = lambda packet: packet[3] % 3 == 0
        says(camera, "incomplete")
        assert camera.down and camera.latest() is None
        link.loses = lambda _: False
        becomes(camera, "ok")


@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.parametrize("loss", ["frame", "slice", "end of a slice"])
def test_a_file_goes_on_at_the_key_frame_after_a_loss(ffmpeg, tmp_path, codec, loss):
    video = encode(tmp_path / f"moving.{codec}", codec, slices=4 if loss == "slice" else 1)
    sent = pictures(video)
    with av.open(str(video)) as container:
        packets = list(map(bytes, container.demux()))
    last_slice = packets[15].rindex(b"\0\0\1")
    kept = {"frame": 0, "slice": last_slice, "end of a slice": last_slice + 200}[loss]
    packets[15] = packets[15][:kept]
    video.write_bytes(b"".join(packets))
    shots = [shot for _, shot in file_shots(video, CameraOptions()) if isinstance(shot, Shot)]
    assert [shot.develop().image.tobytes() for shot in shots] == sent[:15] + sent[20:]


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


@pytest.mark.parametrize("url", ["http://", "http://[door", "rtsp://door:hunter2/x@127.0.0.1/"])
def test_a_url_without_a_host_and_port_is_refused_at_once(start_camera, url):
    with pytest.raises(EdgefaceError, match="no valid host") as error:
        start_camera(url)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("codec", "note"), [("h264", b"\x06\x05\xff\xff\x10cut"), ("h265", b"\x4e\x01\x05\xff\x10cut")]
)
def test_a_cameras_malformed_notes_cost_no_frame(ffmpeg, tmp_path, codec, note):
    video = encode(tmp_path / f"moving.{codec}", codec)
    with av.open(str(video)) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    video.write_bytes(b"".join(b"\0\0\0\1" + note + packet for packet in packets))
    assert [type(shot) for _, shot in file_shots(video, CameraOptions())] == [Shot] * 40


def test_a_whole_file_loses_no_frame_to_its_pauses_or_its_lengths(ffmpeg, tmp_path):
    """In an MP4, a slice of 256 to 511 bytes begins as if it had a start code."""
    video = tmp_path / "paused.mp4"
    subprocess.run(
        "ffmpeg -v error -f lavfi -i testsrc2=s=160x120:r=20:d=2,setpts=PTS+gte(N\\,15)/TB "
        f"-fps_mode passthrough -c:v libx265 -x265-params log-level=none:bframes=0 {video}".split(),
        check=True,
    )
    with av.open(str(video)) as container:
        assert any(256 < packet.size < 512 for packet in container.demux())
    assert [type(shot) for _, shot in file_shots(video, CameraOptions())] == [Shot] * 40
