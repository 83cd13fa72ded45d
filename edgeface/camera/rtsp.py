"""RTSP cameras, over TCP or else UDP."""

import errno
import re

import av
import av.logging
from av.container import InputContainer

from edgeface.camera import address
from edgeface.camera.frame import CameraError, Feed
from edgeface.camera.options import CameraOptions
from edgeface.camera.video import live_feed

OPEN_TIMEOUT_S = 10
READ_TIMEOUT_S = 3
_SETTINGS = {
    "allowed_media_types": "video",
    "probesize": "32",  # what FFmpeg reads while it probes would pile up, with its losses untold
    "tls_verify": "0",
}
# FFmpeg notices a missing packet only if it has a queue to put packets in order.
_TRANSPORTS = {
    "tcp": {"reorder_queue_size": "2"},
    "udp": {"reorder_queue_size": "500", "buffer_size": "2000000"},
}
_WRONG_TRANSPORT = re.compile(r"Nonmatching transport|RTSP/1\.0 461")


def rtsp_feed(options: CameraOptions) -> Feed:
    scheme, _, rest = options.source.partition("://")
    url = f"{scheme.lower()}://{rest}"
    with _open(url, "tcp") as container:
        yield from live_feed(container, options)
    raise address.fault(url, address.STOPPED)


def _open(url: str, transport: str) -> InputContainer:
    with av.logging.Capture() as log:
        try:
            return av.open(
                url,
                format="rtsp",
                options=_SETTINGS | _TRANSPORTS[transport] | {"rtsp_transport": transport},
                timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S),
            )
        except av.FFmpegError as error:
            number = error.errno
    dialogue = "\n".join(text for _, _, text in log)
    if transport == "tcp" and _WRONG_TRANSPORT.search(dialogue):
        return _open(url, "udp")
    raise _why_not(url, number, dialogue)


def _why_not(url: str, number: int | None, dialogue: str) -> CameraError:
    *_, status = 0, *map(int, re.findall(r"line='RTSP/1\.0 (\d{3})", dialogue))
    if status == 401 and "@" in url and "Authorization: " not in dialogue:  # FFmpeg could not try
        digests = re.findall(r'algorithm="?([\w-]{1,20})', dialogue)
        return address.lacking_login(url, f"{digests[-1]} digest" if digests else "a method")
    if "SDP:" in dialogue and "m=video" not in dialogue:
        return address.fault(url, "sends no video at this path. Check the URL's path.")
    if _WRONG_TRANSPORT.search(dialogue):
        return address.fault(url, "sends by neither TCP nor UDP. Turn its multicast off.")
    if status >= 400:
        return address.refusal(url, status)
    if "Failed to resolve hostname" in dialogue:
        return address.fault(url, address.UNKNOWN_HOST)
    if number == errno.ECONNREFUSED:
        return address.fault(url, address.REFUSED)
    if status:
        return address.fault(url, "offers no video that edgeface can read. Choose H.264.")
    if "Successfully connected" in dialogue:
        return address.fault(url, "does not answer in RTSP. Check the port, and the camera.")
    return address.fault(url, address.UNREACHABLE)
