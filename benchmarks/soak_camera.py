"""An RTSP camera on loopback, mediamtx fed by ffmpeg, that remembers whom it showed when."""

import json
import subprocess
import threading
import time
from contextlib import suppress

import cv2
import numpy as np

from edgeface.demo.broker import HOST, free_port, wait_for_port
from tests.camera.servers import FaultyLink
from tests.daemon.stage import framed

SIZE = (320, 240)
FPS = 6
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class RtspCamera:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"rtsp://{HOST}:{self.port}/door"
        self.link = FaultyLink(self).__enter__()
        self.shown = []  # the time and the person of each frame
        self.server = self.encoder = None
        self._folder = folder
        self._closed = threading.Event()
        self._plugged_in = False
        self._lock = threading.Lock()
        config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        config |= {"rtspAddress": f"{HOST}:{self.port}", "rtspTransports": ["tcp"]}
        (folder / "mediamtx.yml").write_text(json.dumps(config | {"paths": {"door": {}}}))
        self.show(None)
        self.plug_in()
        threading.Thread(target=self._film, daemon=True).start()

    def show(self, person, *photos):
        self._scene = person, framed(*photos, size=SIZE)

    def plug_in(self):
        self.server = subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=self._folder, **QUIET)
        wait_for_port(self.port, self.server)
        self._plugged_in = True

    def unplug(self):
        with self._lock:
            self._plugged_in = False
            for process in filter(None, (self.encoder, self.server)):
                process.kill()
                process.wait()

    def close(self):
        self._closed.set()
        self.unplug()
        self.link.__exit__()

    def _film(self):
        rng = np.random.default_rng(0)
        while not self._closed.wait(1 / FPS):
            with self._lock:
                if not self._plugged_in:
                    continue
                if self.encoder is None or self.encoder.poll() is not None:
                    self.encoder = self._encode()
            person, picture = self._scene
            noisy = cv2.add(picture, rng.integers(0, 6, picture.shape, np.uint8))
            with suppress(OSError):
                self.encoder.stdin.write(noisy.tobytes())
                self.shown.append((time.time(), person))

    def _encode(self):
        command = (
            f"ffmpeg -use_wallclock_as_timestamps 1 -f rawvideo -pix_fmt bgr24 -framerate 100 "
            f"-video_size {SIZE[0]}x{SIZE[1]} -probesize 32 -i - -fps_mode passthrough "
            f"-pix_fmt yuv420p -c:v libx264 -preset ultrafast -tune zerolatency -qp 18 -g {FPS} "
            f"-threads 1 -f rtsp -rtsp_transport tcp {self.url}"
        )
        return subprocess.Popen(command.split(), stdin=subprocess.PIPE, bufsize=0, **QUIET)
