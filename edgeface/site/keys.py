"""A site's cryptography: Ed25519, ChaCha20-Poly1305 and HKDF-SHA256, each used as it comes.

Every signature and every sealed message is bound to its purpose, so none can pass for another.
"""

import secrets
from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from edgeface.site.messages import UnreadableError

NONCE_BYTES = 12
SIGNATURE_BYTES = 64


class SealingKey:
    def __init__(self, key: bytes) -> None:
        self.raw = key
        self._cipher = ChaCha20Poly1305(key)

    def seal(self, purpose: str, content: bytes) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, content, purpose.encode())

    def open(self, purpose: str, sealed: bytes) -> bytes:
        nonce, rest = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
        try:
            return self._cipher.decrypt(nonce, rest, purpose.encode())
        except (InvalidTag, ValueError):
            raise UnreadableError from None


class SourceKeys:
    """All of them follow from one secret, so a backup of any age has every key."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._signer = Ed25519PrivateKey.from_private_bytes(self._derive("signing"))
        self.public = self._signer.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.own = SealingKey(self._derive("source"))

    def of_door(self, invitation: str) -> SealingKey:
        return SealingKey(self._derive(f"door {invitation}"))

    def of_site(self, dropped: Iterable[str]) -> SealingKey:
        """The key that the doors share. It is another one after each drop."""
        return SealingKey(self._derive(f"site without {' '.join(sorted(dropped))}"))

    def sign(self, purpose: str, content: bytes) -> bytes:
        return self._signer.sign(_in_context(purpose, content)) + content

    def _derive(self, name: str) -> bytes:
        return HKDF(SHA256(), 32, salt=None, info=f"edgeface {name}".encode()).derive(self._secret)


def verified(public: bytes, purpose: str, signed: bytes) -> bytes:
    """What the source signed."""
    signature, content = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, _in_context(purpose, content))
    except InvalidSignature:
        raise UnreadableError from None
    return content


def _in_context(purpose: str, content: bytes) -> bytes:
    return f"edgeface site {purpose}\n".encode() + content
