"""Lets `evaluate` notice the people whom a model has seen, by digests of their photos.

Names are left out: a digest of one could be found by guessing, and a photo cannot be guessed.
"""

import hashlib
import json

import numpy as np

from edgeface.arrays import Indices
from edgeface.errors import EdgefaceError
from edgeface.training.faces import FaceSet

DIGEST_BYTES = 6


def fingerprint(faces: FaceSet, salt: bytes) -> str:
    """Short salted digests of these photo files, as JSON."""
    return json.dumps({"salt": salt.hex(), "photos": " ".join(sorted(set(_digests(faces, salt))))})


def recognise(faces: FaceSet, stored: str) -> Indices:
    """The people who have a photo in a fingerprint."""
    record = json.loads(stored)
    digests = _digests(faces, bytes.fromhex(record["salt"]))
    return np.unique(faces.people[np.isin(digests, record["photos"].split())])


def _digests(faces: FaceSet, salt: bytes) -> list[str]:
    try:
        return [
            hashlib.blake2b(file.read_bytes(), digest_size=DIGEST_BYTES, key=salt).hexdigest()
            for file in faces.files
        ]
    except OSError as error:
        raise EdgefaceError(f"Cannot read {error.filename} again: {error.strerror}.") from error
