"""The gallery's faces as vectors: from its cache, or derived again from the crops."""

import logging
from collections.abc import Container

import numpy as np

from edgeface.gallery.database import StorageError
from edgeface.gallery.store import Gallery
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.crops import stored_vector
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.matcher import Enrolled

SAVED_AT_ONCE = 200

log = logging.getLogger(__name__)


def load_enrolled(
    gallery: Gallery, extractor: FeatureExtractor, people: Container[str]
) -> Enrolled:
    rows = [row for row in gallery.templates(extractor.key) if row[1] in people]
    size = extractor.space.width * 4
    missing = [face_id for face_id, _, cached in rows if cached is None or len(cached) != size]
    derived = _derive(gallery, extractor, missing)
    ids: dict[str, int] = {}
    owners = np.array([ids.setdefault(person_id, len(ids)) for _, person_id, _ in rows], int)
    content = b"".join(derived.get(face_id) or cached or b"" for face_id, _, cached in rows)
    return Enrolled([*ids], owners, np.frombuffer(content, "<f4").reshape(-1, size // 4))


def _derive(gallery: Gallery, extractor: FeatureExtractor, face_ids: list[int]) -> dict[int, bytes]:
    def vectors_of(face_id: int) -> bytes:
        return stored_vector(extractor, gallery.face(face_id)).tobytes()

    derived: dict[int, bytes] = {}
    for start in range(0, len(face_ids), SAVED_AT_ONCE):
        if len(face_ids) > SAVED_AT_ONCE:
            log.warning("Deriving templates for this model: %d of %d.", start, len(face_ids))
        batch = face_ids[start : start + SAVED_AT_ONCE]
        fresh = dict(zip(batch, in_parallel(vectors_of, batch), strict=True))
        derived |= fresh
        try:
            gallery.put_templates(extractor.key, fresh)
        except StorageError as error:
            log.warning("Templates are not cached: %s", error)
    return derived
