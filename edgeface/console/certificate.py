"""The self-signed certificate of a console that was given none."""

import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from edgeface.console.hosts import LOOPBACK, is_everywhere
from edgeface.console.setup import Setup
from edgeface.files import keep_private, replacing

OWN_FILE = "console.pem"  # in the state folder, with its key
LIFETIME = timedelta(825)  # the longest that Apple's browsers take
RENEW_AFTER = timedelta(730)


def renew_own_certificate(state_dir: Path, setup: Setup) -> str | None:
    """If the console uses its own: make one unless it has a good one, and give the fingerprint.

    It is kept where it can be, since each new one makes every browser warn again.
    """
    file, names = state_dir.absolute() / OWN_FILE, _names(setup)
    if setup.certificate != file:
        return None
    if not _is_good(file, names):
        with replacing(file) as draft:
            draft.write_bytes(_new(names))
            keep_private(draft)
    certificate = x509.load_pem_x509_certificate(file.read_bytes())
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _is_good(file: Path, names: x509.SubjectAlternativeName) -> bool:
    with suppress(FileNotFoundError, ValueError, x509.ExtensionNotFound):
        extensions = x509.load_pem_x509_certificate(file.read_bytes()).extensions
        age = datetime.now(UTC) - datetime.fromtimestamp(file.stat().st_mtime, UTC)
        return age < RENEW_AFTER and extensions.get_extension_for_oid(names.oid).value == names
    return False


def _names(setup: Setup) -> x509.SubjectAlternativeName:
    own = socket.gethostname().partition(".")[0].lower()
    names: list[x509.GeneralName] = []
    for host in dict.fromkeys((f"{own}.local", own, *LOOPBACK, setup.host, *setup.host_names)):
        try:
            names += [] if is_everywhere(host) else [x509.IPAddress(ip_address(host))]
        except ValueError:
            names.append(x509.DNSName(host))
    return x509.SubjectAlternativeName(names)


def _new(names: x509.SubjectAlternativeName) -> bytes:
    key, start = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC) - timedelta(1)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "edgeface console")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + LIFETIME)
        .add_extension(names, critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM) + secret
