"""Network cameras on loopback: mediamtx fed by ffmpeg, a faulty link to it, and an HTTP camera."""

import hashlib
import json
import socket
import socketserver
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import cv2

from edgeface.demo.broker import HOST, free_port, wait_for_port
from tests.brokers import wait_until
from tests.camera.fakes import jpeg, noisy, scene

ENCODERS = {
    "h264": "libx264 -x264-params slices={}:keyint=10",
    "h265": "libx265 -x265-params slices={}:keyint=10:open-gop=0:log-level=none",
}


def becomes(camera, state):
    wait_until(lambda: camera.state == state, timeout=60)


def says(camera, words):
    wait_until(lambda: words in (camera.problem or ""), timeout=60)


def encode(video, codec, slices=1):
    """Two seconds in which everything moves, so that no old piece of a picture fits."""
    subprocess.run(
        "ffmpeg -v error -f lavfi -i testsrc2=s=320x256:r=20:d=2,noise=alls=20:allf=t "
        f"-c:v {ENCODERS[codec].format(slices)} -preset ultrafast -tune zerolatency -b:v 1500k "
        f"{video}".split(),
        check=True,
    )
    return video


class Rtsp:
    def __init__(self, folder, stack):
        self.port = free_port()
        self.url = f"rtsp://door:hunter2@{HOST}:{self.port}/door"
        self._folder, self.stack = folder, stack
        cv2.imwrite(str(folder / "scene.png"), scene())
        udp = free_port() // 2 * 2
        rights = [{"action": "publish"}, {"action": "read"}]
        self.config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": ["tcp", "udp"],
            "rtpAddress": f"{HOST}:{udp}",
            "rtcpAddress": f"{HOST}:{udp + 1}",
            "authInternalUsers": [{"user": "door", "pass": "hunter2", "permissions": rights}],
            "paths": {"door": {}},
        }

    def serve(self):
        (self._folder / "mediamtx.yml").write_text(json.dumps(self.config))
        self.server = self._run(["mediamtx", "mediamtx.yml"])
        wait_for_port(self.port, self.server)

    def feed(self, effect="noise=alls=8:allf=t", transport="tcp"):
        self.feeder = self._run(
            f"ffmpeg -re -loop 1 -framerate 20 -i scene.png -vf format=yuv420p,{effect} "
            "-c:v libx264 -preset ultrafast -tune zerolatency -qp 20 -g 10 -threads 1 "
            f"-f rtsp -rtsp_transport {transport} {self.url}".split()
        )

    def play(self, video):
        self.feeder = self._run(
            f"ffmpeg -re -stream_loop -1 -i {video} -c copy "
            f"-f rtsp -rtsp_transport tcp {self.url}".split()
        )

    def _run(self, command):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = self.stack.enter_context(subprocess.Popen(command, cwd=self._folder, **quiet))
        self.stack.callback(process.kill)
        return process


class _Serving:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class FaultyLink(_Serving, socketserver.ThreadingTCPServer):
    """Stands before an RTSP server. It loses RTP packets, and may rewrite what the server says."""

    def __init__(
        self, rtsp, loses=lambda packet: False, renumbers=False, rewrite=lambda text: text
    ):
        super().__init__((HOST, 0), _Forwarder)
        self.upstream, self.loses, self.renumbers, self.rewrite = (
            rtsp.port,
            loses,
            renumbers,
            rewrite,
        )
        self.url = rtsp.url.replace(str(rtsp.port), str(self.server_address[1]))
        self.lost = 0


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection((HOST, self.server.upstream)) as server:
            threading.Thread(target=self._requests, args=[server], daemon=True).start()
            self._replies(server.makefile("rb"))

    def _requests(self, server):
        with suppress(OSError):
            while data := self.request.recv(4096):
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _replies(self, server):
        link, number = self.server, 0
        while first := server.read(1):
            if first != b"$":
                self.request.sendall(link.rewrite(first + server.readline()))
                continue
            head = server.read(3)
            packet = server.read(int.from_bytes(head[1:]))
            if head[0] == 0 and link.loses(packet):
                link.lost += 1
                continue
            if head[0] == 0 and link.renumbers:
                number += 1
                packet = packet[:2] + (number % 65536).to_bytes(2) + packet[4:]
            self.request.sendall(first + head + packet)


class HttpCamera(_Serving, ThreadingHTTPServer):
    """/stream is MJPEG and /snapshot is one JPEG. `pages` holds any other fixed answer."""

    def __init__(self):
        super().__init__((HOST, 0), _Pictures)
        self.url = f"http://{HOST}:{self.server_port}"
        self.picture = lambda: jpeg(noisy(scene()))
        self.login = None  # "Basic", or a digest's algorithm, for door:hunter2
        self.pause_s = 0.05  # between the frames of the stream
        self.snapshot_headers, self.pages, self.requests = {}, {}, []

    def __exit__(self, *_):
        self.picture = None
        super().__exit__()

    def handle_error(self, *_): ...


class _Pictures(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        camera.requests.append(self.headers)
        if camera.login and not self._is_logged_in(camera.login):
            digest = f'Digest realm="door", nonce="n", qop="auth", algorithm={camera.login}'
            self._answer(401, {"WWW-Authenticate": "Basic" if camera.login == "Basic" else digest})
        elif self.path == "/snapshot":
            headers = {"Content-Type": "image/jpeg"} | camera.snapshot_headers
            self._answer(200, headers, camera.picture())
        elif self.path == "/stream":
            self._answer(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
            while picture := camera.picture:
                data = picture()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % len(data) + data + b"\r\n")
                time.sleep(camera.pause_s)
        else:
            self._answer(*camera.pages.get(self.path, (404, {})))

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def _is_logged_in(self, login):
        kind, _, given = self.headers.get("Authorization", "").partition(" ")
        if login == "Basic" or kind != "Digest":
            return (kind, given) == (login, b64encode(b"door:hunter2").decode())

        def hashed(*parts):
            return hashlib.new(login.replace("-", ""), ":".join(parts).encode()).hexdigest()

        fields = parse_keqv_list(parse_http_list(given))
        secret, request = hashed("door", "door", "hunter2"), hashed("GET", self.path)
        return fields["response"] == hashed(
            secret, "n", fields["nc"], fields["cnonce"], "auth", request
        )

    def log_message(self, *_): ...
