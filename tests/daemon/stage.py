"""Pictures for the daemon: a network camera that the test directs, and videos."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from edgeface.vision.images import read_image

FPS = 10


def framed(*photos, size=(640, 480)):
    """Photos side by side on a grey wall, each reduced to fit if need be."""
    width, height = size
    frame = np.empty((height, width, 3), np.uint8)
    frame[:] = np.linspace(110, 40, height)[:, None, None]  # a flat one would be a covered lens
    for place, photo in enumerate(photos):
        image = photo if isinstance(photo, np.ndarray) else read_image(photo)
        room = width // len(photos)
        scale = min(1, room / image.shape[1], height / image.shape[0])
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        rows, columns = image.shape[:2]
        top, left = (height - rows) // 2, place * room + (room - columns) // 2
        frame[top : top + rows, left : left + columns] = image
    return frame


def write_video(path, shots):
    """`shots` are pairs of a frame and its seconds."""
    height, width = shots[0][0].shape[:2]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), FPS, (width, height))
    for frame, seconds in shots:
        for _ in range(round(seconds * FPS)):
            video.write(frame)
    video.release()
    return path


class Stage:
    """Streams `picture` as motion JPEG on loopback, with a sensor's noise. None stalls it."""

    def __init__(self, size=(640, 480)):
        self.size = size
        self.picture = framed(size=size)
        self._closed = threading.Event()
        stage = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                with suppress(OSError):
                    stage._stream(self.wfile)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/camera.mjpg"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def show(self, *photos):
        self.picture = framed(*photos, size=self.size)

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _stream(self, client):
        rng = np.random.default_rng(0)
        while not self._closed.wait(1 / FPS):
            if (picture := self.picture) is not None:
                noisy = cv2.add(picture, rng.integers(0, 4, picture.shape, np.uint8))
                jpeg = cv2.imencode(".jpg", noisy)[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                client.write(head.encode() + jpeg + b"\r\n")
