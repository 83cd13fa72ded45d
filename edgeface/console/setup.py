"""The file in the state folder that turns the console on."""

import socket
import ssl
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from edgeface.console import SETUP_FILE
from edgeface.console.hosts import host_name, is_everywhere, with_port
from edgeface.errors import EdgefaceError
from edgeface.files import replacing
from edgeface.gallery.private import keep_private, make_state_dir
from edgeface.options import Options


class Setup(Options):
    version: Literal[1] = 1
    host: str
    port: int
    password_hash: str
    host_names: tuple[str, ...] = ()  # besides the device's own
    certificate: Path | None = None
    key: Path | None = None
    device: str | None = None  # of the daemons that share the state folder, the one that serves

    @property
    def address(self) -> str:
        """What to open in a browser."""
        own = f"{socket.gethostname().partition('.')[0]}.local"
        host = own if is_everywhere(self.host) else self.host
        host = self.host_names[0] if self.host_names else host
        return f"{'https' if self.certificate else 'http'}://{with_port(host, self.port)}/"

    def tls(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")  # never prompt
        except OSError as error:
            why = "they are no pair" if isinstance(error, ssl.SSLError) else error.strerror
            raise EdgefaceError(
                f"Cannot use the certificate {self.certificate} with the key in "
                f"{self.key or 'the same file'}: {why}. Give PEM files without a passphrase "
                "that the daemon's user can read."
            ) from None
        return context


def parse_listen(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    bare_ipv6 = ":" in host and not host.startswith("[")
    is_port = port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536
    if not host or bare_ipv6 or not is_port:
        raise EdgefaceError(
            f"Cannot listen on {text[:80]!r}. Give a host and a port, "
            "such as 127.0.0.1:8480, 0.0.0.0:8480 or [::1]:8480."
        )
    return host_name(host), int(port)


def read_setup(state_dir: Path) -> Setup | None:
    file = state_dir / SETUP_FILE
    try:
        return Setup.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise EdgefaceError(
            f"{file} is damaged, or from a newer edgeface. Run: edgeface console enable"
        ) from None


def write_setup(state_dir: Path, setup: Setup) -> None:
    make_state_dir(state_dir)
    with replacing(state_dir / SETUP_FILE) as draft:
        draft.write_text(setup.model_dump_json(indent=2) + "\n", encoding="utf-8")
        keep_private(draft)
