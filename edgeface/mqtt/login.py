"""Where the broker is and how to prove who we are."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from edgeface.errors import EdgefaceError
from edgeface.mqtt.options import DEFAULT_PORTS, MqttOptions


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    username: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    has_certificate: bool

    @property
    def address(self) -> str:
        """Safe to show."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_login(options: MqttOptions) -> Login:
    """Reads the password and certificate files, so a renewed one counts from the next call."""
    url = urlsplit(options.broker)
    password = _password(options) or unquote(url.password or "") or None
    username = options.mqtt_username or unquote(url.username or "")
    has_files = options.mqtt_ca_file or options.mqtt_cert_file or options.mqtt_key_file
    if has_files and url.scheme != "mqtts":
        raise EdgefaceError(
            "Certificate files are set, but the broker URL starts with mqtt://, which is not "
            "encrypted. Start it with mqtts://, or remove the files from the settings."
        )
    return Login(
        host=url.hostname or "",
        port=url.port or DEFAULT_PORTS[url.scheme],
        username=username or (options.device if password else None),
        password=password,
        tls=_tls(options) if url.scheme == "mqtts" else None,
        has_certificate=options.mqtt_cert_file is not None,
    )


def _password(options: MqttOptions) -> str | None:
    if options.mqtt_password is not None:
        return options.mqtt_password.get_secret_value()
    return _first_line(options.mqtt_password_file) if options.mqtt_password_file else None


def _first_line(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.readline(16_000).rstrip("\n")
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise EdgefaceError(
            f"Cannot read mqtt_password_file {path}: {why}. Put the password on its first line."
        ) from None


def _tls(options: MqttOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.mqtt_ca_file)
    except OSError as error:
        raise EdgefaceError(
            f"Cannot use mqtt_ca_file {options.mqtt_ca_file}: {error.strerror}. "
            "It must be a certificate in PEM form."
        ) from None
    # Python 3.13 turns this on, and then refuses the authority that Mosquitto's manual makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if options.mqtt_cert_file or options.mqtt_key_file:
        try:
            # Without a password OpenSSL would ask for one on the terminal.
            context.load_cert_chain(options.mqtt_cert_file or "", options.mqtt_key_file, "")
        except OSError as error:
            raise EdgefaceError(
                f"Cannot use mqtt_cert_file {options.mqtt_cert_file} with mqtt_key_file "
                f"{options.mqtt_key_file}: {error.strerror}. They must be a matching pair in PEM "
                "form, without a passphrase."
            ) from None
    return context
