"""Why a connection failed, in words that hold no secret."""

import socket
import ssl

from edgeface.errors import EdgefaceError
from edgeface.mqtt.login import Login


class BrokerError(EdgefaceError):
    """Worth trying again."""


class NotUnderstoodError(BrokerError):
    """The broker may only speak an older protocol. Some then hang up, or say nothing."""


def unreachable(login: Login, error: OSError) -> BrokerError:
    broker = f"the broker at {login.address}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return BrokerError(
            f"The certificate of {broker} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check mqtt_ca_file, the host name in the URL, and this device's clock."
        )
    if isinstance(error, socket.gaierror):
        return BrokerError(f"Cannot find the host name of {broker}. Check the URL and the network.")
    if login.tls and isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
        return BrokerError(
            f"TLS failed with {broker}. Check that this port speaks TLS. "
            + _certificate_advice(login)
        )
    return BrokerError(
        f"Cannot reach {broker}: {error.strerror or 'timed out'}. "
        "Check that it is running, and the URL."
    )


def unanswered(login: Login, silent: bool) -> BrokerError:
    broker = f"The broker at {login.address}"
    if silent:
        return NotUnderstoodError(
            f"{broker} does not answer. Check that it is running, and the port."
        )
    # Under TLS 1.3 a broker turns a client certificate down only after the handshake.
    advice = _certificate_advice(login) if login.tls else "If this port speaks TLS, use mqtts://."
    return NotUnderstoodError(f"{broker} hung up. {advice}")


def refused(login: Login, reason: str) -> BrokerError:
    broker = f"The broker at {login.address}"
    if reason == "Unsupported protocol version":
        return NotUnderstoodError(f"{broker} lacks this MQTT version. Set mqtt_version to auto.")
    if reason not in ("Not authorized", "Bad user name or password"):
        return BrokerError(f"{broker} refused the connection: {reason}. See the broker's log.")
    what = "refused the user name or password" if login.password else "wants a password"
    return BrokerError(f"{broker} {what}. Check mqtt_username and mqtt_password_file.")


def _certificate_advice(login: Login) -> str:
    if login.has_certificate:
        return "It may have refused the client certificate: check mqtt_cert_file."
    return "It may want a client certificate: set mqtt_cert_file and mqtt_key_file."
