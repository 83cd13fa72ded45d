"""Keeping people apart: dividing photos by person, and noticing whom a model has seen."""

import hashlib
import json

import numpy as np

from edgeface.arrays import Indices
from edgeface.errors import EdgefaceError
from edgeface.training.faces import FaceSet
from edgeface.training.pairs import photos_by_person

DIGEST_BYTES = 6


def count_people(faces: FaceSet) -> int:
    return len(np.unique(faces.people))


def count_repeated(people: Indices) -> int:
    """The number of people who have two photos or more."""
    return int((np.bincount(people) >= 2).sum())


def require_people(faces: FaceSet, needed: int, purpose: str) -> None:
    if (found := count_repeated(faces.people)) < needed:
        raise EdgefaceError(
            f"Too few people to {purpose}: it takes {needed} with two or more usable photos each, "
            f"and there are {found}. Give each person a subfolder of photos. "
            "For tight crops in which no face is found, pass --aligned."
        )


def hold_out(people: Indices, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the photos of that share of the people.

    Each side gets at least two of the people who have several photos.
    """
    repeated, single = _shuffled(people, rng)
    count = int(np.clip(round(share * len(repeated)), 2, len(repeated) - 2))
    return np.isin(people, np.append(repeated[:count], single[: round(share * len(single))]))


def hold_out_photos(people: Indices, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of that share of each person's photos: at least one, but never their last."""
    held = np.zeros(len(people), bool)
    for rows in photos_by_person(people):
        held[rng.permutation(rows)[1 : 1 + max(round(share * len(rows)), 1)]] = True
    return held


def person_folds(people: Indices, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One mask of photos for each fold."""
    order = np.concatenate(_shuffled(people, rng))
    return [np.isin(people, order[fold::folds]) for fold in range(folds)]


def _shuffled(people: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    counts = np.bincount(people)
    repeated, single = np.flatnonzero(counts >= 2), np.flatnonzero(counts == 1)
    return rng.permutation(repeated), rng.permutation(single)


def fingerprint(faces: FaceSet, salt: bytes, earlier: str = "") -> str:
    """Short salted digests of these photo files, and those of an `earlier` fingerprint, as JSON.

    Names are left out: a digest of one could be found by guessing, and a photo cannot be guessed.
    """
    digests = set(_digests(faces, salt))
    if earlier:
        digests.update(json.loads(earlier)["photos"].split())
    return json.dumps({"salt": salt.hex(), "photos": " ".join(sorted(digests))})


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
