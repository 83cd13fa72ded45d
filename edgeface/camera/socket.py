"""What a running daemon sees and knows, on a Unix socket that only its owner can open.

A client sends one line of JSON. It gets one line back, followed by a frame's BGR bytes if the
line has a `shape`. Nothing can be changed this way.
"""

import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from edgeface.camera.camera import Camera
from edgeface.camera.feed import open_camera
from edgeface.camera.frame import CameraError, Frame
from edgeface.camera.live import LiveCamera
from edgeface.camera.options import CameraOptions
from edgeface.decision.records import Observation, Reason, Scene

VERSION = 1
TIMEOUT_S = 3
MAX_LINE_BYTES = 1_000_000
MAX_PATH_BYTES = 100

logger = logging.getLogger(__name__)


def socket_path(state_dir: Path, device: str) -> Path:
    return state_dir / f"{device}.sock"


class FrameServer:
    def __init__(
        self,
        path: Path,
        newest_frame: Callable[[], Frame | None],
        health: Callable[[], Mapping[str, Any]],
        seen: Callable[[], tuple[Frame, Scene] | None] = lambda: None,
        badge: Callable[[str], str | None] = lambda decision_id: None,
    ) -> None:
        """`seen` gives the frame last looked at, and `badge` a refused claim's unknown badge."""
        self._path = path
        self._newest_frame = newest_frame
        self._health = health
        self._seen = seen
        self._badge = badge
        self._listener: socket.socket | None = None

    def start(self) -> None:
        """A door matters more than its onlookers, so a failure here is only a warning."""
        if read_health(self._path) is not None:
            logger.warning("Another daemon already serves %s, so this one does not.", self._path)
            return
        listener = socket.socket(socket.AF_UNIX)
        try:
            self._path.unlink(missing_ok=True)
            with _address(self._path) as address:
                listener.bind(address)
            self._path.chmod(0o600)  # before listening, so nobody can get in first
            listener.listen()
        except OSError as error:
            listener.close()
            logger.warning("Other commands cannot share the camera at %s: %s", self._path, error)
            return
        self._listener = listener
        threading.Thread(target=self._serve, args=[listener], name="socket", daemon=True).start()

    def stop(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            with listener, suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                self._path.unlink()

    def _serve(self, listener: socket.socket) -> None:
        while self._listener:
            try:
                with listener.accept()[0] as client:
                    client.settimeout(1)
                    self._answer(client)
            except Exception as error:  # one bad client must not end the service
                logger.debug("A socket client failed: %r", error)
                time.sleep(0.02)

    def _answer(self, client: socket.socket) -> None:
        with client.makefile("rb") as incoming:
            request = json.loads(incoming.readline(256))
        reply: dict[str, Any] = {"version": VERSION}
        frame = self._newest_frame() if request["want"] == "frame" else None
        if request["want"] == "seen" and (seen := self._seen()):
            frame, scene = seen
            reply["faces"] = [[[*map(float, face.box)], face.flaw] for face in scene.faces]
        if request["want"] == "badge":
            reply["badge"] = self._badge(request["decision"])
        elif frame is None:
            reply["health"] = self._health()
        elif frame.captured != request.get("have"):
            reply |= {"shape": frame.whole.shape, "region": frame.region, "at": frame.captured}
        client.sendall(json.dumps(reply).encode() + b"\n")
        if frame and "shape" in reply:
            client.sendall(np.ascontiguousarray(frame.whole).data)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def read_health(path: Path) -> dict[str, Any] | None:
    """The daemon's health, or None if no daemon answers there."""
    try:
        with _asking(path, {"want": "health"}) as (reply, _):
            return reply["health"]
    except CameraError:
        return None


def read_frame(path: Path, have: float | None = None) -> Frame | None:
    """The newest frame, unless it is the one that was captured at `have`."""
    with _asking(path, {"want": "frame", "have": have}) as (reply, incoming):
        if "health" in reply:
            raise CameraError("The running daemon has no picture. See: edgeface doctor")
        return _receive(reply, incoming) if "shape" in reply else None


def read_seen(path: Path, have: float | None = None) -> tuple[Frame, list[Observation]] | None:
    """The frame last looked at and its faces, unless there is none, or none after `have`."""
    with _asking(path, {"want": "seen", "have": have}) as (reply, incoming):
        if "shape" not in reply:
            return None
        faces = [
            Observation(track, tuple(box), flaw and Reason(flaw))
            for track, (box, flaw) in enumerate(reply["faces"])
        ]
        return _receive(reply, incoming), faces


def read_badge(path: Path, decision_id: str) -> str | None:
    """The unknown badge of a refused claim, while the daemon remembers it."""
    with _asking(path, {"want": "badge", "decision": decision_id}) as (reply, _):
        return reply.get("badge")


def running_socket(options: CameraOptions, state_dir: Path, device: str) -> Path | None:
    """Where the daemon that these settings mean is answering, if it is."""
    paths = [socket_path(state_dir, device)]
    if not paths[0].exists() and not options.model_fields_set & {"source", "device"}:
        paths = list(state_dir.glob("*.sock"))  # the daemon may have had its id as a flag
    running = [path for path in paths if read_health(path) is not None]
    return running[0] if len(running) == 1 else None


def open_shared_camera(options: CameraOptions, state_dir: Path, device: str) -> Camera:
    """The running daemon's view if there is one, else the camera itself."""
    path = running_socket(options, state_dir, device)
    if path is None:
        return open_camera(options)
    # The daemon has already turned, cropped, dated and checked these frames.
    as_they_are = CameraOptions.model_validate({"frozen_after_s": 1e9})
    return LiveCamera(lambda: _shared_frames(path, options.fps), as_they_are)


def _shared_frames(path: Path, fps: float) -> Generator[Frame | None, None, None]:
    have = None
    while True:
        frame = read_frame(path, have)
        have = frame.captured if frame else have
        yield frame
        time.sleep(0.5 / fps)


def _receive(reply: dict[str, Any], incoming: BinaryIO) -> Frame:
    pixels = bytearray(incoming.read(int(np.prod(reply["shape"]))))
    frame = Frame(np.frombuffer(pixels, np.uint8).reshape(reply["shape"]), reply["at"])
    return frame.cropped(tuple(reply["region"])) if reply["region"] else frame


@contextmanager
def _asking(path: Path, request: dict[str, Any]) -> Iterator[tuple[dict[str, Any], BinaryIO]]:
    try:
        with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as incoming:
            server.settimeout(TIMEOUT_S)
            with _address(path) as address:
                server.connect(address)
            server.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(incoming.readline(MAX_LINE_BYTES))
            if reply["version"] != VERSION:
                raise CameraError("The running daemon is another version of edgeface. Restart it.")
            yield reply, incoming
    except (OSError, ValueError):
        raise CameraError(f"No daemon answers at {path}. Is the service running?") from None


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address holds about 108 bytes, so a deep folder is reached by its descriptor."""
    if len(os.fsencode(path)) <= MAX_PATH_BYTES:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
