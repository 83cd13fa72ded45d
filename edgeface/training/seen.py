"""Lets `evaluate` notice the people whom a model has seen, although the file holds no names."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.model.scoring import Indices
from edgeface.training.faces import FaceSet

DIGEST_BYTES = 6


def fingerprint(faces: FaceSet, salt: bytes) -> str:
    """Short salted digests of these photos and of their people's folder names, as JSON."""
    names = _name_digests(faces, salt, np.unique(faces.people))
    return json.dumps(
        {
            "salt": salt.hex(),
            "photos": " ".join(sorted(set(_photo_digests(faces, salt)))),
            "names": " ".join(sorted(set(names))),
        }
    )


def recognise(faces: FaceSet, stored: str) -> tuple[Indices, Indices]:
    """The people with a photo in a fingerprint, and the others whose name alone is in it.

    A name proves little: many sets have an `s01`.
    """
    record = json.loads(stored)
    salt, people = bytes.fromhex(record["salt"]), np.unique(faces.people)
    by_photo = faces.people[np.isin(_photo_digests(faces, salt), record["photos"].split())]
    by_name = people[np.isin(_name_digests(faces, salt, people), record["names"].split())]
    return np.unique(by_photo), np.setdiff1d(by_name, by_photo)


def _photo_digests(faces: FaceSet, salt: bytes) -> list[str]:
    try:
        return [_digest(file.read_bytes(), salt) for file in faces.files]
    except OSError as error:
        raise EdgefaceError(f"Cannot read {error.filename} again: {error.strerror}.") from error


def _name_digests(faces: FaceSet, salt: bytes, people: Iterable[int]) -> list[str]:
    plain = ("".join(filter(str.isalnum, faces.names[person].casefold())) for person in people)
    return [_digest(name.encode(), salt) for name in plain]


def _digest(content: bytes, salt: bytes) -> str:
    return hashlib.blake2b(content, digest_size=DIGEST_BYTES, key=salt).hexdigest()
