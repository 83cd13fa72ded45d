"""The names under which the console answers.

A foreign site can point a name of its own at this device and so pass for the same origin.
Its requests still carry that name as their Host.
"""

import re
import socket
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from edgeface.errors import EdgefaceError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Home routers add these to a device's name, and nobody can register a name under them.
_LOCAL_DOMAINS = ("", ".local", ".lan", ".home", ".home.arpa", ".internal", ".localdomain")


def host_name(text: str) -> str:
    """A name or an IP address, spelled as a browser would send it."""
    with suppress(ValueError):
        return str(ip_address(text.removeprefix("[").removesuffix("]")))
    with suppress(UnicodeError):
        name = text.encode("idna").decode().lower().removesuffix(".")
        if re.fullmatch(r"[a-z0-9_.-]{1,253}", name):
            return name
    raise EdgefaceError(
        f"{text[:80]!r} is not a host name or an IP address. Leave out any http:// and port."
    )


def is_own(header: str, reached_at: str, extra: Collection[str]) -> bool:
    """Whether a Host header means this device, whose address on that connection is `reached_at`."""
    try:
        parts = urlsplit(f"//{header}")
    except ValueError:
        return False
    if parts.netloc != header or "@" in header or not parts.hostname:
        return False
    own = socket.gethostname().lower()
    local = (own.partition(".")[0] + domain for domain in _LOCAL_DOMAINS)
    return parts.hostname.removesuffix(".") in {*LOOPBACK, reached_at, own, *local, *extra}


def is_loopback(host: str) -> bool:
    return host in LOOPBACK or re.fullmatch(r"127(\.\d+){3}", host) is not None


def is_everywhere(host: str) -> bool:
    return host in ("0.0.0.0", "::")


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
