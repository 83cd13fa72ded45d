"""Checks on the daemon, the broker and the camera."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from edgeface import __version__
from edgeface.camera.camera import Camera
from edgeface.camera.socket import open_shared_camera, read_health, running_socket
from edgeface.doctor.finding import Finding
from edgeface.errors import EdgefaceError
from edgeface.mqtt.check import check_broker
from edgeface.settings import Settings
from edgeface.vision.face import Image

FIRST_FRAME_S = 12  # a stream opens at its next key frame
PICTURES = 4
PICTURE_EVERY_S = 0.7  # in all, long enough for auto exposure to settle
SLOW_FPS = 4

_BROKER_FIX = "Check `broker`, mqtt_username and the password, and that the broker is running."
_CAMERA_FIX = "Check `source`, and the camera's cable, power and lens."
_DAEMON_FIXES = {
    "twin": "Change `device` on one of them, and restart it.",
    "gallery": "Repair or restore the gallery. Until then nobody is accepted.",
    "faces": "`edgeface gallery show NAME` lists a person's faces. Enrol a lost one again.",
    "site": "See `edgeface site status`, here and on the source.",
    "console": "The door works without it. See the daemon's journal.",
    "disk": "Free some space or replace the card. Decisions wait in memory meanwhile.",
}


def daemon_health(settings: Settings) -> Mapping[str, Any] | None:
    path = running_socket(settings, settings.state_dir, settings.device)
    return read_health(path) if path else None


def check_daemon(health: Mapping[str, Any] | None) -> Iterator[Finding]:
    if health is None:
        fix = "Start it with `edgeface run`. For a service, see why: journalctl -u 'edgeface@*'"
        yield Finding("daemon", "warning", "It is not running.", fix)
        return
    yield Finding("daemon", "ok", f"It has been running for {health['uptime_s']:,} s.")
    if (version := health["versions"]["edgeface"]) != __version__:
        text = f"It runs version {version}, and {__version__} is installed."
        yield Finding("daemon", "warning", text, "Restart it.")
    for part, problem in health["problems"].items():
        if part not in ("camera", "broker", "clock"):  # each has a check of its own
            fix = _DAEMON_FIXES.get(part, "Restart it, and read its journal if that recurs.")
            yield Finding("daemon", "problem", problem, fix)


def daemon_broker(health: Mapping[str, Any]) -> Finding:
    if problem := health["problems"].get("broker"):
        return Finding("broker", "problem", problem, _BROKER_FIX)
    return Finding("broker", "ok", "The daemon is connected.")


def try_broker(settings: Settings) -> Finding:
    if problem := check_broker(settings):
        return Finding("broker", "problem", problem, _BROKER_FIX)
    return Finding("broker", "ok", "It takes this device's login and passes its messages on.")


def daemon_camera(health: Mapping[str, Any]) -> Finding:
    if problem := health["problems"].get("camera"):
        fix = "Change `rotation_degrees`." if "upside down" in problem else _CAMERA_FIX
        return Finding("camera", "problem", problem, fix)
    if health["camera"] == "starting":
        return Finding("camera", "warning", "It has sent no frame yet.", "Try again shortly.")
    return _frame_rate(health["fps"])


def try_camera(settings: Settings) -> tuple[Finding, list[Image]]:
    """Also gives a few pictures, through the daemon if one is running."""
    try:
        with open_shared_camera(settings, settings.state_dir, settings.device) as camera:
            pictures = _pictures(camera)
            problem, fps, is_replay = camera.problem, camera.fps, camera.is_replay
    except EdgefaceError as error:
        return Finding("camera", "problem", str(error), _CAMERA_FIX), []
    if problem or not pictures:
        return Finding("camera", "problem", problem or "It sends no frames.", _CAMERA_FIX), pictures
    if is_replay:
        text = "The source is a replay, not a camera."
        return Finding("camera", "warning", text, "For a door, set `source`."), pictures
    return _frame_rate(fps), pictures


def _pictures(camera: Camera) -> list[Image]:
    deadline = time.monotonic() + FIRST_FRAME_S
    while not camera.newest(0.2):
        if camera.ended or time.monotonic() > deadline:
            return []
    frames = [camera.latest()]
    while len(frames) < PICTURES and not camera.ended:
        time.sleep(PICTURE_EVERY_S)
        frames.append(camera.latest())
    return [frame.image for frame in frames if frame]


def _frame_rate(fps: float) -> Finding:
    text = f"It gives {fps:g} frames a second."
    if fps >= SLOW_FPS:
        return Finding("camera", "ok", text)
    fix = "Decisions will be slow. Raise `fps`, add light, or lower the resolution."
    return Finding("camera", "warning", text, fix)
