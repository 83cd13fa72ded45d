"""What was derived from photos, kept between runs in a form that is useless without them.

Each record is encrypted with a key that only its photo's bytes give. So deleting a photo erases
its vector, wherever the cache may lie, and a damaged record is simply not found.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from edgeface.files import replacing

NAME_BYTES, NONCE_BYTES, TAG_BYTES = 16, 12, 16

log = logging.getLogger(__name__)


class SealedCache:
    """One file for each `purpose`, with values of `size` bytes. Threads may share it."""

    def __init__(self, cache_folder: Path, purpose: str, size: int) -> None:
        # Earlier versions kept vectors there in the clear.
        shutil.rmtree(cache_folder / "features", ignore_errors=True)
        self._salt = hashlib.sha256(purpose.encode(errors="surrogateescape")).digest()
        self._path = cache_folder / "sealed" / self._salt.hex()[:24]
        self._known: dict[bytes, bytes] = {}
        self._used: dict[bytes, bytes] = {}
        length = NAME_BYTES + NONCE_BYTES + size + TAG_BYTES
        with suppress(OSError), self._path.open("rb") as file:
            while len(record := file.read(length)) == length:
                self._known[record[:NAME_BYTES]] = record[NAME_BYTES:]

    def get(self, photo: Path, derive: Callable[[Path], bytes]) -> bytes:
        with photo.open("rb") as file:
            secret = hashlib.file_digest(file, lambda: hashlib.blake2b(key=self._salt)).digest()
        name, cipher = secret[:NAME_BYTES], AESGCM(secret[-32:])
        if sealed := self._known.get(name):
            with suppress(InvalidTag):
                value = cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)
                self._used[name] = sealed
                return value
        value, nonce = derive(photo), os.urandom(NONCE_BYTES)
        self._used[name] = nonce + cipher.encrypt(nonce, value, None)
        return value

    def save(self) -> None:
        """Keeps only what this run asked for."""
        if self._used == self._known:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path) as draft:
                draft.write_bytes(b"".join(name + sealed for name, sealed in self._used.items()))
        except OSError as error:
            log.warning("Vectors are not cached: %s", error)
