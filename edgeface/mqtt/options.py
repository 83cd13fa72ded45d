"""Settings for the broker connection."""

import re
import socket
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from edgeface.options import Options

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
REPLAY_DEVICE = "replay"


def _host_name() -> str:
    name = re.sub(r"[^a-z0-9_-]", "-", socket.gethostname().lower().partition(".")[0])
    return name[:64] or "door"


class MqttOptions(Options):
    broker: str = Field(
        "mqtt://localhost:1883",
        repr=False,
        description="The broker, as `mqtt://host:port` or, with TLS, `mqtts://host:port`.",
    )
    device: str = Field(
        default_factory=_host_name,
        pattern=r"^[a-z0-9_-]+$",
        max_length=64,
        description="This door's id in topics. Default: the host name.",
    )
    mqtt_username: str | None = Field(None, description="The user name at the broker.")
    mqtt_password: SecretStr | None = Field(None, description="The password at the broker.")
    mqtt_password_file: Path | None = Field(
        None, description="A file that holds the password, such as a systemd credential."
    )
    mqtt_ca_file: Path | None = Field(
        None,
        description="The authority that signed the broker's certificate. Default: the system's.",
    )
    mqtt_cert_file: Path | None = Field(None, description="A client certificate, in PEM form.")
    mqtt_key_file: Path | None = Field(
        None, description="The client certificate's key, in PEM form, without a passphrase."
    )
    mqtt_version: Literal["auto", "5", "3.1.1"] = Field(
        "auto", description="The protocol. `auto` uses 5, or 3.1.1 with a broker that lacks it."
    )
    claims_per_second: float = Field(
        10, gt=0, le=1000, description="Claims past this rate, after a burst, are only counted."
    )
    publish_pictures: bool = Field(
        False, description="Publish each visit's face crop. Whoever may read the topic sees it."
    )
    home_assistant: bool = Field(True, description="Announce this door to Home Assistant.")
    home_assistant_prefix: str = Field(
        "homeassistant",
        pattern=r"^[\w-]+(/[\w-]+)*$",
        max_length=200,
        description="Home Assistant's discovery prefix.",
    )

    @field_validator("mqtt_version", mode="before")
    @classmethod
    def _version_as_text(cls, version: object) -> object:
        return "5" if version == 5 else version

    @field_validator("broker")
    @classmethod
    def _broker_is_a_url(cls, url: str) -> str:
        # The URL may hold a password, and urllib's errors quote parts of it.
        try:
            parts = urlsplit(url)
            (parts.hostname or "").encode("idna")
            valid = (
                parts.scheme in DEFAULT_PORTS
                and parts.hostname
                and parts.port != 0
                and not (parts.path.strip("/") or parts.query or parts.fragment)
            )
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(
                "write it as mqtt://host:port or mqtts://host:port, "
                "and put a password in mqtt_password_file"
            )
        return url
