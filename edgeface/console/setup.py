"""The file in the state folder that turns the console on: its address, password and TLS."""

import hashlib
import secrets
import socket
import ssl
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import Field, ValidationError

from edgeface.console import SETUP_FILE
from edgeface.console.hosts import host_name, is_everywhere, with_port
from edgeface.errors import EdgefaceError
from edgeface.files import keep_private, replacing
from edgeface.options import Options

SHORTEST, LONGEST = 8, 256  # of a password
ROUNDS = 600_000  # of PBKDF2, since scrypt would take 16 MB or more for each attempt


class Setup(Options):
    version: Literal[1] = 1
    host: str
    port: int
    password_hash: str = Field(pattern=r"^pbkdf2:sha256:[1-9]\d{0,7}\$\w+\$[0-9a-f]{64}$")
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


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise EdgefaceError(f"The password needs {SHORTEST} to {LONGEST} characters.")
    if not normalize("NFKC", password).isprintable():
        raise EdgefaceError("The password must be one line of UTF-8 text.")
    salt = secrets.token_hex(16)
    return f"pbkdf2:sha256:{ROUNDS}${salt}${_stretched(password, salt, ROUNDS)}"


def is_password(password_hash: str, attempt: str) -> bool:
    rounds, salt, digest = password_hash.rpartition(":")[2].split("$")
    return secrets.compare_digest(digest, _stretched(attempt, salt, int(rounds)))


def _stretched(password: str, salt: str, rounds: int) -> str:
    text = normalize("NFKC", password).encode()
    return hashlib.pbkdf2_hmac("sha256", text, salt.encode(), rounds).hex()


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
    with replacing(state_dir / SETUP_FILE) as draft:
        draft.write_text(setup.model_dump_json(indent=2) + "\n", encoding="utf-8")
        keep_private(draft)
