"""A network camera's address and faults, in words that hold no secret."""

from contextlib import suppress
from urllib.parse import urlsplit

from edgeface.camera.frame import CameraError

UNKNOWN_HOST = "cannot be found by that name. Check the address."
REFUSED = "refused the connection. Check the address and the port."
UNREACHABLE = "does not answer. Check the address, and the camera's power and network."
STOPPED = "stopped sending. Check the camera's power and network."
_ESCAPES = "write / ? # @ in a password as %2F %3F %23 %40"


def require_valid(url: str) -> None:
    with suppress(ValueError):
        if (parts := urlsplit(url)).hostname and parts.port != 0:
            return
    raise CameraError(f"The source URL has no valid host and port. Check them, and {_ESCAPES}.")


def safe_address(url: str) -> str:
    """Only the host and port: cameras also take passwords in the path and the query."""
    with suppress(ValueError):
        parts = urlsplit(url)
        # An unescaped / ? or # in a password makes the user name look like the host.
        if "@" not in parts.path + parts.query + parts.fragment:
            return f"{parts.scheme}://{parts.hostname}" + (f":{parts.port}" if parts.port else "")
    return f"the source URL ({_ESCAPES})"


def fault(url: str, what: str) -> CameraError:
    return CameraError(f"The camera at {safe_address(url)} {what}")


def refusal(url: str, status: int) -> CameraError:
    """HTTP and RTSP share their status codes."""
    if status == 401 and "@" not in url:
        return fault(url, "wants a login. Put user:password@ before the host in the URL.")
    if status == 401:
        return fault(url, "refused the login. Check the user name and password.")
    if status == 403:
        return fault(url, "does not let this login see the picture. Check the user's rights.")
    if status in (400, 404):
        return fault(url, f"has no picture at this path (status {status}). Check the URL's path.")
    return fault(url, f"answered with status {status}. It may be busy, or have too many viewers.")


def lacking_login(url: str, method: str) -> CameraError:
    return fault(url, f"wants a login by {method}, which edgeface lacks. Choose SHA-256 digest.")
